import { randomUUID } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { TRAILER_BYTES, zigZag } from '../../formats/parquet-format.js';
import type { Engine } from '../engine.js';
import { escapeGlob, quoteName, quoteText } from '../quote.js';
import { withViews } from '../views.js';

export interface SchemaName {
  readonly catalog: string;
  readonly schema: string;
}

export interface TableName extends SchemaName {
  readonly name: string;
}

/** What the optimiser is told of a table. */
export interface TableShape {
  readonly name: TableName;
  readonly rows: number;
  readonly columns: readonly {
    readonly name: string;
    readonly type: string;
    readonly distinct?: number;
    /** It keeps its position, and the query does not see it. */
    readonly isHidden?: boolean;
  }[];
}

/** In the footer of an empty file: `num_rows` is 0, and the list of row groups that follows it is empty. */
const NO_ROWS = Buffer.from([0x16, 0x00, 0x19, 0x0c]);

/**
 * Lets DuckDB plan over a table without seeing its files. A stand-in is a Parquet file with the table's columns and no
 * rows, whose footer claims the table's row count.
 */
export class StandIns {
  private readonly emptyFiles = new LRUCache<string, Buffer>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: (file, key) => file.length + key.length,
  });

  constructor(private readonly directory: string) {}

  /** Runs `work` with each table visible as a view. It is given the paths by which the stand-ins appear in a plan. */
  async use<T>(
    engine: Engine,
    tables: readonly TableShape[],
    current: SchemaName,
    work: (paths: string[]) => Promise<T>,
  ): Promise<T> {
    const files = tables.map((table) => ({ table, path: join(this.directory, `stand-in-${randomUUID()}.parquet`) }));
    try {
      for (const { table, path } of files)
        await writeFile(path, claimRows(await this.empty(engine, table, path), table.rows));
      const views = files.map(({ table, path }) => ({ name: table.name, sql: selectFrom(path, table) }));
      return await withViews(engine, views, current, () => work(files.map(({ path }) => escapeGlob(path))));
    } finally {
      await Promise.all(files.map(({ path }) => rm(path, { force: true })));
    }
  }

  private async empty(engine: Engine, table: TableShape, path: string): Promise<Buffer> {
    const list = table.columns.map(({ type }, index) => `CAST(NULL AS ${type}) AS k${index}`).join(', ');
    let file = this.emptyFiles.get(list);
    if (!file) {
      await engine.read(
        `COPY (SELECT ${list} LIMIT 0) TO ${quoteText(path)} (FORMAT parquet, GEOPARQUET_VERSION 'NONE')`,
      );
      file = await readFile(path);
      this.emptyFiles.set(list, file);
    }
    return file;
  }
}

function selectFrom(path: string, { columns }: TableShape): string {
  const list = columns.flatMap(({ name, type, isHidden }, index) =>
    isHidden ? [] : [`CAST(k${index} AS ${type}) AS ${quoteName(name)}`],
  );
  const counts = columns.flatMap(({ distinct }, index) =>
    distinct ? [`k${index}: {distinct_count: ${distinct}}`] : [],
  );
  const statistics = counts.length > 0 ? `, column_statistics = {${counts.join(', ')}}` : '';
  return `SELECT ${list.join(', ')} FROM read_parquet(${quoteText(escapeGlob(path))}, hive_partitioning = false${statistics})`;
}

function claimRows(empty: Buffer, rows: number): Buffer {
  const at = empty.lastIndexOf(NO_ROWS) + 1;
  if (at === 0) throw new Error('The row count is not where it belongs in an empty Parquet file');
  const count = zigZag(rows);
  const file = Buffer.concat([empty.subarray(0, at), Buffer.from(count), empty.subarray(at + 1)]);
  const lengthAt = file.length - TRAILER_BYTES;
  file.writeUInt32LE(file.readUInt32LE(lengthAt) + count.length - 1, lengthAt);
  return file;
}
