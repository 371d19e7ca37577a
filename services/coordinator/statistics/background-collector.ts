import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { Principal } from '../../../lib/access/principal.js';
import { parseSettings } from '../../../lib/protocol/settings.js';
import type { TableName } from '../../../lib/sql/stand-in.js';
import { isWorthCollecting, recordsOf } from '../../../lib/statistics/apply.js';
import type { ColumnRecord } from '../../../lib/statistics/record.js';
import { CatalogSet } from '../../../lib/tables/catalogs/catalog-set.js';
import { emptyStats, newJobId } from '../jobs/job-record.js';
import type { Prepared } from '../planning/preparer.js';
import type { TouchedFiles } from '../planning/query-scans.js';
import { QueryRunner } from '../running/query-runner.js';
import type { Collaborators } from '../statement-runner.js';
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
  run(tools: CollectTools): Promise<void>;
}

const SAMPLE_ROWS = 500_000;
/** After a change, the first so many columns are counted, and any others once a query has used them. */
const MOST_COLUMNS = 64;
/** A smaller change is left for the next query to notice. */
const LEAST_CHANGED_ROWS = 1000;
const MOST_CHORES = 256;
/** Work begins once the cluster has been idle this long, or has been waited for that long. */
const [QUIET_MS, LONGEST_WAIT_MS] = [200, 2000];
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

  constructor(private readonly options: CollectorOptions) {}

  get runIds(): string[] {
    return this.queries?.runIds ?? [];
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Returns at once. Earlier versions of a table are not worth counting. */
  noticeQuery(prepared: Prepared, touched: TouchedFiles, pool: string): void {
    if (!this.options.isOn() || !prepared.relation || prepared.inspection.tables.some(({ at }) => at)) return;
    const [ids, seenAt] = [workedOn(prepared.relation.plan), Date.now()];
    for (const portion of touchedPortions(prepared, touched, (id) => ids.has(id))) {
      void this.lacking(portion, seenAt).then(({ table, positions, only }) => {
        const key = ['query', table.name, positions, only?.files.size];
        if (positions.length > 0) this.add(key, { pool, run: (tools) => this.collect(portion, seenAt, 'query', tools) });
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
    this.add(['change', name], { pool, run });
  }

  /** False if nothing is done in the background. */
  completeDictionaries(portion: Portion, pool: string): boolean {
    const run = async (tools: CollectTools): Promise<void> =>
      (await import('./collect.js')).completeDictionaries(portion, tools);
    if (this.options.isOn()) this.add(['dictionaries', portion.table.name, portion.positions], { pool, run });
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

  private async collect(wanted: Portion, seenAt: number, source: ColumnRecord['source'], tools: CollectTools): Promise<void> {
    // An earlier chore may have done some of it.
    const portion = await this.lacking(wanted, seenAt);
    if (portion.positions.length === 0) return;
    await (await import('./collect.js')).collect(portion, (rows) => Math.min(rows, SAMPLE_ROWS), source, tools);
  }

  private add(identity: readonly unknown[], chore: Chore): void {
    const key = JSON.stringify(identity);
    if (this.failed.has(key) || (this.chores.size >= MOST_CHORES && !this.chores.has(key))) return;
    this.chores.set(key, chore);
    if (!this.isWorking) void this.work().catch(() => undefined);
  }

  private async work(): Promise<void> {
    const { signal } = this.stopping;
    this.isWorking = true;
    try {
      for (
        let waitedMs = 0;
        waitedMs === 0 || (waitedMs < LONGEST_WAIT_MS && !this.options.isIdle());
        waitedMs += QUIET_MS
      )
        await sleep(QUIET_MS, undefined, { signal, ref: false });
      for (const [key, chore] of this.chores) {
        this.chores.delete(key);
        await this.perform(chore).catch((error: unknown) => {
          signal.throwIfAborted();
          this.failed.set(key, true);
          this.options.log.warn({ chore: key, err: error }, 'could not collect statistics');
        });
      }
    } finally {
      this.isWorking = false;
    }
  }

  private async perform(chore: Chore): Promise<void> {
    const { cluster, preparer, isOn } = this.options;
    // A pool that has scaled to nothing is not woken for this.
    if (!isOn() || !cluster.nodes.capacityNow(chore.pool)) return;
    const signal = AbortSignal.any([this.stopping.signal, AbortSignal.timeout(CHORE_MS)]);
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
