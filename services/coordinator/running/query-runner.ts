import { setMaxListeners } from 'node:events';
import { Readable } from 'node:stream';
import type { Principal } from '../../../lib/access/principal.js';
import { sum } from '../../../lib/basics/collections.js';
import { within } from '../../../lib/basics/within.js';
import type { Part } from '../../../lib/protocol/task-spec.js';
import type { TableUsage } from '../../../lib/protocol/usage.js';
import { NunatakError } from '../../../lib/errors.js';
import type { JobStats } from '../../../lib/protocol/job.js';
import { runOfJob } from '../../../lib/protocol/messages.js';
import type { Settings } from '../../../lib/protocol/settings.js';
import { NO_FILES } from '../../../lib/sql/engine-pool.js';
import type { Parameters } from '../../../lib/sql/parameters.js';
import { columnsSql, type GivenColumn, storeResultSql } from '../../../lib/sql/stage-sql.js';
import type { Statement } from '../../../lib/sql/parsing/statement.js';
import { type Warmed, warmTable } from '../caching/warm-table.js';
import { emptyStats } from '../jobs/job-record.js';
import { leafParsers } from './leaf-parsers.js';
import type { Prepared, Preparer } from '../planning/preparer.js';
import { castColumns, estimateColumns, explainPlan } from '../planning/query-explain.js';
import { planQuery, type QueryPlan } from '../planning/query-plan.js';
import { type QueryScanContext, QueryScans, type TouchedFiles } from '../planning/query-scans.js';
import { type StoredResult, storedResult } from '../results/result-reader.js';
import { choosePool } from '../scheduling/routing.js';
import type { WriteOrder, Wrote } from '../writing/write-order.js';
import { RecoverableRun } from './recoverable-run.js';
import type { Round } from './round.js';
import type { Cluster } from './run.js';

export interface Request {
  readonly jobId: string;
  readonly principal: Principal;
  readonly sql: string;
  readonly parameters?: Parameters;
  readonly settings: Settings;
  readonly signal: AbortSignal;
  /** Updated as the statement runs. */
  readonly stats: JobStats;
  /** The runs that the job has had under this leader, whose ids are taken. */
  readonly runsBefore?: number;
  readonly onTaskStart: () => void;
  /** Told what a query reads, once it is bound. */
  readonly onUsage: (usage: readonly TableUsage[]) => void;
}

/** A result does not wait longer for its second copy. */
const COPY_MS = 1000;

export type Explain = (Statement & { kind: 'query' })['explain'];

interface Planned {
  readonly first: QueryPlan;
  /** Of the pool that it is to run in. */
  readonly slots: number;
  /** Has `work` run the first plan, and a new one whenever that fails. */
  readonly complete: <T>(work: (plan: QueryPlan, round: Round) => Promise<T>) => Promise<T>;
}

/** Does one job's work on the cluster. That may take several runs: for manifests, for a PIVOT's values, for EXPLAIN's lines. */
export class QueryRunner {
  private readonly runs: RecoverableRun[] = [];
  private other: QueryRunner | undefined;
  /** Ids are not used again, since a job may go on after a `release`. */
  runsBegun = 0;
  /** What the last query read, or had begun to. */
  touched: TouchedFiles = new Map();

  constructor(
    private readonly cluster: Cluster,
    private readonly preparer: Preparer,
    private readonly request: Request,
  ) {}

  get runIds(): string[] {
    return [...this.runs.map(({ id }) => id), ...(this.other?.runIds ?? [])];
  }

  /** `began` is when planning began. */
  run(prepared: Prepared, explain: Explain, began: number): Promise<StoredResult> {
    const { settings, stats, signal } = this.request;
    const { notes = [], account } = prepared;
    if (explain === 'casts') return this.preparer.casts(prepared, signal).then((it) => this.table(castColumns(it)));
    return this.withScans(prepared, async (scans) => {
      if (explain === 'estimate') {
        const columns = estimateColumns(await scans.estimate());
        stats.planningMs = Math.round(performance.now() - began);
        return await this.table(columns);
      }
      const planned = await this.plan(prepared, scans, began, explain === 'plan');
      if (explain === 'plan')
        return await this.lines('plan', [...notes, ...explainPlan(planned.first, scans, stats, false)]);
      const { plan, parts } = await planned.complete(async (latest, round) => {
        const started = performance.now();
        const made = await latest.execute(round).finally(() => (account.runningMs += performance.now() - started));
        return { plan: latest, parts: explain ? made : await round.deliver(made) };
      });
      if (explain) return await this.lines('plan', [...notes, ...explainPlan(plan, scans, stats, true)]);
      return storedResult(prepared.columns, parts, settings.time_zone);
    });
  }

