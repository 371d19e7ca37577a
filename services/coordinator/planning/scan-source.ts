import { present } from '../../../lib/basics/collections.js';
import { type ScanFacts, scanFacts } from '../../../lib/planner/facts.js';
import { MOST_HELD_FILES, PATIENCE_MS } from '../../../lib/planner/streamed-scans.js';
import type { ColumnId } from '../../../lib/sql/expression.js';
import type { Scan } from '../../../lib/sql/plan.js';
import type { DataFile, Listing, ScanContext, ScanRequest, Snapshot, Split } from '../../../lib/tables/table.js';
import type { Narrowing } from './key-summary.js';

type Batches = AsyncGenerator<readonly Split[], void>;

/** The splits of one scan: those that were found before planning, and the way to the rest. */
export class ScanSource {
  /** The listing that `peek` began, until a reader takes it over. */
  private rest: Batches | undefined;
  private readonly found: Split[] = [];
  private isComplete = false;
  private isBegun = false;
  private hasCountedTotal = false;
  private likelyShare = 1;
  atMost: Listing['atMost'] = { files: Infinity, rows: Infinity, bytes: Infinity };

  constructor(
    readonly scan: Scan,
    readonly table: Snapshot,
    readonly request: ScanRequest,
    private readonly context: ScanContext & Pick<ScanFacts, 'isWarm'>,
    /** Conditions from runtime filters, which no part of the plan checks. */
    readonly filters: readonly string[] = [],
    /** The columns that they test. */
    readonly filtered: readonly ColumnId[] = [],
  ) {}

  /** The same scan, of fewer rows. It lists the table anew, and adds to the counts only if this one has not finished. */
  narrowed({ predicate, sql, column }: Narrowing): ScanSource {
    const request: ScanRequest = {
      ...this.request,
      predicate: { kind: 'and', operands: [this.request.predicate, predicate] },
    };
    const context = this.isComplete ? { ...this.context, counts: { ...this.context.counts } } : this.context;
    const source = new ScanSource(
      this.scan,
      this.table,
      request,
      context,
      sql ? [...this.filters, sql] : this.filters,
      column ? [...this.filtered, column] : this.filtered,
    );
    source.hasCountedTotal = true;
    return source;
  }

  /** Finds enough files to plan with. That is all of them, unless they are many or a LIMIT may need only the first. */
  async peek(isLimited: boolean): Promise<ScanFacts> {
    const began = performance.now();
    const files = new Set<DataFile>();
    let rows = 0;
    const isEnough = (): boolean => {
      const isNearlyDone = files.size >= this.atMost.files && rows >= this.atMost.rows;
      if (files.size === 0 || isNearlyDone) return false;
      const isSlow = this.atMost.files > MOST_HELD_FILES && performance.now() - began > PATIENCE_MS;
      return isLimited || isSlow || files.size > MOST_HELD_FILES;
    };
    this.rest = this.list();
    while (!isEnough()) {
      const batch = await this.pull();
      if (!batch) return this.factsOfFound();
      for (const split of batch) {
        files.add(split.file);
        rows += split.rows;
      }
    }
    const first = this.factsOfFound();
    // The manifests of an old table may not say how many rows they hold.
    const bounded = (most: number, ofTable: number): number =>
      Number.isFinite(most) ? most : Math.ceil(ofTable * this.likelyShare);
    const allRows = Math.max(rows, bounded(this.atMost.rows, this.table.rows));
    const scale = allRows / Math.max(1, rows);
    const [bytes, remoteBytes] = [first.bytes * scale, first.remoteBytes * scale];
    return {
      ...first,
      splits: [],
      firstSplits: this.found,
      files: Math.max(files.size, bounded(this.atMost.files, this.table.fileCount)),
      rows: allRows,
      bytes,
      remoteBytes,
      isUpperBound: true,
    };
  }

  /** Finds all the files, and keeps them. */
  async complete(): Promise<ScanFacts> {
    if (!this.isBegun) this.rest = this.list();
    while (!this.isComplete) await this.pull();
    return this.factsOfFound();
  }

  /** All the splits, of which no more are kept. The first reader goes on from `peek`, and any other lists the table anew. */
  async *batches(): Batches {
    const { rest } = this;
    this.rest = undefined;
    try {
      if (rest ?? this.isComplete) yield this.found;
      if (!this.isComplete) yield* rest ?? this.list();
    } finally {
      await rest?.return();
    }
  }

  /** As `batches`, for a reader that only counts, and leaves `peek`'s work to the query's own stage. */
  recount(): AsyncIterable<readonly Split[]> | Iterable<readonly Split[]> {
    return this.isComplete ? [this.found] : this.list();
  }

  async close(): Promise<void> {
    await this.rest?.return();
  }

  private factsOfFound(): ScanFacts {
    return { ...scanFacts(this.scan, this.table, this.found), isWarm: this.context.isWarm };
  }

  private async pull(): Promise<readonly Split[] | undefined> {
    const { done, value } = await present(this.rest, 'a listing').next();
    if (done) this.isComplete = true;
    for (const split of value ?? []) this.found.push(split);
    return value ?? undefined;
  }

  private async *list(): Batches {
    // A manifest counts once for each scan, however often it is listed.
    const counts = this.isBegun ? { ...this.context.counts } : this.context.counts;
    this.isBegun = true;
    const { manifestsTotal } = counts;
    const listing = this.table.scan(this.request, { ...this.context, counts });
    if (this.hasCountedTotal) counts.manifestsTotal = manifestsTotal;
    const { atMost, likelyShare = 1, batches } = await listing;
    this.likelyShare = likelyShare;
    this.atMost = atMost;
    yield* batches;
  }
}
