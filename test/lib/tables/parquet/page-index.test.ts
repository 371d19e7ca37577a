import { ByteWriter } from 'hyparquet-writer';
import { serializeTCompactProtocol } from 'hyparquet-writer/src/thrift.js';
import { expect, test } from 'vitest';
import { pagesOf } from '../../../../lib/tables/parquet/page-index.js';

function thrift(fields: Record<`field_${number}`, unknown>) {
  const writer = new ByteWriter();
  serializeTCompactProtocol(writer, fields);
  return writer.getBytes();
}

type RawPage = [firstRow: number, isNull: boolean, min: string, max: string, nulls: number];

function indexOf(...pages: RawPage[]) {
  const bounds = thrift({
    field_1: pages.map((page) => page[1]),
    field_2: pages.map((page) => page[2]),
    field_3: pages.map((page) => page[3]),
    field_5: pages.map((page) => BigInt(page[4])),
  });
  return { bounds, offsets: thrift({ field_1: pages.map(([first]) => ({ field_3: BigInt(first) })) }) };
}

const read = (index: ReturnType<typeof indexOf>) => pagesOf(index, [100, 130], { physical: 'BYTES' }, 'VARCHAR');

test("pages have the file's row numbers, and their own bounds", () => {
  expect(read(indexOf([0, false, 'a', 'c', 2], [10, true, '', '', 20]))).toEqual([
    { rows: [100, 110], bounds: { min: 'a', max: 'c', nulls: 2 } },
    { rows: [110, 130], bounds: { nulls: 20 } },
  ]);
});

test('a page whose writer kept no statistics rules nothing out', () => {
  const pages = read(indexOf([0, true, '', '', -1], [10, true, '', '', 0], [20, false, '', '', -1]));
  expect(pages.map(({ bounds }) => bounds)).toEqual([{}, {}, { min: '' }]);
});

test('an index that makes no sense is not used', () => {
  const page = (first: number): RawPage => [first, false, 'a', 'b', 0];
  const sound = indexOf(page(0), page(10));
  expect(read(sound)).toHaveLength(2);
  for (const index of [
    indexOf(page(5), page(10)),
    indexOf(page(0), page(20), page(10)),
    indexOf(page(0), page(30)),
    { ...sound, offsets: indexOf(page(0)).offsets },
    { ...sound, bounds: sound.bounds.subarray(0, 8) },
    { ...sound, bounds: new Uint8Array(20) },
  ]) {
    expect(read(index)).toEqual([]);
  }
});
