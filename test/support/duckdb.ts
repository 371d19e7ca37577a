import { mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect } from 'vitest';

export interface Answer {
  columns: { name: string; type: string }[];
  rows: unknown[][];
}

export const literal = (value: string) => `'${value.replaceAll("'", "''")}'`;

/** Plain DuckDB, which shares no code with the product: it writes tests' files and gives the right answers. */
export async function openDuckDb() {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads: '1' });
  const connection = await instance.connect();
  await connection.run("SET TimeZone = 'UTC'");
  /** Makes a view of one folder in a lake. */
  const attach = async (lake: string, name: string) => {
    const files = literal(join(lake, name, '**', '*.parquet'));
    await connection.run(`CREATE OR REPLACE VIEW "${name}" AS FROM read_parquet(${files}, union_by_name = true)`);
  };
  return {
    async answer(sql: string): Promise<Answer> {
      const result = await connection.runAndReadAll(sql);
      const columns = result.columnNames().map((name, index) => ({ name, type: `${result.columnType(index)}` }));
      return { columns, rows: result.getRowsJson() };
    },
    async write(path: string, query: string, options = '') {
      mkdirSync(dirname(path), { recursive: true });
      await connection.run(`COPY (${query}) TO ${literal(path)} (FORMAT parquet${options && `, ${options}`})`);
    },
    attach,
    async attachLake(lake: string) {
      for (const name of readdirSync(lake)) await attach(lake, name);
    },
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

export type DuckDb = Awaited<ReturnType<typeof openDuckDb>>;

/** Names, types and rows must be equal. Sums of floating-point numbers may differ in their last digits. */
export function expectSameAnswer(actual: Answer, expected: Answer, { ordered = false } = {}) {
  expect(actual.columns).toEqual(expected.columns);
  const isFloating = expected.columns.map(({ type }) => /FLOAT|DOUBLE/.test(type));
  const rounded = (_: string, value: unknown) => (typeof value === 'number' ? Number(value.toPrecision(6)) : value);
  const sorted = ({ rows }: Answer) => {
    const key = (row: unknown[]) =>
      JSON.stringify([row.filter((_, at) => !isFloating[at]), JSON.stringify(row, rounded)]);
    const keyed = rows.map((row) => ({ row, key: ordered ? '' : key(row) }));
    return keyed.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0)).map(({ row }) => row);
  };
  const wanted = sorted(expected);
  const snapped = sorted(actual).map((row, index) =>
    row.map((value, at) => (isFloating[at] ? snap(value, wanted[index]?.[at]) : value)),
  );
  expect(snapped).toEqual(wanted);
}

/** `value`, with each number that is next to its counterpart in `target` replaced by that. */
function snap(value: unknown, target: unknown): unknown {
  if (typeof value === 'number' && typeof target === 'number') {
    return Math.abs(value - target) <= 1e-9 * Math.max(1, Math.abs(target)) ? target : value;
  }
  if (typeof value !== 'object' || value === null || typeof target !== 'object' || target === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [
    key,
    snap(item, (target as Record<string, unknown>)[key]),
  ]);
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}
