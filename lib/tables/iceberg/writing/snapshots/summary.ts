import { sum, unique } from '../../../../basics/collections.js';
import { CONTENT } from '../../manifests/manifest.js';
import type { Entry } from './live-files.js';
import type { Listed } from './metadata-files.js';

type Counted = Pick<Entry, 'content' | 'size' | 'rows' | 'partitioning' | 'partition'>;

interface Measure {
  readonly added: string;
  readonly removed: string;
  readonly total?: string;
  readonly of: (file: Counted) => number;
}

const measure = (name: string, removed: string, hasTotal: boolean, of: Measure['of']): Measure => ({
  ...{ added: `added-${name}`, removed: `${removed}-${name}`, of },
  total: hasTotal ? `total-${name}` : undefined,
});
const filesOf =
  (content: number): Measure['of'] =>
  (file) =>
    Number(file.content === content);
const rowsOf =
  (content: number): Measure['of'] =>
  (file) =>
    file.content === content ? file.rows : 0;

const MEASURES = [
  measure('data-files', 'deleted', false, filesOf(CONTENT.data)),
  measure('delete-files', 'removed', false, ({ content }) => Number(content !== CONTENT.data)),
  measure('position-delete-files', 'removed', false, filesOf(CONTENT.positions)),
  measure('equality-delete-files', 'removed', false, filesOf(CONTENT.equality)),
  measure('records', 'deleted', true, rowsOf(CONTENT.data)),
  measure('position-deletes', 'removed', true, rowsOf(CONTENT.positions)),
  measure('equality-deletes', 'removed', true, rowsOf(CONTENT.equality)),
  measure('files-size', 'removed', true, ({ size }) => size),
];

/** The counts in a snapshot's summary. A total that the parent lacks is left out, unless the list has it. */
export function summaryCounts(
  parent: Readonly<Record<string, string>> | undefined,
  { added, removed }: { readonly added: readonly Counted[]; readonly removed: readonly Counted[] },
  manifests: readonly Listed[],
): Record<string, string> {
  const partitions = unique([...added, ...removed].map(({ partitioning, partition }) => partitioning.key(partition)));
  const counts = new Map([
    ['changed-partition-count', partitions.length],
    ['total-data-files', sum(manifests, (it) => (it.holdsDeletes ? 0 : it.files))],
    ['total-delete-files', sum(manifests, (it) => (it.holdsDeletes ? it.files : 0))],
    // The parent's total goes before this one, since readers tell a list that miscounts by the difference.
    ['total-records', sum(manifests, (it) => (it.holdsDeletes ? 0 : it.rows))],
  ]);
  for (const names of MEASURES) {
    const [more, fewer] = [sum(added, names.of), sum(removed, names.of)];
    if (more > 0) counts.set(names.added, more);
    if (fewer > 0) counts.set(names.removed, fewer);
    if (!names.total) continue;
    const total = (parent ? Number(parent[names.total]) : 0) + more - fewer;
    if (total >= 0) counts.set(names.total, total);
  }
  return Object.fromEntries([...counts].map(([name, count]) => [name, `${count}`]));
}
