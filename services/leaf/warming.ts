import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { allOrNone } from '../../lib/basics/all-or-none.js';
import { type Range, RangeSet } from '../../lib/basics/ranges.js';
import { batchesOf } from '../../lib/cache/batches.js';
import { type BlockKind, blocksOf } from '../../lib/cache/blocks.js';
import { MemoryBudget } from '../../lib/cache/budget/memory-budget.js';
import type { FileRead } from '../../lib/sql/read-files.js';
import { isRemote } from '../../lib/storage/locations.js';
import { checkWithin, fetchRange } from '../../lib/storage/mirror.js';
import type { FileRef } from '../../lib/storage/object-store.js';
import { headOf } from '../../lib/tables/parquet/bloom-filter.js';
import { jobsOf, type StripeNeed } from './decoded-stripes.js';
import type { InputSupply } from './input-supply.js';
import { LayoutCache } from './layout-cache.js';
import type { Chosen, ChosenStripe, Keeper } from './table-files.js';

const CONCURRENT_LOADS = 8;

interface Load {
  readonly input: InputSupply;
  readonly file: FileRef;
  readonly kind: BlockKind;
  readonly ranges: readonly Range[];
}

/** Has the cache tier load what a query would read. The leaf's own caches are passed by, or they would hide what it lacks. */
export class Warming implements Keeper {
  bytesScanned = 0;
  readonly layouts = new LayoutCache(new MemoryBudget(0));
  private readonly loads: Load[] = [];
  private readonly stripes: StripeNeed[] = [];
  private readonly limit = pLimit(CONCURRENT_LOADS);

  /** `uncounted` gives a way to the same files, whose bytes are not added to those that were loaded. */
  constructor(
    private readonly folder: string,
    private readonly uncounted: (input: InputSupply) => InputSupply,
  ) {}

  touch(): void {
    // No answer depends on the file.
  }

  scratchPath(): string {
    return join(this.folder, randomUUID());
  }

  async read(input: InputSupply, file: FileRef, kind: BlockKind, range: Range, signal: AbortSignal): Promise<Buffer> {
    checkWithin(file, range);
    await this.load([{ input, file, kind, ranges: [range] }], signal);
    return fetchRange(this.uncounted(input).of(file, kind), file, range, signal);
  }

  /** A later query may filter on any of the columns, so their indexes are loaded too. */
  add(input: InputSupply, { opened: { file, layout }, columns, selection }: Chosen): FileRead[] {
    const runs = new RangeSet(selection.runs);
    const indexes = layout.rowGroups
      .filter(({ rows }) => runs.lacks([rows]).join() !== rows.join())
      .flatMap(({ chunks }) => columns.flatMap((position) => chunks[position] ?? []))
      .flatMap(({ pageIndex, bloomFilter }) => [
        ...(pageIndex ? [pageIndex.bounds, pageIndex.offsets] : []),
        ...(bloomFilter ? [headOf(bloomFilter)] : []),
      ]);
    this.loads.push(
      { input, file, kind: 'data', ranges: selection.pages },
      { input, file, kind: 'footer', ranges: indexes },
    );
    this.bytesScanned += selection.bytes;
    return selection.runs.map((rows) => ({ path: file.location, rows }));
  }

  addStripe({ location, need, bytes }: ChosenStripe): string {
    this.stripes.push(need);
    this.bytesScanned += bytes;
    return location;
  }

  addLocal(_location: string, _path: string, bytes: number): void {
    this.bytesScanned += bytes;
  }

  /** Loads all that was added. */
  async finish(signal: AbortSignal): Promise<void> {
    const decoded = await allOrNone(this.stripes.splice(0), signal, async (need): Promise<Load> => {
      const jobs = await jobsOf(need, need.columns);
      return { input: need.input, file: need.file, kind: 'data', ranges: jobs.flatMap(({ ranges }) => ranges) };
    });
    await this.load([...this.loads.splice(0), ...decoded], signal);
  }

  private async load(loads: readonly Load[], signal: AbortSignal): Promise<void> {
    const batches = loads
      .filter(({ file }) => isRemote(file.location))
      .flatMap((load) => batchesOf(blocksOf(load.ranges)).map((blocks) => ({ ...load, blocks })));
    await allOrNone(batches, signal, ({ input, file, kind, blocks }, stop) =>
      this.limit(() => input.load(file, kind, blocks, stop)),
    );
  }
}
