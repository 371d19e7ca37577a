import { clamp } from '../../../lib/basics/collections.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import type { LiveFile } from '../../../lib/tables/iceberg/writing/writable-table.js';
import { columnUses, type Habits, judge, type Verdict } from '../../../lib/tables/zorder/advice.js';
import { sizeOf } from '../../../lib/tables/zorder/choose-files.js';
import { distinctSql } from '../../../lib/tables/zorder/curve-sql.js';
import { keyColumnOf, type Layout, obstacleTo, type SortKey, sortKeysOf } from './sort-keys.js';
import { type ReadTools, TableReader } from './table-reader.js';

export interface Advice {
  /** For each column that some recent query filtered on. */
  readonly verdicts: readonly Verdict[];
  readonly keys: readonly SortKey[];
}

const SAMPLE = { leastFiles: 16, mostFiles: 64, bytes: 1024 ** 3, rows: 100_000 };

/** Chooses among the columns that are used enough. It samples those that have no statistics. */
export async function advise(
  { name, layout }: { readonly name: TableName; readonly layout: Layout },
  files: readonly LiveFile[],
  habits: Habits,
  tools: ReadTools,
): Promise<Advice> {
  const topLevel = [...sortKeysOf(layout).values()].filter(({ path }) => path.length === 1);
  const columns = new Map(topLevel.map((key) => [key.field.name, key]));
  const obstacleOf = (column: string): string | undefined => {
    const key = columns.get(column);
    if (!key) return 'The table no longer has this column.';
    if (typeof key.field.type === 'string') return obstacleTo(key, layout);
    return 'Files have no bounds for a nested value as a whole. ZORDER BY can name a field of a struct.';
  };
  const candidates = columnUses(habits).flatMap((use) =>
    use.isUsedEnough && !obstacleOf(use.name) ? (columns.get(use.name) ?? []) : [],
  );
  const reader = new TableReader(name, layout.fields.length, tools);
  const known = candidates.length > 0 ? await reader.knownDistinct() : [];
  const distinct = new Map(layout.fields.map((field, at) => [field.name, known[at]]));
  const uncounted = candidates.filter(({ field }) => distinct.get(field.name) === undefined);
  const counts = await countDistinct(reader, uncounted, files);
  for (const [at, { field }] of uncounted.entries()) distinct.set(field.name, counts[at] ?? 0);
  const verdicts = judge(habits, (column) => ({ obstacle: obstacleOf(column), distinct: distinct.get(column) }));
  return { verdicts, keys: verdicts.flatMap((it) => (it.position ? (columns.get(it.name) ?? []) : [])) };
}

async function countDistinct(
  reader: TableReader,
  keys: readonly SortKey[],
  all: readonly LiveFile[],
): Promise<number[]> {
  const { rows, bytes } = sizeOf(all);
  if (keys.length === 0 || rows === 0) return [];
  const files = all.filter((file) => file.rows > 0);
  const count = clamp(Math.floor((SAMPLE.bytes * files.length) / bytes), SAMPLE.leastFiles, SAMPLE.mostFiles);
  // Spread over the table, since files that were written together tend to hold the same values.
  const sample = files.filter((_, at) => (at * count) % files.length < count);
  const sql = distinctSql(reader.source, keys.map(keyColumnOf), SAMPLE.rows / sizeOf(sample).rows);
  const [counts = []] = await reader.rows(sql, sample);
  return counts.map(Number);
}
