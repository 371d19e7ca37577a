import { statSync } from 'node:fs';
import { type DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { literal } from '../duckdb.js';
import type { ContentFile } from './manifests.js';
import { type Field, fieldIdsSql, type Leaf, leafSql, leavesOf, quoted, sqlType } from './schema.js';
import { applyTransform, toBytes, type Value, valueOf } from './values.js';

export interface WriteOptions {
  /** More options of DuckDB's COPY, such as `ROW_GROUP_SIZE 2048`. */
  parquet?: string;
  /** False writes a file as it would be before a migration to Iceberg. */
  fieldIds?: boolean;
  /** Starts another file in a partition after this many rows. */
  rowsPerFile?: number;
  /** The characters or bytes that bounds keep: 16 unless set. */
  boundLength?: number;
}

export type WrittenFile = Omit<ContentFile, 'content' | 'specId' | 'file_path'> & { path: string };

let instance: Promise<DuckDBInstance> | undefined;

/** Writes a query's rows, in their order, to files that each hold one partition. Columns are taken by position. */
export async function writeParquetFiles(
  query: string,
  fields: Field[],
  partitionBy: { source: Leaf; transform: string }[],
  nextPath: () => string,
  { parquet, fieldIds = true, rowsPerFile = Infinity, boundLength = 16 }: WriteOptions,
): Promise<WrittenFile[]> {
  instance ??= DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads: '1' });
  const connection = await (await instance).connect();
  try {
    const columns = fields.map(({ name, type }) => `${quoted(name)} ${sqlType(type)}`);
    await connection.run(`SET TimeZone = 'UTC'; CREATE TEMP TABLE staged (${columns}); INSERT INTO staged ${query}`);
    const sources = ['rowid', ...partitionBy.map(({ source }) => leafSql(source))];
    const partitions = new Map<string, { partition: Value[]; rowIds: Value[] }>();
    for (const [rowId, ...values] of await rowsOf(connection, `SELECT ${sources} FROM staged ORDER BY rowid`)) {
      const partition = partitionBy.map(({ source, transform }, at) =>
        applyTransform(transform, source.type, values[at]!),
      );
      const key = JSON.stringify(partition, (_, value) => (/bigint|number/.test(typeof value) ? `${value}` : value));
      if (!partitions.has(key)) partitions.set(key, { partition, rowIds: [] });
      partitions.get(key)!.rowIds.push(rowId!);
    }
    const options = ['FORMAT parquet', fieldIds && `FIELD_IDS {${fieldIdsSql(fields)}}`, parquet].filter(Boolean);
    const files = [];
    for (const { partition, rowIds } of partitions.values()) {
      for (let at = 0; at < rowIds.length; at += rowsPerFile) {
        const ids = rowIds.slice(at, at + rowsPerFile);
        const filter =
          partitions.size === 1 ? `BETWEEN ${ids[0]} AND ${ids.at(-1)}` : `IN (SELECT unnest('[${ids}]'::BIGINT[]))`;
        const rows = `(FROM staged WHERE rowid ${filter} ORDER BY rowid)`;
        const path = nextPath();
        await connection.run(`COPY ${rows} TO ${literal(path)} (${options})`);
        files.push({
          path,
          partition,
          file_format: 'PARQUET',
          record_count: ids.length,
          file_size_in_bytes: statSync(path).size,
          ...(await layoutOf(connection, path, leavesOf(fields))),
          ...(await statisticsOf(connection, rows, leavesOf(fields), boundLength)),
        });
      }
    }
    return files;
  } finally {
    connection.closeSync();
  }
}

async function rowsOf(connection: DuckDBConnection, sql: string): Promise<Value[][]> {
  return (await connection.runAndReadAll(sql)).getRows().map((row) => row.map(valueOf));
}

async function layoutOf(connection: DuckDBConnection, path: string, leaves: Leaf[]) {
  const chunks = await rowsOf(
    connection,
    `SELECT column_id, total_compressed_size, coalesce(dictionary_page_offset, data_page_offset)
     FROM parquet_metadata(${literal(path)}) ORDER BY row_group_id`,
  );
  const chunksOf = (column: number) => chunks.filter((chunk) => Number(chunk[0]) === column);
  const sizeOf = (column: number) => chunksOf(column).reduce<number>((size, chunk) => size + Number(chunk[1]), 0);
  return {
    column_sizes: leaves.map(({ id }, column) => ({ key: id, value: sizeOf(column) })),
    split_offsets: chunksOf(0).map((chunk) => Number(chunk[2])),
  };
}

async function statisticsOf(connection: DuckDBConnection, rows: string, all: Leaf[], boundLength: number) {
  const leaves = all.filter(({ repeated, type }) => !repeated && type !== 'variant');
  const aggregates = leaves.flatMap((leaf) => {
    const column = leafSql(leaf);
    const isFloating = leaf.type === 'float' || leaf.type === 'double';
    const ordered = isFloating ? `if(isnan(${column}), NULL, ${column})` : column;
    const nans = isFloating ? `count(${column}) - count(${ordered})` : 'NULL';
    return [`count(*) - count(${column})`, nans, `min(${ordered})`, `max(${ordered})`];
  });
  const [count, ...found] = (await rowsOf(connection, `SELECT ${['count(*)', ...aggregates]} FROM ${rows}`))[0]!;
  const byId = <T>(offset: number, convert: (value: Value, type: string) => T | null) =>
    leaves.flatMap(({ id, type }, at) => {
      const value = found[at * 4 + offset] === null ? null : convert(found[at * 4 + offset]!, type);
      return value === null ? [] : [{ key: id, value }];
    });
  const cut = (value: Value, type: string) =>
    type === 'string' || type === 'binary' ? applyTransform(`truncate[${boundLength}]`, type, value) : value;
  return {
    value_counts: byId(0, () => Number(count)),
    null_value_counts: byId(0, Number),
    nan_value_counts: byId(1, Number),
    lower_bounds: byId(2, (value, type) => toBytes(type, cut(value, type))),
    upper_bounds: byId(3, (value, type) => {
      const [whole, prefix] = [toBytes(type, value), toBytes(type, cut(value, type))];
      return prefix.length === whole.length ? whole : roundUp(cut(value, type) as string | Buffer);
    }),
  };
}

/** Something above everything that starts with `prefix`, or null where its last character cannot be raised. */
function roundUp(prefix: string | Buffer): Buffer | null {
  const isText = typeof prefix === 'string';
  const units = isText ? [...prefix].map((character) => character.codePointAt(0)!) : [...prefix];
  const last = units.pop()! + 1;
  if (isText) return last === 0xd800 || last > 0x10ffff ? null : Buffer.from(String.fromCodePoint(...units, last));
  return last > 0xff ? null : Buffer.of(...units, last);
}
