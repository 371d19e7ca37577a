import { firstIndex, groupBy, present, unique } from '../../basics/collections.js';
import { lengthOf, type Range, RangeSet } from '../../basics/ranges.js';
import type { Bounds, Value } from '../bounds.js';
import type { ReadRange } from './footer-bytes.js';
import { boundsOfChunk } from './parquet-bounds.js';
import type { FooterColumn } from './parquet-footer.js';
import { listedValues, mapTests, mayMatch, type TablePredicate, type Test } from '../predicate.js';
import type { Wish } from '../reading/task-files.js';
import { absentValues } from './bloom-filter.js';
import type { ChunkLayout, Layout, RowGroupLayout } from './layout.js';
import { type Page, pagesOf } from './page-index.js';

/** An offset index that is shorter lists one page, which says no more than the chunk's statistics. */
const TWO_PAGES_BYTES = 17;
/** Of more values, a filter all but always claims one. */
const MOST_PROBED_VALUES = 1000;

/** How a filter gets at a file's indexes. */
export interface Indexes {
  readonly read: ReadRange;
  /** Gives what `load` gave for this key and file, if it still has that. */
  remember(key: string, load: () => Promise<Page[]>): Promise<Page[]>;
}

interface StoredColumn {
  readonly position: number;
  readonly type: string;
  readonly column: FooterColumn;
}

/** Finds the rows of one file that may meet a predicate. Each step costs more than the one before, and rules out more. */
export class RowFilter {
  private readonly predicate: TablePredicate;
  /** Both are by the table's column. */
  private readonly stored = new Map<number, StoredColumn>();
  private readonly filled = new Map<number, Bounds>();

  constructor(
    layout: Layout,
    filter: NonNullable<Wish['filter']>,
    private readonly indexes: Indexes,
  ) {
    this.predicate = filter.predicate;
    for (const id of unique(testsOf(filter.predicate).map(({ column }) => column))) {
      const source = filter.sourceOf(id);
      if (source && 'bounds' in source) this.filled.set(id, ofAnyRow(source.bounds, layout.rows));
      else if (source)
        this.stored.set(id, { ...source, column: present(layout.footer.columns[source.position], 'a column') });
    }
  }

  byStatistics(group: RowGroupLayout, predicate = this.predicate): boolean {
    const bounds = this.boundsOf(group);
    return mayMatch(predicate, 1, (id) => bounds.get(id));
  }

  hasPages(group: RowGroupLayout): boolean {
    return [...this.stored.values()].some((stored) => chunkOf(group, stored).pageIndex);
  }

  /** Pages of different columns begin at different rows, so it tests each stretch in which no column turns a page. */
  async byPages(group: RowGroupLayout): Promise<readonly Range[]> {
    const indexed = await Promise.all(
      [...this.stored].map(async ([id, stored]) => ({ id, pages: await this.pagesOf(group, stored) })),
    );
    const turns = indexed.flatMap(({ id, pages }) => pages.map((page) => ({ id, page })));
    if (turns.length === 0) return [group.rows];
    const bounds = this.boundsOf(group);
    const stretches = [...groupBy(turns, ({ page }) => page.rows[0])].sort(([a], [b]) => a - b);
    const kept = new RangeSet();
    for (const [index, [start, pages]] of stretches.entries()) {
      for (const { id, page } of pages) bounds.set(id, ofAnyRow(page.bounds, lengthOf(page.rows)));
      if (mayMatch(this.predicate, 1, (id) => bounds.get(id)))
        kept.add([start, stretches[index + 1]?.[0] ?? group.rows[1]]);
    }
    return kept.ranges;
  }

  /** It reads no more than `mostBytes` of any one filter. */
  async byBloomFilters(group: RowGroupLayout, mostBytes: number): Promise<boolean> {
    const probed = [...this.stored].filter(([, stored]) => chunkOf(group, stored).bloomFilter).map(([id]) => id);
    // Nothing is read unless the best of answers would rule the row group out.
    const atBest = withoutValues(this.predicate, ({ column }, values) => (probed.includes(column) ? [] : values));
    if (this.byStatistics(group, atBest)) return true;

    const bounds = this.boundsOf(group);
    const tests = groupBy(testsOf(this.predicate), ({ column }) => column);
    const answers = probed.map(async (id): Promise<[number, Set<Value>]> => {
      const stored = present(this.stored.get(id), 'a column');
      const values = unique((tests.get(id) ?? []).flatMap((test) => within(listedValues(test) ?? [], bounds.get(id))));
      const probe = { ...stored, filter: present(chunkOf(group, stored).bloomFilter, 'a filter'), mostBytes };
      return [id, await absentValues(probe, values.length > MOST_PROBED_VALUES ? [] : values, this.indexes.read)];
    });
    const absent = new Map(await Promise.all(answers));
    return this.byStatistics(
      group,
      withoutValues(this.predicate, ({ column }, values) => values.filter((value) => !absent.get(column)?.has(value))),
    );
  }

  private boundsOf(group: RowGroupLayout): Map<number, Bounds> {
    const bounds = new Map(this.filled);
    for (const [id, stored] of this.stored) {
      const ofChunk = boundsOfChunk(chunkOf(group, stored).statistics, stored.column, stored.type);
      bounds.set(id, ofAnyRow(ofChunk, lengthOf(group.rows)));
    }
    return bounds;
  }

  private async pagesOf(group: RowGroupLayout, stored: StoredColumn): Promise<Page[]> {
    const { pageIndex, statistics } = chunkOf(group, stored);
    if (!pageIndex || (lengthOf(pageIndex.offsets) < TWO_PAGES_BYTES && statistics.min)) return [];
    return this.indexes.remember(`${pageIndex.bounds[0]} ${stored.type}`, async () => {
      const read = (range: Range): Promise<Buffer> => this.indexes.read(range[0], lengthOf(range));
      const [bounds, offsets] = await Promise.all([read(pageIndex.bounds), read(pageIndex.offsets)]);
      return pagesOf({ bounds, offsets }, group.rows, stored.column, stored.type);
    });
  }
}

function chunkOf(group: RowGroupLayout, { position }: StoredColumn): ChunkLayout {
  return present(group.chunks[position], 'a chunk');
}

/** What the bounds of some rows say of any one of them, and so of any stretch of them. */
function ofAnyRow(bounds: Bounds, rows: number): Bounds {
  return { ...bounds, nulls: bounds.nulls === 0 ? 0 : bounds.nulls === rows ? 1 : undefined };
}

function testsOf(predicate: TablePredicate): Test<number>[] {
  if ('operands' in predicate) return predicate.operands.flatMap(testsOf);
  return 'column' in predicate ? [predicate] : [];
}

function within(sorted: readonly Value[], bounds: Bounds = {}): readonly Value[] {
  const { min, max = bounds.greatestNumber } = bounds;
  const from = min === undefined ? 0 : firstIndex(sorted.length, (at) => (sorted[at] ?? min) >= min);
  return sorted.slice(
    from,
    max === undefined ? undefined : firstIndex(sorted.length, (at) => (sorted[at] ?? max) > max),
  );
}

function withoutValues(
  predicate: TablePredicate,
  keep: (test: Test<number>, values: readonly Value[]) => readonly Value[],
): TablePredicate {
  return mapTests(predicate, (test) => {
    const values = listedValues(test);
    return values ? { kind: 'in', column: test.column, sorted: keep(test, values) } : test;
  });
}
