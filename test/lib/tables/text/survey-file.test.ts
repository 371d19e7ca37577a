import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { MemoryBudget } from '../../../../lib/cache/budget/memory-budget.js';
import { fromOrigin } from '../../../../lib/storage/supply.js';
import { surveyFile } from '../../../../lib/tables/text/survey-file.js';
import { TextFiles } from '../../../../lib/tables/text/text-files.js';

const { signal } = new AbortController();

function examiner(bytes: Buffer) {
  const [format, reads] = [new TextFiles('csv', new MemoryBudget(2 ** 20)), [] as number[]];
  const read = async (_: string, offset: number, length: number) => {
    reads.push(offset);
    return bytes.subarray(offset, offset + length);
  };
  const examine = (version: string, mostUnpackedBytes?: number) =>
    format.examine([{ location: 'a.csv', path: 'a.csv', size: bytes.length, version }], {
      ...{ options: {}, signal, mostUnpackedBytes },
      supplyOf: () => fromOrigin({ read }),
      useEngine: () => expect.unreachable(),
    });
  return { examine, reads };
}

test('each version of a file is read once, however many queries ask at a time', async () => {
  const { examine, reads } = examiner(Buffer.from('a\n1\n'));
  await Promise.all([examine('1'), examine('1')]);
  await examine('1');
  expect(reads).toHaveLength(1);
  await examine('2');
  expect(reads).toHaveLength(2);
});

test('a gzip that unpacks to more than is allowed is refused', async () => {
  const { examine } = examiner(gzipSync(`a\n${'1\n'.repeat(10_000)}`));
  await expect(examine('1', 10_000)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
});

test.each([
  ['csv', `a,b\r\n${'"é""\r\n",1\r\n'.repeat(150)}`],
  ['json', `[${Array(150).fill('{"a":"é\\"}\\\\","b":[1]}').join(',\r\n')}]`],
] as const)('a %s file has the same rows when it arrives a byte at a time', async (kind, text) => {
  const bytes = Readable.from([...Buffer.from(text)].map((byte) => Buffer.of(byte)));
  const request = { kind, signal, options: {}, usualDelimiter: ',', typeOf: () => undefined, count: () => undefined };
  const { survey } = await surveyFile('a', bytes, request);
  expect(survey?.marks.at(-1)).toEqual({ row: 150, offset: Buffer.byteLength(text.replace(/]$/, '')) });
});
