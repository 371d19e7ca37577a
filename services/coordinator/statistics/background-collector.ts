import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { Principal } from '../../../lib/access/principal.js';
import { present, unique } from '../../../lib/basics/collections.js';
import { digestOf } from '../../../lib/basics/digest.js';
import { parseSettings } from '../../../lib/protocol/settings.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import { isWorthCollecting, recordsOf } from '../../../lib/statistics/apply.js';
import type { ColumnRecord } from '../../../lib/statistics/record.js';
import { CatalogSet } from '../../../lib/tables/catalogs/catalog-set.js';
import type { Snapshot } from '../../../lib/tables/table.js';
import { emptyStats, newJobId } from '../jobs/job-record.js';
import type { Prepared } from '../planning/preparer.js';
import type { TouchedFiles } from '../planning/query-scans.js';
import { QueryRunner } from '../running/query-runner.js';
import type { Collaborators } from '../statement-runner.js';
import { poolStatuses } from '../status/pool-status.js';
import type { CollectTools, Portion } from './collect.js';
import { touchedPortions, workedOn } from './touched-portions.js';

export interface CollectorOptions extends Pick<
  Collaborators,
  'cluster' | 'catalogs' | 'preparer' | 'results' | 'statistics'
> {
  readonly log: Logger;
  readonly isOn: () => boolean;
  /** Whether no user's job is running. */
  readonly isIdle: () => boolean;
}

interface Chore {
  /** That of the statement that gave rise to it, which is known to be awake. */
  readonly pool: string;
  readonly positions?: readonly number[];
  /** Until it is done, queries run twice. */
  readonly isUrgent?: boolean;
  run(tools: CollectTools): Promise<void>;
}

const SAMPLE_ROWS = 200_000;
/** After a change, the first so many columns are counted, and any others once a query has used them. */
const MOST_COLUMNS = 64;
/** A smaller change is left for the next query to notice. */
const LEAST_CHANGED_ROWS = 1000;
const MOST_CHORES = 256;
/** A chore begins once the cluster has been idle this long. */
const QUIET_MS = 200;
/** Or when half of a larger pool is, and in any case when none has ended for this long. */
const LONGEST_WAIT_MS = 30_000;
const CHORE_MS = 300_000;
/** What has failed is not tried again for this long. */
const REST_MS = 600_000;

/** Collects statistics at batch priority, one table at a time. It is no job, and what is lost with a leader is wanted again. */
export class BackgroundCollector {
  private readonly chores = new Map<string, Chore>();
  private readonly failed = new LRUCache<string, true>({ max: MOST_CHORES, ttl: REST_MS });
  private readonly stopping = new AbortController();
  private queries: QueryRunner | undefined;
  private isWorking = false;
  private busyAt = 0;
  private progressAt = 0;
  /** Stops the running chore, if that has not been waited for too long. */
  private yielding: AbortController | undefined;

  constructor(private readonly options: CollectorOptions) {}

  get runIds(): string[] {
    return this.queries?.runIds ?? [];
  }

  stop(): void {
    this.stopping.abort();
  }

  /** To be called as a query of these tables begins. The chore that is in its way is begun again later. */
  giveWay(tables: readonly Snapshot[]): void {
    if (!tables.some(({ lineage }) => lineage)) return;
    this.busyAt = Date.now();
    this.yielding?.abort();
  }

  /** Returns at once. Earlier versions of a table are not worth counting. */
  noticeQuery(prepared: Prepared, touched: TouchedFiles, pool: string): void {
    const seenAt = Date.now();
    if (prepared.tables.some(({ lineage }) => lineage)) this.busyAt = seenAt;
    if (!this.options.isOn() || !prepared.relation || prepared.inspection.tables.some(({ at }) => at)) return;
    const ids = workedOn(prepared.relation.plan);
    for (const whole of touchedPortions(prepared, touched, (id) => ids.has(id))) {
      void this.lacking(whole, seenAt).then(({ table, positions: own, only }) => {
        if (own.length === 0) return;
        // Columns of the same files that are still waiting are counted along with these.
        const key = JSON.stringify([
          'query',
          table.name,
          digestOf([table.columns.map(({ name }) => name), ...(only?.files ?? [])].join()),
        ]);
        const positions = unique([...(this.chores.get(key)?.positions ?? []), ...own]);
        const run = (tools: CollectTools): Promise<void> =>
          this.collect({ table, positions, only }, seenAt, 'query', tools);
        this.add(key, { pool, positions, run });
      });
    }
  }

  noticeChange(name: TableName, rows: number, pool: string): void {
    if (!this.options.isOn() || rows < LEAST_CHANGED_ROWS) return;
    const run = async (tools: CollectTools): Promise<void> => {
      const { signal } = tools;
      const reader = new CatalogSet(this.options.catalogs, collectorOf(name), {}, signal).reader(name.catalog);
      const relation = await reader.load(name.schema, name.name);
      const table = await relation?.open({}).snapshot({ signal, wantsStatistics: false });
      if (!table?.lineage) return;
      const known = recordsOf(table, await this.options.statistics.recent(table));
      const positions = [...table.columns.keys()].filter((at) => at < MOST_COLUMNS || known[at]);
      await this.collect({ table, positions }, Date.now(), 'change', tools);
    };
    this.busyAt = Date.now();
    this.add(JSON.stringify(['change', name]), { pool, run });
  }

