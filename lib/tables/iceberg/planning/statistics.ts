/** Bounds and distinct counts for ordering joins, from the manifests of a table that has few. */
import { sum } from '../../../basics/collections.js';
import { repeatInSlices } from '../../../basics/time-slices.js';
import { type Bounds, mergeBounds } from '../../bounds.js';
import type { Field } from '../../fields/field.js';
import type { TableColumn } from '../../table.js';
import { boundsOf } from './scan.js';
import type { TableState } from './table-state.js';

type Statistics = Pick<TableColumn, 'bounds' | 'distinct'>;

interface Part {
  readonly rows: number;
  readonly bounds: Bounds | undefined;
  readonly bytes: number | undefined;
}

const MOST = { manifests: 64, cells: 100_000 };
/** A dictionary's codes take no more than this in a row, and other text seldom packs so well. */
const MOST_CODE_BITS = 9;

/** For each column, or for none if that would take long. */
export async function columnStatistics(table: TableState, signal: AbortSignal): Promise<Statistics[]> {
  const data = table.manifests.filter(({ holdsDeletes }) => !holdsDeletes);
  if (data.length > MOST.manifests || sum(data, ({ files }) => files) * table.fields.length > MOST.cells) return [];
  const columns = table.fields.map((field) => ({ field, parts: [] as Part[] }));
  for await (const [listed, manifest] of table.loader.load(data, { signal })) {
    const counts = manifest.count('record_count');
    for (const { field, parts } of columns) {
      const [bounds, bytes] = [boundsOf(listed, manifest, field), manifest.statistic('column_sizes', field.id)];
      await repeatInSlices(manifest.rows, signal, (row) => {
        if (manifest.isLive(row)) parts.push({ rows: counts(row) ?? 0, bounds: bounds(row), bytes: bytes(row) });
      });
    }
  }
  return columns.map(({ field, parts }) => summarize(field, parts));
}

function summarize({ type }: Field, parts: readonly Part[]): Statistics {
  const [rows, bounds] = [sum(parts, (it) => it.rows), mergeBounds(parts)];
  const estimates: number[] = [];
  if (typeof bounds.min === 'bigint' && typeof bounds.max === 'bigint')
    estimates.push(Number(bounds.max - bounds.min) + 1);
  const ends = new Set(parts.flatMap((it) => [it.bounds?.min, it.bounds?.max]));
  if (!ends.has(undefined) && parts.every((it) => it.bounds?.min === it.bounds?.max)) estimates.push(ends.size);
  // Manifests have no dictionaries, but a column that takes few bits in a row can have few values.
  const bits = (8 * sum(parts, ({ bytes }) => bytes ?? Infinity)) / rows;
  if (type === 'string' && bits <= MOST_CODE_BITS) estimates.push(Math.max(ends.size, Math.round(2 ** bits)));
  return { bounds, distinct: estimates.length > 0 ? Math.max(1, Math.min(rows, ...estimates)) : undefined };
}