  /** Has leaves write a query's rows to files in a table's folder. If it fails, it removes those that it knows of. */
  write(prepared: Prepared, order: WriteOrder, began: number): Promise<Wrote> {
    const { jobId: job, settings } = this.request;
    return this.withScans(prepared, async (scans) => {
      const { TableWrite } = await import('../writing/table-write.js');
      const { slots, complete } = await this.plan(prepared, scans, began);
      const write = new TableWrite(this.cluster, { order, prepared, job, settings, slots });
      return complete((plan, round) => write.execute(plan, round)).finally(() => write.cleanUp());
    });
  }

  /** Has the cache tier load what a query of one table would read. */
  warm(prepared: Prepared, began: number): Promise<Warmed> {
    const { settings, signal, stats } = this.request;
    const { nodes, cache } = this.cluster;
    return this.withScans(prepared, async (scans) => {
      await scans.peek();
      await scans.refuseOver(settings.max_bytes_scanned ?? Infinity);
      stats.pool = await this.route(scans);
      const { slots, leaves } = await nodes.capacity(stats.pool, signal);
      Object.assign(stats, { fallback: prepared.fallback ?? null, planningMs: Math.round(performance.now() - began) });
      const run = this.newRun(stats, stats.pool, slots / leaves).round;
      return warmTable(prepared, scans, { cache, run, slots, taskBytes: settings.target_task_bytes, stats });
    });
  }

  lines(name: string, values: readonly string[]): Promise<StoredResult> {
    return this.table([{ name, type: 'VARCHAR', values }]);
  }

  /** Values from the coordinator become a result like any other, so that they can be paged and downloaded. */
  async table(given: readonly GivenColumn[]): Promise<StoredResult> {
    const columns = await this.preparer.resultColumns(given, this.request.signal);
    const sql = storeResultSql(
      columnsSql(given),
      columns.map(({ type }) => type),
    );
    const spec = { sql, inputs: [], timeZone: 'UTC', access: NO_FILES, output: 'result' as const };
    const parts = await this.newRun().round.stage({ id: 1, isResult: true }, [{ spec, rowsIn: 0, bytesIn: 0 }]);
    return storedResult(columns, parts, 'UTC');
  }

  /** Stores the parts of an earlier result again, as this job's own. No leaf is needed, and none is woken. */
  async restore(stored: readonly { readonly rows: number; readonly bytes: Buffer }[]): Promise<Part[]> {
    const { nodes, shuffle } = this.cluster;
    const object = { node: nodes.pickShuffle(), run: this.newRun().id, name: 'kept' };
    const body = stored.map(({ bytes }) => bytes);
    const write = (node: string): Promise<void> =>
      shuffle.write(
        { ...object, node },
        sum(body, ({ length }) => length),
        Readable.from(body),
        this.request.signal,
      );
    const copy = nodes.pickCopy(object.node);
    if (stored.length > 0)
      await Promise.all([
        write(object.node),
        copy &&
          within(
            COPY_MS,
            write(copy).catch(() => undefined),
          ),
      ]);
    let end = 0;
    return stored.map(({ rows, bytes: { length } }) => ({
      object,
      partition: 0,
      offset: (end += length) - length,
      length,
      rows,
    }));
  }

  /** For work whose stats are not the job's, and whose data is freed without the job's. Nothing else may run meanwhile. */
  async aside(work: (queries: QueryRunner) => Promise<void>): Promise<void> {
    const { request } = this;
    const stats = { ...emptyStats(), reservation: request.stats.reservation };
    const runsBefore = (request.runsBefore ?? 0) + this.runsBegun;
    const own = (this.other = new QueryRunner(this.cluster, this.preparer, { ...request, stats, runsBefore }));
    await work(own).finally(() => {
      own.release();
      this.runsBegun += own.runsBegun;
    });
  }

