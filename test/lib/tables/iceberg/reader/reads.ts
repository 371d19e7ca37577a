/** Runs hand-made `IcebergRead`s over copies of files that hold only the column chunks that the reader wished for. */
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { parquetMetadata } from 'hyparquet';
import { RoaringBitmap32 } from 'roaring-wasm';
import { afterAll, beforeAll } from 'vitest';
import { readFooterOf } from '../../../../../lib/tables/decoded/open-data-file.js';
import { duckDbType, type Field, type FieldType } from '../../../../../lib/tables/fields/field.js';
import type { SchemaNode } from '../../../../../lib/tables/parquet/parquet-footer.js';
import type { DataFileRead, DeleteFileRead, IcebergRead } from '../../../../../lib/tables/iceberg/iceberg-read.js';
import { icebergReadSql } from '../../../../../lib/tables/iceberg/reader/read-sql.js';
import { ANY_ROW, encodePredicate, type TablePredicate } from '../../../../../lib/tables/predicate.js';
import type { TaskFiles, Wish } from '../../../../../lib/tables/reading/task-files.js';
import { type DuckDb, literal, openDuckDb } from '../../../../support/duckdb.js';
import { type RawNode, type RawValue, writeRawParquet } from './raw-parquet.js';

export const field = (id: number, name: string, type: FieldType, more: Partial<Field> = {}): Field => ({
  id,
  name,
  type,
  isRequired: false,
  ...more,
});
export const struct = (...fields: Field[]): FieldType => ({ kind: 'struct', fields });
export const list = (id: number, type: FieldType): FieldType => ({ kind: 'list', element: field(id, 'element', type) });
export const map = (id: number, key: FieldType, value: FieldType): FieldType => ({
  kind: 'map',
  key: field(id, 'key', key),
  value: field(id + 1, 'value', value),
});

export type TestFile = Omit<DataFileRead, 'deletes'> & { deletes?: DeleteFileRead[] };
export type Options = Partial<Pick<IcebergRead, 'keyColumns' | 'nameMapping'>> & { predicate?: TablePredicate };

/** A `deletion-vector-v1` blob, whose bitmaps CRoaring encodes. */
export function vectorBlob(positions: readonly number[], { runs = true } = {}) {
  const highs = [...new Set(positions.map((position) => Math.floor(position / 2 ** 32)))].sort((a, b) => a - b);
  const bitmaps = highs.flatMap((high) => {
    const lows = positions.filter((position) => Math.floor(position / 2 ** 32) === high);
    const bitmap = new RoaringBitmap32(lows.map((position) => position % 2 ** 32));
    if (runs) bitmap.runOptimize();
    const bytes = Buffer.from(bitmap.serialize('portable'));
    bitmap.dispose();
    return [Buffer.from(Uint32Array.of(high).buffer), bytes];
  });
  return sealVector(Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(highs.length)).buffer), ...bitmaps]));
}

export function sealVector(bitmaps: Buffer) {
  const body = Buffer.concat([Buffer.from('d1d33964', 'hex'), bitmaps]);
  const bigEndian = (value: number) => Buffer.from(Uint32Array.of(value).buffer).swap32();
  return Buffer.concat([bigEndian(body.length), body, bigEndian(crc32(body))]);
}

