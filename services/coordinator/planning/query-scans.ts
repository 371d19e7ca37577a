import { groupBy, present, sum } from '../../../lib/basics/collections.js';
import { formatSize } from '../../../lib/basics/sizes.js';
import { NunatakError } from '../../../lib/errors.js';
import { bytesOf, factsOf, type ScanFacts } from '../../../lib/planner/facts.js';
import { limitedScans, markStreamed } from '../../../lib/planner/streamed-scans.js';
import type { JobStats } from '../../../lib/protocol/job.js';
import type { Settings } from '../../../lib/protocol/settings.js';
import type { Probe } from '../../../lib/protocol/task-spec.js';
import type { Scan } from '../../../lib/sql/plan.js';
import type { DataFile, ManifestParsers, ScanContext, Snapshot, Split } from '../../../lib/tables/table.js';
import type { Narrowing } from './key-summary.js';
import type { Prepared } from './preparer.js';
import { probeOf } from './probes.js';
import { ScanSource } from './scan-source.js';
import type { Warmth } from './warmth.js';

export interface TableEstimate {
  readonly table: Snapshot;
  readonly files: number;
  readonly rows: number;
  readonly bytes: number;
}

export interface QueryScanContext extends Omit<ScanContext, 'parsers'> {
  readonly lazyFetch: Settings['lazy_fetch'];
  readonly warmth?: Pick<Warmth, 'isWarm'>;
  readonly parsersOf?: (table: Snapshot) => ManifestParsers;
}

export type TouchedFiles = ReadonlyMap<Snapshot, ReadonlySet<number>>;

/** What the scans of one query read. */
export class QueryScans {
  /** The facts of each scan, after `peek`. */
  scans: ReadonlyMap<number, ScanFacts> = new Map();
  private sources: Map<number, ScanSource>;
  /** Those that runtime filters made, in any fork. */
  private narrowed: ScanSource[] = [];
  private mirrorBytes = Infinity;
  private readonly limited: ReadonlySet<number>;
  private readonly scanned = new Map<Snapshot, Set<number>>();
  private latestFork: QueryScans | undefined;

  constructor(
    private readonly prepared: Prepared,
    private readonly context: QueryScanContext,
    private readonly stats: JobStats,
  ) {
    const { scans, tables, relation } = prepared;
    this.limited = relation ? limitedScans(relation.plan) : new Set();
    this.sources = new Map(
      scans.map(({ scan, request }) => {
        const table = present(tables[scan.table], 'a table');
        const own = { ...context, parsers: context.parsersOf?.(table), isWarm: context.warmth?.isWarm(table.name) };
        return [scan.id, new ScanSource(scan, table, request, own)];
      }),
    );
    Object.assign(stats, { filesTotal: sum(tables, ({ fileCount }) => fileCount), filesScanned: 0 });
  }

  get bytes(): number {
    return sum(this.scans.values(), ({ bytes }) => bytes);
  }

  /** The positions of the files that the tasks of the last execution were given. */
  get touched(): TouchedFiles {
    return this.latestFork?.scanned ?? new Map();
  }

  /** Whether one view of a remote table might fetch a column that one scan wants for rows that only another does. */
  get areUneven(): boolean {
    const remote = [...this.sources.values()].filter(({ scan }) => factsOf(this, scan).remoteBytes > 0);
    return [...groupBy(remote, ({ table }) => table)].some(
      ([table, sources]) =>
        sources.some(({ scan }) => factsOf(this, scan).rows < table.rows) &&
        new Set(sources.map(({ scan }) => scan.columns.map(({ position }) => position).join())).size > 1,
    );
  }

  sourceOf({ id }: Scan): ScanSource {
    return present(this.sources.get(id), 'a scan');
  }

  /** What a leaf may try first, for an input that serves these scans of one table. */
  probeOf(scans: readonly Scan[]): Probe | undefined {
    return probeOf(
      scans.map((scan) => this.sourceOf(scan)),
      this.context.lazyFetch,
    );
  }

  /** Finds enough files to plan with. */
  async peek(): Promise<void> {
    this.scans = await this.each((source) => source.peek(this.limited.has(source.scan.id)));
  }

  /** After `peek`, decides which scans are streamed to leaves with mirrors of this size. */
  fit(mirrorBytes: number): void {
    this.mirrorBytes = mirrorBytes;
    this.settle(markStreamed(this.scans, this.limited, mirrorBytes));
  }

  /** A copy for one execution to narrow. The count of scanned files begins again, and is then of those that tasks are given. */
  fork(): QueryScans {
    const fork = (this.latestFork = new QueryScans(this.prepared, this.context, this.stats));
    fork.scans = this.scans;
    fork.sources = new Map(this.sources);
    fork.narrowed = this.narrowed;
    fork.mirrorBytes = this.mirrorBytes;
    return fork;
  }