  /** Stops its tasks and frees its data, but for the result, which stays for `keepMs`. */
  release(result?: StoredResult, keepMs = 0): void {
    for (const run of this.runs.splice(0))
      run.end(
        result?.parts.filter(({ object }) => object.run === run.id),
        keepMs,
      );
  }

  private async plan(prepared: Prepared, scans: QueryScans, began: number, isOnlyShown = false): Promise<Planned> {
    const { settings, signal, stats } = this.request;
    const { nodes, warmth } = this.cluster;
    await scans.peek();
    if (!isOnlyShown) await scans.refuseOver(settings.max_bytes_scanned ?? Infinity);
    const pool = (stats.pool = await this.route(scans));
    // A pool that has scaled to nothing is not woken for a plan.
    const isAsleep = isOnlyShown && !nodes.capacityNow(pool);
    const capacity = await nodes.capacity(isAsleep ? this.poolFor(0) : pool, signal);
    scans.fit(capacity.mirrorBytes);
    const planUnder = (pressure: number): Promise<QueryPlan> =>
      planQuery(prepared, scans, settings, capacity, () => this.preparer.typesOf(prepared, signal), pressure);
    const first = await planUnder(0);
    Object.assign(stats, { fallback: first.fallback ?? null, planningMs: Math.round(performance.now() - began) });
    const complete: Planned['complete'] = async (work) => {
      let rounds = 0;
      const outcome = await this.newRun(stats, pool, capacity.slots / capacity.leaves).complete(
        async (round, pressure) => work(rounds++ > 0 ? await planUnder(pressure) : first, round),
      );
      warmth.learn(stats.scans ?? []);
      return outcome;
    };
    return { first, slots: capacity.slots, complete };
  }

  private async withScans<T>(prepared: Prepared, work: (scans: QueryScans) => Promise<T>): Promise<T> {
    const listing = new AbortController();
    const scans = new QueryScans(prepared, this.scanContext(prepared, listing.signal), this.request.stats);
    try {
      return await work(scans);
    } finally {
      this.touched = scans.touched;
      listing.abort(new NunatakError('UNAVAILABLE', 'The query has ended'));
      void scans.close();
    }
  }

  private scanContext({ session }: Prepared, ended: AbortSignal): QueryScanContext {
    const { settings, stats } = this.request;
    const signal = AbortSignal.any([this.request.signal, ended]);
    // Each read of a manifest listens, and Node takes more than ten listeners for a leak.
    setMaxListeners(0, signal);
    return {
      signal,
      counts: stats,
      lazyFetch: settings.lazy_fetch,
      warmth: this.cluster.warmth,
      parsersOf: leafParsers(this.cluster, settings.metadata_planning, stats, () => {
        signal.throwIfAborted();
        return this.newRun().round;
      }),
      useEngine: this.preparer.lender(signal, session.timeZone),
    };
  }

  /** Files are listed ahead of time only where their upper bound is over a pool's threshold. */
  private async route(scans: QueryScans): Promise<string> {
    const { pools } = this.request.settings.pool === undefined ? this.cluster.scheduler.sharing : { pools: [] };
    for (const threshold of pools.flatMap((pool) => pool.routeAboveBytes ?? []).sort((a, b) => b - a))
      if (await scans.exceeds(threshold)) return this.poolFor(threshold + 1);
    return this.poolFor(0);
  }

  private poolFor(estimateBytes: number): string {
    const { scheduler, nodes } = this.cluster;
    return choosePool(this.request.settings.pool, estimateBytes, scheduler.sharing, nodes.poolNames);
  }

  /** By default it is for a chore, which scans nothing and is left out of the job's stats. */
  private newRun(stats: JobStats = emptyStats(), pool = this.poolFor(0), leafSlots = 1): RecoverableRun {
    const { jobId, settings, signal, onTaskStart, runsBefore = 0 } = this.request;
    signal.throwIfAborted();
    const options = {
      claimant: {
        job: jobId,
        reservation: this.request.stats.reservation,
        pool,
        isBatch: settings.priority === 'batch',
      },
      leafSlots,
      signal,
      stats,
      onTaskStart,
    };
    const id = runOfJob(jobId, this.cluster.epoch, runsBefore + this.runsBegun++);
    const run = new RecoverableRun(id, this.cluster, options);
    this.runs.push(run);
    return run;
  }
}
