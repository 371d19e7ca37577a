import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { sum, unique } from '../../../lib/basics/collections.js';
import type { Bus } from '../../../lib/protocol/bus.js';
import { RESULTS_READ } from '../../../lib/protocol/messages.js';
import { type Part, partSchema } from '../../../lib/protocol/task-spec.js';
import { readLayout } from '../../../lib/protocol/part-layout.js';
import { PartRows } from '../../../lib/protocol/part-rows.js';
import type { ShuffleReader } from '../../../lib/protocol/shuffle-client.js';
import { type EnginePool, NO_FILES } from '../../../lib/sql/engine-pool.js';
import type { Engine } from '../../../lib/sql/engine.js';
import { decodeColumn } from '../../../lib/sql/exchange-encoding.js';
import { jsonRows } from '../../../lib/sql/results/json-rows.js';
import type { ResultColumn } from '../../../lib/sql/lifting/optimize.js';
import { fileColumn, type FileRead, readFilesSql } from '../../../lib/sql/read-files.js';
import { userError } from '../../../lib/sql/errors/user-errors.js';
import { AnyNodeReader } from './any-node-reader.js';

/** Where a result lies in the shuffle service, and how to read it. Any coordinator can serve it from this. */
export const storedResultSchema = z.object({
  columns: z.array(z.object({ name: z.string(), type: z.string(), prototype: z.string(), select: z.string() })),
  parts: z.array(partSchema),
  totalRows: z.number(),
  timeZone: z.string(),
});

export type StoredResult = z.infer<typeof storedResultSchema>;

export function storedResult(columns: readonly ResultColumn[], parts: Part[], timeZone: string): StoredResult {
  return {
    columns: columns.map(({ name, type }, position) => ({
      name,
      type: type.storage.toString(),
      prototype: type.prototype,
      select: decodeColumn(type, fileColumn(position)),
    })),
    parts,
    totalRows: sum(parts, ({ rows }) => rows),
    timeZone,
  };
}

export interface Extent {
  readonly rows: number;
  /** As stored. */
  readonly bytes: number;
}

export interface RowGroup {
  readonly rows: number;
  readonly bytes: Uint8Array;
  /** The fields of its part's footer up to the schema, which is the last of them. */
  readonly footerStart: Uint8Array;
}

/** Rows `from` up to `to` of a part. */
interface Piece {
  readonly part: Part;
  readonly from: number;
  readonly to: number;
}

export interface ResultCluster {
  readonly bus: Bus;
  /** The addresses of the live shuffle nodes, with those that are draining. */
  shuffles(): Iterable<string>;
}

const PAGE: Extent = { rows: 10_240, bytes: 4 * 1024 * 1024 };
const LEAST_VALUE_BYTES = 4;
const FIXED_SIZE =
  /^(BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|DECIMAL\([\d,]+\)|DATE|TIME[\w ]*)$/;

/** Reads a result a window at a time, so that its size has no bearing on the coordinator's memory. */
export class ResultReader {
  private readonly parts = new PartRows();
  private readonly shuffle: ShuffleReader;

  constructor(
    shuffle: ShuffleReader,
    private readonly engines: EnginePool,
    readonly scratch: string,
    private readonly cluster?: ResultCluster,
  ) {
    this.shuffle = new AnyNodeReader(shuffle, () => cluster?.shuffles() ?? []);
  }

  /** One page of rows, from `offset`. It has at least one, unless there are no more. */
  async rows(result: StoredResult, offset: number, signal?: AbortSignal): Promise<unknown[][]> {
    if (offset >= result.totalRows) return [];
    const rows = await this.windowInMemory(result, offset, PAGE, signal, async (engine, sql) =>
      jsonRows(await engine.read(sql)),
    );
    if (offset + rows.length >= result.totalRows) this.markRead(result);
    return rows;
  }

  /** For a result that is known to be small. */
  async allRows(result: StoredResult, signal: AbortSignal): Promise<unknown[][]> {
    const rows: unknown[][] = [];
    while (rows.length < result.totalRows)
      for (const row of await this.rows(result, rows.length, signal)) rows.push(row);
    return rows;
  }

  /**
   * A result's row groups as they are stored, in order. It ends before one that is larger than `mostBytes`. A group's bytes
   * are overwritten by those of the next but one, since new memory for each would keep the collector busy.
   */
  async *rowGroups(result: StoredResult, mostBytes: number, signal?: AbortSignal): AsyncGenerator<RowGroup> {
    let [room, spare] = [Buffer.alloc(0), Buffer.alloc(0)];
    for (const { object, offset, length } of result.parts) {
      const read = async (start: number, size: number, bytes = Buffer.allocUnsafeSlow(size)): Promise<Buffer> => {
        let filled = 0;
        for await (const piece of await this.shuffle.read(object, offset + start, size, signal))
          filled += (piece as Buffer).copy(bytes, filled);
        return bytes.subarray(0, filled);
      };
      const { before, rowGroups } = await readLayout(object.name, length, read);
      for (const { rows, start, end } of rowGroups) {
        if (end - start > mostBytes) return;
        [room, spare] = [spare.length >= end - start ? spare : Buffer.allocUnsafeSlow(2 * (end - start)), room];
        yield { rows, footerStart: before, bytes: await read(start, end - start, room) };
      }
    }
  }

