/**
 * Turns a task's rows into a table's files. Where any row may go to any file, they stream there. Otherwise they are first sorted
 * into a temporary table, which can spill, and each file is copied from a run of it. So one file is open at a time, however many
 * partitions there are, and no partition's value is ever part of a path.
 */
import { rm } from 'node:fs/promises';
import { DuckDBBlobValue, type DuckDBValue } from '@duckdb/node-api';
import { sum } from '../../../lib/basics/collections.js';
import { isPlainAppend, SINK_COLUMNS, type Sink, tooManyPartitions } from '../../../lib/protocol/sink.js';
import type { Engine } from '../../../lib/sql/engine.js';
import type { Parameters } from '../../../lib/sql/parameters.js';
import { type PartitionKey, partitionValue } from '../../../lib/tables/iceberg/writing/transform-sql.js';
import { targetFileBytes } from '../../../lib/tables/iceberg/writing/written-file-options.js';
import { type Draft, FileWriter, type Finished, type WriterTools } from './file-writer.js';

export interface Output {
  readonly files: readonly Finished[];
  readonly leftovers: readonly Draft[];
  /** Those in `files` that are counted. */
  readonly rows: number;
}

/** Neighbours in the sorted table: the rows of one partition and group, or the positions in one data file. */
interface Run {
  readonly first: bigint;
  readonly rows: number;
  readonly counted: number;
  readonly dataFile?: string;
  readonly keys: readonly PartitionKey[];
}

const SORTED = 'temp.main.rows_to_write';
/** A long run's files are sized by a trial of this many rows. */
const TRIAL_ROWS = 32_768;
const ROWS_WORTH_A_TRIAL = 8 * TRIAL_ROWS;
/** A file that comes out this many times the target is cut up. */
const OVERSIZE = 1.5;

export async function writeRows(
  sink: Sink,
  query: string,
  parameters: Parameters | undefined,
  tools: WriterTools,
): Promise<Output> {
  const { engine } = tools;
  const writer = new FileWriter(sink, tools);
  const [files, leftovers]: [Finished[], Draft[]] = [[], []];
  const take = async (drafts: readonly Draft[], keys: readonly PartitionKey[]): Promise<void> => {
    const { fields, partitionFields } = sink.layout;
    const partition = partitionFields.map((field, at) => partitionValue(fields, field, keys[at] ?? null));
    for (const draft of drafts) {
      if (draft.length < sink.leastFileBytes) leftovers.push(draft);
      else files.push(await writer.finish(draft, partition));
    }
  };
  const fileBytes = targetFileBytes(sink.layout.properties);
  if (isPlainAppend(sink) && !sink.isOrdered) {
    await take(await writer.data(`(${query})`, { fileBytes, parameters }), []);
    return { files, leftovers, rows: sum(files, ({ entry }) => entry.rows) };
  }

  const drop = `DROP TABLE IF EXISTS ${SORTED}`;
  return engine.between([drop], [drop], async () => {
    await engine.read(`CREATE TEMP TABLE ${SORTED} AS ${sortSql(sink, query)}`, parameters);
    const runs = await findRuns(engine, sink);
    const cutter = new Cutter(writer, fileBytes);
    for (const run of runs) {
      if (run.dataFile === undefined) await take(await cutter.filesOf(run), run.keys);
      else files.push(...(await writer.positions(rowsOf(run), run.dataFile)));
    }
    return { files, leftovers, rows: sum(runs, ({ counted }) => counted) - sum(leftovers, ({ rows }) => rows) };
  });
}

/** The columns in which the rows of a run agree. */
function runColumns({ layout, inserts, deletes, arranged }: Sink): string[] {
  return [
    ...(inserts ? layout.partitionFields.map((_, at) => SINK_COLUMNS.partition(at)) : []),
    ...(arranged ? [SINK_COLUMNS.group] : []),
    ...(deletes ? [SINK_COLUMNS.file] : []),
  ];
}

