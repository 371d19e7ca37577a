/** Decides which rows of a file a task reads, and which bytes that takes. */
import { present, sum, unique } from '../../basics/collections.js';
import { closeGaps, lengthOf, type Range, RangeSet, totalLength } from '../../basics/ranges.js';
import type { Wish } from '../reading/task-files.js';
import type { ChunkLayout, Layout, RowGroupLayout } from './layout.js';
import { type Indexes, RowFilter } from './row-filter.js';

export interface Selection {
  /** In order. */
  readonly runs: readonly Range[];
  /** Of the wanted columns, in the row groups that were not ruled out. */
  readonly bytes: number;
  /** Everything that DuckDB may read for the runs, but for the footer. */
  readonly pages: readonly Range[];
}

/** Given the row groups that no index rules out, it leaves out any in which it finds that no row is wanted. */
export type Sift = (groups: readonly RowGroupLayout[]) => Promise<readonly RowGroupLayout[]>;

/** Each run is a scan of its own, for which DuckDB parses the footer again. */
export const MOST_RUNS = 32;
/** Fewer rows take less time to read than another scan takes to plan. */
const ROWS_WORTH_A_RUN = 50_000;
/** A bloom filter may cost this share of what it could save. */
const BLOOM_SHARE = 1 / 8;

/**
 * With `isFetched`, every byte costs a transfer: the share grows or shrinks to the row groups that begin in it, and all that
 * can be is ruled out. In a local file DuckDB skips by statistics and bloom filters at no cost, but knows no page index.
 */
export async function selectRows(
  layout: Layout,
  wish: Wish,
  indexes: Indexes,
  isFetched: boolean,
  sift?: Sift,
): Promise<Selection> {
  const [from, to] = wish.rows ?? [0, layout.rows];
  const share = layout.rowGroups.filter(
    ({ rows: [start, end] }) => start < end && start < to && (isFetched ? start >= from : end > from),
  );
  const clip = ([start, end]: Range): Range => (isFetched ? [start, end] : [Math.max(from, start), Math.min(to, end)]);
  const columns = unique(wish.columns);
  const chunksOf = (group: RowGroupLayout): ChunkLayout[] => columns.map((at) => present(group.chunks[at], 'a chunk'));
  const bytesOf = (group: RowGroupLayout): number => sum(chunksOf(group), ({ statistics }) => statistics.bytes);

  const filter = wish.filter && new RowFilter(layout, wish.filter, indexes);
  const candidates = share.filter((group) => filter?.byStatistics(group) ?? true);
  const measure = (groups: readonly RowGroupLayout[]): number =>
    Math.round(sum(groups, (group) => (bytesOf(group) * lengthOf(clip(group.rows))) / lengthOf(group.rows)));
  if (candidates.length === 0) return { runs: [], bytes: 0, pages: [] };
  const whole = clip([0, layout.rows]);
  if (!isFetched && !candidates.some((group) => filter?.hasPages(group)))
    return { runs: [whole], bytes: measure(candidates), pages: [] };

  const found = await Promise.all(
    candidates.map(async (group) => {
      const rows = (await filter?.byPages(group)) ?? [group.rows];
      const isProbed = isFetched && filter && rows.length > 0;
      return isProbed && !(await filter.byBloomFilters(group, bytesOf(group) * BLOOM_SHARE)) ? [] : rows;
    }),
  );
  const matching = new RangeSet(found.flat().map(clip));
  const likely = isFetched ? candidates.filter(({ rows }) => overlaps(matching, rows)) : candidates;
  const kept = (await sift?.(likely)) ?? likely;
  // A local file's share is cut only where pages save something, and not where statistics do.
  const keptRows = new RangeSet(kept.map(({ rows }) => clip(rows))).ranges;
  const skipped = new RangeSet(matching.lacks(keptRows).filter((gap) => lengthOf(gap) >= ROWS_WORTH_A_RUN));
  const wanted = skipped.lacks(isFetched ? keptRows : [whole]).filter((run) => overlaps(matching, run));
  const runs = new RangeSet(closeGaps(wanted, (_, count) => count > MOST_RUNS));

  const read = (isFetched ? share : kept).filter(({ rows }) => overlaps(runs, rows));
  return { runs: runs.ranges, bytes: measure(read), pages: isFetched ? pagesIn(read, columns) : [] };
}

/** For a file that is decoded: the stripes that begin in the share, and that their statistics do not rule out. */
export function selectStripes(
  layout: Layout,
  wish: Wish,
  indexes: Indexes,
): { index: number; firstRow: number; bytes: number }[] {
  const [from, to] = wish.rows ?? [0, layout.rows];
  const filter = wish.filter && new RowFilter(layout, wish.filter, indexes);
  return layout.rowGroups.flatMap((group, index) => {
    const [firstRow] = group.rows;
    if (firstRow < from || firstRow >= to || filter?.byStatistics(group) === false) return [];
    return {
      index,
      firstRow,
      bytes: sum(unique(wish.columns), (at) => present(group.chunks[at], 'a chunk').statistics.bytes),
    };
  });
}

export function pagesIn(groups: readonly RowGroupLayout[], columns: readonly number[]): Range[] {
  return groups.flatMap(({ chunks }) => columns.flatMap((at) => present(chunks[at], 'a chunk').pages));
}

function overlaps(set: RangeSet, rows: Range): boolean {
  return totalLength(set.lacks([rows])) < lengthOf(rows);
}