  /** Prunes a scan further, before any task has been given of it. */
  async narrow(scan: Scan, narrowing: Narrowing): Promise<void> {
    const source = this.sourceOf(scan).narrowed(narrowing);
    this.narrowed.push(source);
    const { isStreamed } = factsOf(this, scan);
    const facts = await (isStreamed ? source.peek(this.limited.has(scan.id)) : source.complete());
    const scans = new Map(this.scans).set(scan.id, facts);
    const marked = isStreamed ? markStreamed(scans, this.limited, this.mirrorBytes).get(scan.id) : undefined;
    this.scans = scans.set(scan.id, marked ?? facts);
    this.sources.set(scan.id, source);
  }

  /** Finds all the files, for a query that runs in one task. */
  async complete(): Promise<void> {
    if ([...this.scans.values()].some(({ isStreamed }) => isStreamed))
      this.settle(await this.each((source) => source.complete()));
  }

  /** Counts a file that a task is given. */
  countFile(table: Snapshot, { position, storedFiles = 1 }: DataFile): void {
    const positions = this.scanned.get(table) ?? new Set();
    if (table.fileCount > 0 && !positions.has(position)) this.stats.filesScanned += storedFiles;
    // A table's count of files may be an estimate.
    this.stats.filesTotal = Math.max(this.stats.filesTotal, this.stats.filesScanned);
    this.scanned.set(table, positions.add(position));
  }

  /** What is left of each table after pruning. A file or row that two scans read counts once, and its bytes twice. */
  estimate(): Promise<TableEstimate[]> {
    const byTable = groupBy(this.sources.values(), ({ table }) => table);
    return Promise.all(
      this.prepared.tables.map(async (table) => {
        const sources = byTable.get(table) ?? [];
        const [files, splits] = [new Map<number, number>(), new Set<string>()];
        const isNew = ({ file, firstRow }: Split): boolean =>
          sources.length === 1 || splits.size < splits.add(`${file.position} ${firstRow}`).size;
        let [rows, bytes] = [0, 0];
        for (const source of sources) {
          for await (const batch of source.recount()) {
            for (const split of batch) {
              files.set(split.file.position, split.file.storedFiles ?? 1);
              if (isNew(split)) rows += split.rows;
              bytes += bytesOf(source.scan, split);
            }
          }
        }
        const most = table.isFileCountEstimated ? Infinity : table.fileCount;
        return { table, files: Math.min(most, sum(files.values(), Number)), rows, bytes: Math.round(bytes) };
      }),
    );
  }

  /** Whether the query would scan more than so many bytes. */
  async exceeds(limit: number): Promise<boolean> {
    return (await this.countUpTo(limit)).bytes > limit;
  }

  async refuseOver(limit: number): Promise<void> {
    const { bytes, isPartial } = await this.countUpTo(limit);
    if (bytes <= limit) return;
    const size = `${isPartial ? 'at least ' : ''}${formatSize(bytes)}`;
    throw new NunatakError(
      'LIMIT_EXCEEDED',
      `The query would scan ${size}, and max_bytes_scanned is ${formatSize(limit)}`,
    );
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.sources.values(), ...this.narrowed].map((source) => source.close()));
  }

  /** Files are listed ahead of time only when their upper bound is over the limit, and only until they are. */
  private async countUpTo(limit: number): Promise<{ bytes: number; isPartial: boolean }> {
    // A look-up table has no files.
    const stored = [...this.sources.values()].filter(({ table }) => table.fileCount > 0);
    const open = stored.filter(({ scan }) => factsOf(this, scan).isUpperBound);
    const bytes = sum(stored, (source) => (open.includes(source) ? 0 : factsOf(this, source.scan).bytes));
    const count = { bytes, isPartial: open.length > 0 };
    if (bytes > limit || bytes + sum(open, ({ atMost }) => atMost.bytes) <= limit) return count;
    for (const source of open) {
      for await (const batch of source.recount()) {
        count.bytes += sum(batch, (split) => bytesOf(source.scan, split));
        if (count.bytes > limit) return count;
      }
    }
    return count;
  }

  private async each(look: (source: ScanSource) => Promise<ScanFacts>): Promise<Map<number, ScanFacts>> {
    return new Map(await Promise.all([...this.sources].map(async ([id, source]) => [id, await look(source)] as const)));
  }

  private settle(scans: ReadonlyMap<number, ScanFacts>): void {
    this.scans = scans;
    for (const [id, { table }] of this.sources) {
      const facts = scans.get(id);
      if (!facts?.isStreamed) for (const { file } of facts?.splits ?? []) this.countFile(table, file);
    }
  }
}