function sortSql(sink: Sink, query: string): string {
  const { deletes, arranged, isOrdered } = sink;
  const order = [
    ...runColumns(sink),
    ...(deletes ? [SINK_COLUMNS.position] : []),
    ...(arranged ? [arranged.sortKey] : []),
  ];
  if (order.length === 0) return query;
  const list = arranged ? `* EXCLUDE (${SINK_COLUMNS.sortKey})` : '*';
  // DuckDB's sort is not stable.
  return `SELECT ${list} FROM (${query}) ORDER BY ${[...order, ...(isOrdered ? ['row_number() OVER ()'] : [])].join(', ')}`;
}

async function findRuns(engine: Engine, sink: Sink): Promise<Run[]> {
  const { file, position, isCounted } = SINK_COLUMNS;
  const columns = runColumns(sink);
  const deleted = sink.deletes ? [file, `count(DISTINCT ${position})`] : ['NULL', 'NULL'];
  const list = ['min(rowid)', 'max(rowid)', 'count(*)', `count_if(${isCounted})`, ...deleted, ...columns];
  const groups = `GROUP BY ${columns.join(', ') || '()'} HAVING count(*) > 0`;
  // Data files are as many as the table has, and only new partitions are limited.
  const order = `ORDER BY ${sink.deletes ? `${file} IS NOT NULL, ` : ''}1`;
  const sql = `SELECT ${list.join(', ')} FROM ${SORTED} ${groups} ${order}`;
  const result = await engine.read(sink.deletes ? sql : `${sql} LIMIT ${sink.mostPartitions + 1}`);
  if (result.currentRowCount > sink.mostPartitions && result.value(4, sink.mostPartitions) === null)
    throw tooManyPartitions();
  return result.getRows().map(([first, last, rows, counted, dataFile, positions, ...keys]): Run => {
    const run = { first: BigInt(String(first)), rows: Number(rows), counted: Number(counted), keys: keys.map(keyOf) };
    if (run.first + BigInt(run.rows - 1) !== last) throw new Error("A file's rows are not together after sorting");
    if (typeof dataFile !== 'string') return run;
    // A commit drops a data file by the count of its deleted rows.
    if (positions !== rows) throw new Error(`A row of ${dataFile} is deleted twice`);
    return { ...run, dataFile };
  });
}

function keyOf(value: DuckDBValue): PartitionKey {
  return value instanceof DuckDBBlobValue ? value.bytes : value === null ? null : String(value);
}

type Span = Pick<Run, 'first' | 'rows'>;

function rowsOf({ first, rows }: Span): string {
  return `${SORTED} WHERE rowid >= ${first} AND rowid < ${first + BigInt(rows)}`;
}

/** Cuts runs into files of even size. How large a row is once compressed shows only when some are written. */
class Cutter {
  private rowBytes: number | undefined;

  constructor(
    private readonly writer: FileWriter,
    private readonly fileBytes: number,
  ) {}

  async filesOf(run: Span): Promise<Draft[]> {
    if (run.rows < ROWS_WORTH_A_TRIAL) return this.write(run, 1);
    if (this.rowBytes === undefined) {
      const trial = await this.writer.data(rowsOf({ first: run.first + BigInt(run.rows) / 2n, rows: TRIAL_ROWS }));
      this.rowBytes = (await discard(trial)) / TRIAL_ROWS;
    }
    const drafts = await this.write(run, Math.ceil((run.rows * this.rowBytes) / this.fileBytes));
    this.rowBytes = sum(drafts, ({ length }) => length) / run.rows;
    return drafts;
  }

  private async write({ first, rows }: Span, pieces: number, mayCutAgain = true): Promise<Draft[]> {
    const drafts: Draft[] = [];
    const most = Math.ceil(rows / pieces);
    for (let from = 0; from < rows; from += most) {
      const piece = { first: first + BigInt(from), rows: Math.min(most, rows - from) };
      const written = await this.writer.data(rowsOf(piece));
      // It is cut only once, since no cut helps where the footer or a single row is what is large.
      if (mayCutAgain && sum(written, ({ length }) => length) > OVERSIZE * this.fileBytes)
        drafts.push(...(await this.write(piece, Math.ceil((await discard(written)) / this.fileBytes), false)));
      else drafts.push(...written);
    }
    return drafts;
  }
}

/** Returns how large they were. */
async function discard(drafts: readonly Draft[]): Promise<number> {
  await Promise.all(drafts.map(({ path }) => rm(path)));
  return sum(drafts, ({ length }) => length);
}
