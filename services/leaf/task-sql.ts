/** Has DuckDB run a task's SQL, and write its parts. */
import type { DuckDBResultReader } from '@duckdb/node-api';
import { present } from '../../lib/basics/collections.js';
import { PARTITION_COLUMN, type QuerySpec, type TaskInput } from '../../lib/protocol/task-spec.js';
import type { Engine, EngineSettings } from '../../lib/sql/engine.js';
import { quoteName, quoteText } from '../../lib/sql/quote.js';
import { withViews } from '../../lib/sql/views.js';

/**
 * Parts live for seconds, so they are written in the form that is fastest, not smallest. Their writer and their readers each
 * hold a row group in memory, so one of wide rows is cut short.
 */
const PART_FORMAT =
  'FORMAT parquet, COMPRESSION uncompressed, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 256, RETURN_STATS, ' +
  "ROW_GROUP_SIZE_BYTES '8MB'";

const OUTPUT_OPTIONS: Readonly<Record<QuerySpec['output'], string>> = {
  part: PART_FORMAT,
  partitions: `${PART_FORMAT}, PARTITION_BY (${PARTITION_COLUMN})`,
  // A page is read from one row group.
  result: `${PART_FORMAT}, ROW_GROUP_SIZE 20480`,
};

export interface Written {
  readonly path: string;
  readonly partition: number;
  readonly length: number;
  readonly rows: number;
}

type Input = TaskInput & { readonly sql: string };

export function disabledOptimizers({ session }: QuerySpec, inputs: readonly Input[]): string[] {
  const readsPartOfFile = inputs.some(({ sql }) => sql.includes('file_row_number'));
  return [
    // The planner placed joins and aggregates from whole tables, and a leaf's estimates of its slice are worse.
    ...(session ? [] : ['join_order', 'build_side_probe_side', 'partial_aggregate_pushdown']),
    // These fetch rows by their numbers, which ends in an internal error when the scan has a filter on those.
    ...(readsPartOfFile ? ['late_materialization', 'top_n_window_elimination'] : []),
  ];
}

/** Runs a SELECT over some rows of one file, whose columns are all numbers. */
export async function selectNumbers(engine: Engine, settings: EngineSettings, sql: string): Promise<number[][]> {
  await engine.configure({ ...settings, disabled_optimizers: 'join_order,build_side_probe_side,late_materialization' });
  return (await engine.read(sql)).getRows().map((row) => row.map(Number));
}

/** Gives `work` the task's query, in a form that it can run for as long as it lasts. */
export function withQuery<T>(
  engine: Engine,
  spec: QuerySpec,
  inputs: readonly Input[],
  work: (query: string) => Promise<T>,
): Promise<T> {
  if (spec.session) {
    const views = inputs.map(({ name, within, sql }) => ({ name: { ...present(within, 'a schema'), name }, sql }));
    return withViews(engine, views, spec.session, () => work(spec.sql));
  }
  const ctes = inputs.map(({ name, sql }) => `${quoteName(name)} AS NOT MATERIALIZED (${sql})`);
  return work(ctes.length > 0 ? `WITH ${ctes.join(', ')} ${spec.sql}` : spec.sql);
}

export async function writeParts(engine: Engine, spec: QuerySpec, query: string, output: string): Promise<Written[]> {
  const statement = `COPY (${query}) TO ${quoteText(output)} (${OUTPUT_OPTIONS[spec.output]})`;
  return filesCopied(await engine.read(statement, spec.session?.parameters)).map((file) => ({
    ...file,
    partition: Number(/=(\d+)/.exec(file.path.slice(output.length))?.[1] ?? 0),
  }));
}

/** Those that have rows, from the answer to a COPY with `RETURN_STATS`. */
export function filesCopied(result: DuckDBResultReader): Omit<Written, 'partition'>[] {
  const files = Array.from({ length: result.currentRowCount }, (_, row) => ({
    path: String(result.value(0, row)),
    rows: Number(result.value(1, row)),
    length: Number(result.value(2, row)),
  }));
  return files.filter(({ rows }) => rows > 0);
}
