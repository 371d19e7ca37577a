/** Chooses a table's Z-order from the columns that its queries filter on. */
import { groupBy, sum } from '../../basics/collections.js';
import { formatCount } from '../../basics/sizes.js';

/** For each of a table's recent queries, the columns that it filtered on. */
export type Habits = readonly (readonly string[])[];

interface ColumnUse {
  readonly name: string;
  readonly queries: number;
  readonly isUsedEnough: boolean;
}

interface ColumnFacts {
  /** In a sample. */
  readonly distinct?: number;
  /** Why sorting on it is impossible or pointless, as a sentence. */
  readonly obstacle?: string;
}

export interface Verdict extends ColumnUse {
  readonly distinct?: number;
  /** Its place in the Z-order, from 1, if it is chosen. */
  readonly position?: number;
  readonly reason: string;
}

interface PartitionOutlook {
  readonly bytes: number;
  /** Into how many parts sorting would cut it. One for what would stay as it is. */
  readonly cells: number;
}

const LEAST_DISTINCT = 15;
const LEAST_PERCENT = 15;
const MOST_CHOSEN = 3;
/** Row groups do not end where cells do, so each is about this much wider along a column than an even cut would be. */
const OVERLAP = 1.4;

/** The most used first. */
export function columnUses(habits: Habits): ColumnUse[] {
  return [...groupBy(habits.flat(), (name) => name)]
    .map(([name, { length }]) => ({
      name,
      queries: length,
      isUsedEnough: 100 * length >= LEAST_PERCENT * habits.length,
    }))
    .sort((one, other) => other.queries - one.queries || (one.name < other.name ? -1 : 1));
}

/** A column that is used enough must have either of its facts. */
export function judge(habits: Habits, factsOf: (name: string) => ColumnFacts): Verdict[] {
  let chosen = 0;
  return columnUses(habits).map((use) => {
    const { distinct, obstacle } = factsOf(use.name);
    const used = `Filtered on in ${use.queries} of the last ${habits.length} queries`;
    const values = formatCount(distinct ?? 0, 'distinct value');
    const verdict = (reason: string, position?: number): Verdict => ({ ...use, distinct, position, reason });
    if (obstacle) return verdict(obstacle);
    if (!use.isUsedEnough) return verdict(`${used}, which is under ${LEAST_PERCENT}%.`);
    if ((distinct ?? 0) < LEAST_DISTINCT) return verdict(`A sample has ${values}, and ${LEAST_DISTINCT} are needed.`);
    if (chosen === MOST_CHOSEN) return verdict(`${used}, but ${MOST_CHOSEN} columns that qualify come before it.`);
    return verdict(`${used}, and a sample has ${values}.`, ++chosen);
  });
}

/** The share of the table that the mean query would no longer read, if its filters are narrow and skip nothing today. */
export function expectedSaving(
  habits: Habits,
  chosen: readonly Pick<Verdict, 'name' | 'distinct'>[],
  partitions: readonly PartitionOutlook[],
): number {
  const total = sum(partitions, ({ bytes }) => bytes);
  if (total === 0 || chosen.length === 0) return 0;
  const byFilter = groupBy(habits, (names) => chosen.map(({ name }) => names.includes(name)).join());
  const savedBy = (names: readonly string[], { bytes, cells }: PartitionOutlook): number => {
    const slices = chosen.length === 1 ? cells : Math.max(1, cells ** (1 / chosen.length) / OVERLAP);
    const filtered = chosen.filter(({ name }) => names.includes(name));
    return bytes * (1 - filtered.reduce((read, { distinct = slices }) => read / Math.min(slices, distinct), 1));
  };
  const saved = sum(byFilter.values(), (alike) => alike.length * sum(partitions, (it) => savedBy(alike[0] ?? [], it)));
  return saved / total / habits.length;
}
