import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { MemoryBudget } from '../../../lib/cache/budget/memory-budget.js';
import { readFilesSql } from '../../../lib/sql/read-files.js';
import { DiskStore } from '../../../lib/storage/disk-store.js';
import { isRemote } from '../../../lib/storage/locations.js';
import { Mirror } from '../../../lib/storage/mirror.js';
import type { FileRef } from '../../../lib/storage/object-store.js';
import { parseValue } from '../../../lib/tables/bounds.js';
import { ANY_ROW, type Order, type TablePredicate } from '../../../lib/tables/predicate.js';
import { DecodedStripes } from '../../../services/leaf/decoded-stripes.js';
import { InputSupply } from '../../../services/leaf/input-supply.js';
import { LayoutCache } from '../../../services/leaf/layout-cache.js';
import { TableFiles } from '../../../services/leaf/table-files.js';
import { TaskReads } from '../../../services/leaf/task-reads.js';
import { literal, openDuckDb } from '../../support/duckdb.js';
import { MemoryStore } from '../../support/memory-store.js';
import { temporaryFolder } from '../../support/warehouse.js';

/** One condition, as a leaf is told of it and as DuckDB is. The column at position 0 is `k0`. */
export interface Condition {
  readonly predicate: TablePredicate;
  readonly sql: string;
}

export function conditionsOn(types: readonly string[]) {
  const constant = (column: number, text: string) => `CAST(${literal(text)} AS ${types[column]})`;
  const subject = (column: number) => `CAST(k${column} AS ${types[column]})`;
  const valueOf = (column: number, text: string) => parseValue(types[column]!, text)!;
  return {
    compare: (column: number, order: Order, text: string, value = valueOf(column, text)): Condition => ({
      predicate: { kind: 'compare', column, order, value },
      sql: `${subject(column)} ${order} ${constant(column, text)}`,
    }),
    among: (column: number, texts: string[]): Condition => ({
      predicate: {
        kind: 'in',
        column,
        sorted: texts.map((it) => valueOf(column, it)).sort((a, b) => (a < b ? -1 : 1)),
      },
      sql: `${subject(column)} IN (${texts.map((text) => constant(column, text)).join()})`,
    }),
    isNull: (column: number, kind: 'null' | 'notNull'): Condition => ({
      predicate: { kind, column },
      sql: `k${column} IS ${kind === 'null' ? 'NULL' : 'NOT NULL'}`,
    }),
    join: (kind: 'and' | 'or', ...all: Condition[]): Condition => ({
      predicate: { kind, operands: all.map(({ predicate }) => predicate) },
      sql: `(${all.map(({ sql }) => sql).join(` ${kind} `)})`,
    }),
  };
}

export interface ScanRequest {
  /** What each of the file's columns is read as. */
  types: readonly string[];
  columns?: number[];
  where?: Condition;
  rows?: readonly [number, number];
}

/** A leaf's way to files, with plain DuckDB to run its SQL, until the end of the test file. */
export async function openScanning() {
  const [folder, duck] = [temporaryFolder(), await openDuckDb()];
  afterAll(() => {
    duck.close();
    folder.remove();
  });
  const newFolder = () => mkdtempSync(join(folder.path, 'f'));
  const rowsOf = async (from: string, { types, columns = [...types.keys()], where }: ScanRequest) => {
    const list = columns.map((at) => `k${at}`).join() || '1';
    return (await duck.answer(`SELECT ${list} FROM ${from} WHERE ${where?.sql ?? 'true'}`)).rows;
  };

  function startLeaf(mirrorBytes = 1024 ** 3) {
    const [store, mirror, layouts] = [
      new MemoryStore(),
      new Mirror(newFolder(), mirrorBytes),
      new LayoutCache(new MemoryBudget(2 ** 28)),
    ];
    function startTask(file: FileRef) {
      const reads = new TaskReads({ mirror, layouts, stripes: new DecodedStripes(mirror, 1), folder: newFolder() });
      const input = new InputSupply(isRemote(file.location) ? store : new DiskStore(), { files: [file] });
      const files = new TableFiles(input, reads, new AbortController().signal);
      const counts = {
        get bytesScanned() {
          return reads.bytesScanned;
        },
        get bytesFromOrigin() {
          return input.bytes.origin;
        },
      };
      return { counts, reads, files };
    }
    async function scan(file: FileRef, request: ScanRequest) {
      const { types, columns = [...types.keys()], where, rows } = request;
      const { counts, reads, files } = startTask(file);
      const sourceOf = (position: number) => ({ position, type: types[position]! });
      const runs = await files.want(file, {
        columns,
        rows,
        filter: { predicate: where?.predicate ?? ANY_ROW, sourceOf },
      });
      const select = columns.map((at) => `k${at}`);
      const sql = readFilesSql({
        columns: select.map((name) => ({ name, prototype: 'NULL' })),
        groups: [{ width: types.length, constants: [], select, files: runs }],
      });
      const found = await reads.whileLocal(files.signal, () => rowsOf(`(${sql})`, request));
      return { rows: found, runs: runs.map((run) => run.rows ?? 'all'), ...counts };
    }
    return { store, startTask, scan };
  }

  return {
    duck,
    startLeaf,
    newPath: () => join(newFolder(), 'file.parquet'),
    save(bytes: Uint8Array) {
      const location = join(newFolder(), 'file.parquet');
      writeFileSync(location, bytes);
      return { location, size: bytes.length };
    },
    /** The right answer. Every row is read before any is tested, so that DuckDB skips nothing either. */
    expected(path: string, request: ScanRequest) {
      const source = `read_parquet(${literal(path)}, can_have_nan = true) f(${request.types.map((_, at) => `k${at}`).join()})`;
      return rowsOf(`(FROM ${source} OFFSET 0)`, request);
    },
  };
}