  /** Says that a result's last row has been served, so that a draining node with nowhere to put it need not wait. */
  markRead({ parts }: StoredResult): void {
    for (const run of unique(parts.map(({ object }) => object.run))) this.cluster?.bus.publish(RESULTS_READ, run);
  }

  /**
   * Like `window`, for rows that will be held in memory. A part stores a repeated value once, so its size does not say how
   * large its rows are. The SELECT ends with the row that takes their own size past `most`. `work` is also told how many such
   * rows would fit.
   */
  windowInMemory<T>(
    result: StoredResult,
    offset: number,
    most: Extent,
    signal: AbortSignal | undefined,
    work: (engine: Engine, sql: string, fitting: number) => Promise<T>,
  ): Promise<T> {
    const mostRows = Math.min(most.rows, Math.ceil(most.bytes / (LEAST_VALUE_BYTES * result.columns.length)));
    const sizes = result.columns.flatMap(({ type }, position) =>
      FIXED_SIZE.test(type) ? [] : [`strlen(CAST(${fileColumn(position)} AS VARCHAR))`],
    );
    const size = `CAST(list_sum([0, ${sizes.join(', ')}]) AS BIGINT)`;
    const storedBytes = sum(result.parts, ({ length }) => length);
    return this.window(result, offset, { ...most, rows: mostRows }, signal, async (engine, sql, rows) => {
      if (sizes.length === 0 || rows * storedBytes <= most.bytes) return work(engine, sql, Infinity);
      // A total costs far less than a running sum, and most windows fit.
      const total = Number(
        await engine.text(`SELECT list_sum([0, ${sizes.map((it) => `sum(${it})`).join(', ')}]) FROM (${sql})`),
      );
      const fitting = (rows * most.bytes) / total;
      if (total <= most.bytes) return work(engine, sql, fitting);
      const sized = `SELECT *, ${size} AS size FROM (${sql})`;
      const before = 'sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size';
      return work(engine, `SELECT * EXCLUDE (size) FROM (${sized}) QUALIFY ${before} < ${most.bytes}`, fitting);
    });
  }

  /**
   * Calls `work` with a SELECT for some rows from `offset` on, about as many as fit `most`, and with their number. Its
   * columns are named by `fileColumn`.
   */
  async window<T>(
    result: StoredResult,
    offset: number,
    most: Extent,
    signal: AbortSignal | undefined,
    work: (engine: Engine, sql: string, rows: number) => Promise<T>,
  ): Promise<T> {
    const pieces = choosePieces(result.parts, offset, most);
    const paths: string[] = [];
    try {
      const files: FileRead[] = [];
      for (const { part, from, to } of pieces) {
        const path = join(this.scratch, `${randomUUID()}.parquet`);
        paths.push(path);
        files.push(await this.parts.save(this.shuffle, { ...part, range: [from, to] }, path, signal));
      }
      const columns = result.columns.map(({ prototype }, position) => ({ name: fileColumn(position), prototype }));
      const select = result.columns.map((column) => column.select);
      const sql = readFilesSql({ columns, groups: [{ width: columns.length, constants: [], select, files }] });
      return await this.engines.use(NO_FILES, signal, async (engine) => {
        await engine.configure({ TimeZone: result.timeZone });
        return work(
          engine,
          sql,
          sum(pieces, ({ from, to }) => to - from),
        );
      });
    } catch (error) {
      throw userError(error);
    } finally {
      await Promise.all(paths.map((path) => rm(path, { force: true })));
    }
  }
}

function choosePieces(parts: readonly Part[], offset: number, most: Extent): Piece[] {
  const pieces: Piece[] = [];
  let [skip, rows, bytes] = [offset, most.rows, most.bytes];
  for (const part of parts) {
    if (rows <= 0 || bytes <= 0) break;
    const from = skip;
    skip = Math.max(0, skip - part.rows);
    if (from >= part.rows) continue;
    const rowBytes = part.length / part.rows;
    const to = from + Math.min(part.rows - from, rows, Math.ceil(bytes / rowBytes));
    pieces.push({ part, from, to });
    if (to < part.rows) break;
    [rows, bytes] = [rows - (to - from), bytes - (to - from) * rowBytes];
  }
  return pieces;
}
