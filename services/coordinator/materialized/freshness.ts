/** Compares what a view was made from with what its tables hold now. No clock is asked. */
import { LRUCache } from 'lru-cache';
import { present } from '../../../lib/basics/collections.js';
import { repeatInSlices } from '../../../lib/basics/time-slices.js';
import { requestFor, splitsOf } from '../../../lib/tables/parts-of-table.js';
import type { Snapshot } from '../../../lib/tables/table.js';
import { type Changes, FileCells } from '../../../lib/views/cells.js';
import { type Basis, readBasis } from '../../../lib/views/records.js';
import type { TrackedColumn } from '../../../lib/views/tracked-columns.js';
import type { StatementTools } from '../statement-runner.js';
import type { Defined } from './defined-rows.js';

export type Freshness =
  | { readonly kind: 'fresh' }
  /** Only the rows that the changes touch in this column may differ. */
  | { readonly kind: 'partly'; readonly tracked: TrackedColumn; readonly changes: Changes }
  | { readonly kind: 'stale'; readonly why: string };

/** By the refresh and the table's snapshot, since finding them lists all of the table's files. */
const knownChanges = new LRUCache<string, { readonly changes?: Changes }>({ max: 1000 });

export async function freshnessOf(
  stored: Snapshot,
  { bound, rows }: Omit<Defined, 'query'>,
  tools: StatementTools,
): Promise<Freshness> {
  const stale = (why: string): Freshness => ({ kind: 'stale', why });
  const basis = stored.lineage && readBasis(stored.lineage);
  if (typeof rows === 'string') return stale(rows);
  if (!basis) return stale('it has been changed or rolled back since its last refresh');
  if (basis.signature !== rows.signature || stored.columns.length !== rows.columns.length)
    return stale('a table, column or view that it reads has been replaced since its last refresh');
  const changed = bound.tables.filter(({ lineage }, at) => lineage?.contents !== basis.contents[at]);
  const [table] = changed;
  if (!table) return { kind: 'fresh' };
  const tracked = rows.tracked.find(({ column }) => column === basis.tracked?.column);
  const other = changed.find((it) => it !== bound.tables[tracked?.table ?? -1]);
  const changes = tracked && !other ? await changesOf(basis, table, tracked, tools) : undefined;
  if (!tracked || !changes) return stale(`${(other ?? table).name.name} has changed since its last refresh`);
  return changes.ranges.length > 0 || changes.hasNulls ? { kind: 'partly', tracked, changes } : { kind: 'fresh' };
}

async function changesOf(
  basis: Basis,
  table: Snapshot,
  tracked: TrackedColumn,
  tools: StatementTools,
): Promise<Changes | undefined> {
  const key = `${basis.job} ${table.version}`;
  const known = knownChanges.get(key);
  if (known) return known.changes;
  const [cells] = await cellsOf(table, [tracked], tools);
  const changes = cells?.changesSince(basis.tracked?.cells ?? []);
  knownChanges.set(key, { changes });
  return changes;
}

/** The table's files, by each of these columns of it. */
export async function cellsOf(
  table: Snapshot,
  columns: readonly TrackedColumn[],
  { services, request }: StatementTools,
): Promise<FileCells[]> {
  const { signal } = request;
  const lineage = present(table.lineage, 'a stored table');
  const all = columns.map(({ type, position }) => ({ position, cells: new FileCells(type) }));
  const tools = { signal, useEngine: services.preparer.lender(signal) };
  for await (const batch of splitsOf(table, requestFor(columns.map(({ position }) => position)), tools)) {
    await repeatInSlices(batch.length, signal, (at) => {
      const { file, firstRow, rows, bounds } = present(batch[at], 'a split');
      const id = `${lineage.fileId(file)} ${firstRow}`;
      for (const { position, cells } of all) cells.add(id, rows, bounds[position]);
    });
  }
  return all.map(({ cells }) => cells);
}