  /** False if nothing is done in the background. */
  completeDictionaries(portion: Portion, pool: string): boolean {
    const run = async (tools: CollectTools): Promise<void> =>
      (await import('./collect.js')).completeDictionaries(portion, tools);
    if (this.options.isOn())
      this.add(JSON.stringify(['dictionaries', portion.table.name, portion.positions]), { pool, run, isUrgent: true });
    return this.options.isOn();
  }

  /** What was counted since the portion was seen may be of a later snapshot, and stays. */
  private async lacking(portion: Portion, seenAt: number): Promise<Portion> {
    const { table, positions, only } = portion;
    const known = recordsOf(table, await this.options.statistics.recent(table));
    const files = only?.files.size ?? table.fileCount;
    const isLater = (it?: ColumnRecord): boolean =>
      it !== undefined && it.collectedAt > seenAt && it.contents !== table.lineage?.contents;
    const isWanted = (it?: ColumnRecord): boolean => !isLater(it) && isWorthCollecting(it, table, files, Date.now());
    return { ...portion, positions: positions.filter((at) => isWanted(known[at])) };
  }

  private async collect(
    wanted: Portion,
    seenAt: number,
    source: ColumnRecord['source'],
    tools: CollectTools,
  ): Promise<void> {
    // An earlier chore may have done some of it.
    const portion = await this.lacking(wanted, seenAt);
    if (portion.positions.length === 0) return;
    await (await import('./collect.js')).collect(portion, (rows) => Math.min(rows, SAMPLE_ROWS), source, tools);
  }

  private add(key: string, chore: Chore): void {
    if (this.failed.has(key) || (this.chores.size >= MOST_CHORES && !this.chores.has(key))) return;
    this.chores.set(key, chore);
    if (!this.isWorking) void this.work().catch(() => undefined);
  }

  private async work(): Promise<void> {
    [this.isWorking, this.progressAt] = [true, Date.now()];
    try {
      while (this.chores.size > 0) {
        const [key, chore, yields] = await this.next();
        const { signal } = (this.yielding = yields ? new AbortController() : undefined) ?? this.stopping;
        try {
          await this.perform(chore, signal);
        } catch (error) {
          this.stopping.signal.throwIfAborted();
          if (signal.aborted) continue;
          this.failed.set(key, true);
          this.options.log.warn({ chore: key, err: error }, 'could not collect statistics');
        }
        // It may have been replaced by one with more to do.
        if (this.chores.get(key) === chore) this.chores.delete(key);
        this.progressAt = Date.now();
      }
    } finally {
      this.isWorking = false;
    }
  }

  /** Waits for the turn of one of the chores, and says whether it is to give way to queries. */
  private async next(): Promise<[key: string, chore: Chore, yields: boolean]> {
    for (;;) {
      const all = [...this.chores];
      const [key, chore] = all.find(([, { isUrgent }]) => isUrgent) ?? present(all[0], 'a chore');
      const isOverdue = Date.now() - this.progressAt >= LONGEST_WAIT_MS;
      if (chore.isUrgent || isOverdue || this.hasSlotsToSpare(chore.pool)) return [key, chore, false];
      if (this.options.isIdle() && Date.now() - this.busyAt >= QUIET_MS) return [key, chore, true];
      await sleep(QUIET_MS, undefined, { signal: this.stopping.signal, ref: false });
    }
  }

  /** One query may take all of a leaf or two, so a pool that small never has. */
  private hasSlotsToSpare(pool: string): boolean {
    const { nodes, scheduler } = this.options.cluster;
    const { slots = 0, usedSlots = 0 } = poolStatuses(nodes, scheduler).find(({ name }) => name === pool) ?? {};
    return (nodes.capacityNow(pool)?.leaves ?? 0) > 2 && usedSlots <= slots / 2;
  }

  private async perform(chore: Chore, yielding: AbortSignal): Promise<void> {
    const { cluster, preparer, isOn } = this.options;
    // A pool that has scaled to nothing is not woken for this.
    if (!isOn() || !cluster.nodes.capacityNow(chore.pool)) return;
    const signal = AbortSignal.any([this.stopping.signal, yielding, AbortSignal.timeout(CHORE_MS)]);
    setMaxListeners(0, signal);
    const nothing = (): void => undefined;
    const queries = (this.queries = new QueryRunner(cluster, preparer, {
      ...{ jobId: newJobId(Date.now()), principal: collectorOf(), sql: '', signal, stats: emptyStats() },
      ...{ settings: parseSettings({ priority: 'batch', pool: chore.pool }), onTaskStart: nothing, onUsage: nothing },
    }));
    await chore.run({ ...this.options, queries, signal }).finally(() => queries.release());
  }
}

/** It has no right to any other table. */
function collectorOf(table?: TableName): Principal {
  const rights = table ? [{ level: 'read' as const, on: [table.catalog, table.schema, table.name] }] : [];
  return { user: 'system:statistics', reservation: 'default', rights };
}