export function useReads() {
  const folder = mkdtempSync(join(tmpdir(), "nunatak-it's-a=1-"));
  const newPath = () => join(folder, randomUUID());
  const refOf = (location: string) => ({ location, size: statSync(location).size });
  const wishes: (Wish & { location: string })[] = [];
  let duck: DuckDb;
  beforeAll(async () => {
    duck = await openDuckDb();
    await duck.answer("SET TimeZone = 'Asia/Kolkata'");
  });
  afterAll(() => {
    duck.close();
    rmSync(folder, { recursive: true });
  });

  const files: TaskFiles = {
    signal: new AbortController().signal,
    scratchPath: newPath,
    read: async ({ location }, offset, length) => readFileSync(location).subarray(offset, offset + length),
    readData: (file, [from, to]) => files.read(file, from, to - from),
    noteScan: () => undefined,
    footer: async (file) =>
      (
        await readFooterOf(file.location, {
          size: file.size,
          read: (offset, length) => files.read(file, offset, length),
        })
      ).footer,
    async want(file, wish) {
      wishes.push({ ...wish, location: file.location });
      const leaves = (node: SchemaNode): SchemaNode[] => (node.physical ? [node] : node.children.flatMap(leaves));
      const tops = (await files.footer(file)).schema.flatMap((node, top) => leaves(node).map(() => top));
      const bytes = new Uint8Array(readFileSync(file.location));
      const [from, to] = wish.rows ?? [0, Infinity];
      let end = 0;
      for (const { columns, num_rows: rows } of parquetMetadata(bytes.buffer).row_groups) {
        const isShared = end < to && (end += Number(rows)) > from;
        for (const [leaf, { meta_data: chunk }] of columns.entries()) {
          const start = Number(chunk!.dictionary_page_offset ?? chunk!.data_page_offset);
          if (!isShared || !wish.columns.includes(tops[leaf]!))
            bytes.fill(0, start, start + Number(chunk!.total_compressed_size));
        }
      }
      const path = newPath();
      writeFileSync(path, bytes);
      return [{ path, rows: wish.rows }];
    },
  };

  const sqlOf = (fields: Field[], data: TestFile[], { predicate = ANY_ROW, ...options }: Options = {}) => {
    const numbers = new Map([...new Set(data.flatMap((file) => file.deletes ?? []))].map((file, at) => [file, at]));
    const read: IcebergRead = {
      kind: 'iceberg',
      columns: fields.map((each, position) => ({ position, field: each })),
      keyColumns: fields,
      predicate: encodePredicate(predicate),
      files: data.map((file) => ({ ...file, deletes: file.deletes?.map((each) => numbers.get(each)!) })),
      deletes: [...numbers.keys()],
      ...options,
    };
    const columns = fields.map((each) => ({ name: each.name, prototype: `CAST(NULL AS ${duckDbType(each)})` }));
    return icebergReadSql(read, columns, files);
  };

  /** `ids` is in the form of DuckDB's `FIELD_IDS`. */
  const write = async (query: string, ids = '', options = ''): Promise<TestFile> => {
    const path = newPath();
    await duck.write(path, query, [ids && `FIELD_IDS {${ids}}`, options].filter(Boolean).join());
    const totalRows = Number(parquetMetadata(new Uint8Array(readFileSync(path)).buffer).num_rows);
    return { ...refOf(path), totalRows };
  };

  return {
    wishes,
    sqlOf,
    write,
    answer: (sql: string) => duck.answer(sql),
    read: async (...args: Parameters<typeof sqlOf>) => duck.answer(await sqlOf(...args)),
    writeRaw(columns: RawNode[], rows: RawValue[][]): TestFile {
      const path = newPath();
      writeRawParquet(path, columns, rows);
      return { ...refOf(path), totalRows: rows.length };
    },
    async positions(...pairs: [string, number][]): Promise<DeleteFileRead> {
      const values = pairs.map(([path, position]) => `(${literal(path)}, ${position}::BIGINT)`);
      const query = `FROM (VALUES ${values.join()}) t(file_path, pos)`;
      return { kind: 'positions', ...refOf((await write(query, 'file_path: 2147483546, pos: 2147483545')).location) };
    },
    async equality(fields: number[], query: string, ids: string): Promise<DeleteFileRead> {
      return { kind: 'equality', fields, ...refOf((await write(query, ids)).location) };
    },
    vector(positions: readonly number[]): DeleteFileRead {
      const [path, blob] = [newPath(), vectorBlob(positions)];
      writeFileSync(path, Buffer.concat([Buffer.from('PFA1'), blob, Buffer.from('PFA1')]));
      return { kind: 'vector', ...refOf(path), offset: 4, length: blob.length, rows: new Set(positions).size };
    },
  };
}
