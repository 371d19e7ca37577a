import { mkdir } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { objectsOf, type Passes } from '../../lib/access/passes.js';
import type { Principal } from '../../lib/access/principal.js';
import { clamp } from '../../lib/basics/collections.js';
import { memoize } from '../../lib/basics/memoize.js';
import { MemoryBudget } from '../../lib/cache/budget/memory-budget.js';
import type { CacheTier } from '../../lib/cache/cache-tier.js';
import { MetadataSupplies } from '../../lib/cache/metadata-supplies.js';
import type { ClusterStatus } from '../../lib/protocol/cluster-status.js';
import type { ShuffleClient } from '../../lib/protocol/shuffle-client.js';
import type { ServiceContext } from '../../lib/service/context.js';
import { EnginePool } from '../../lib/sql/engine-pool.js';
import type { StateStore } from '../../lib/state/store.js';
import { Mirror } from '../../lib/storage/mirror.js';
import { Recall } from '../../lib/storage/recall.js';
import type { Stores } from '../../lib/storage/stores.js';
import { CatalogSet } from '../../lib/tables/catalogs/catalog-set.js';
import type { Catalog, CatalogConfig } from '../../lib/tables/catalogs/catalog.js';
import { Lake } from '../../lib/tables/catalogs/lake.js';
import { DEFAULT_SCHEMA } from '../../lib/tables/catalogs/names.js';
import { checkLocations } from '../../lib/tables/check-locations.js';
import { FileTables } from '../../lib/tables/files/file-table.js';
import { optionsByTable } from '../../lib/tables/files/table-options.js';
import type { FormatOptions } from '../../lib/tables/format-options.js';
import type { Authenticator } from './access/authenticator.js';
import { jobReporter } from './jobs/job-metrics.js';
import { JobStore } from './jobs/job-store.js';
import { Jobs } from './jobs/jobs.js';
import { tableDigests } from './jobs/table-digests.js';
import { Leadership } from './leadership/leadership.js';
import type { Uploads } from './loading/uploads.js';
import { Nodes } from './scheduling/nodes.js';
import type { BackgroundSorter } from './optimizing/background-sorter.js';
import { Preparer } from './planning/preparer.js';
import { Warmth } from './planning/warmth.js';
import { ResultReader } from './results/result-reader.js';
import { ScheduleRunner } from './schedules/schedule-runner.js';
import { Schedules } from './schedules/schedules.js';
import { DEFAULT_SHARING, type SharingConfig } from './scheduling/sharing-config.js';
import { ResultCache } from './shortcuts/result-cache.js';
import { StatisticsSweeper } from './statistics/statistics-sweeper.js';
import { TableStatistics } from './statistics/table-statistics.js';
import { LakeWatch } from './status/lake-watch.js';

export interface CoordinatorOptions {
  readonly catalog: CatalogConfig;
  readonly stores: Stores;
  readonly pathMap: FormatOptions['pathMap'];
  /** Memory that is set apart for parsed manifests, which otherwise share the process's budget. */
  readonly metadataCacheBytes?: number;
  readonly state: StateStore;
  /** Where schedules, statistics and notes of views are kept, when `state` does not outlive the process. */
  readonly lastingState?: StateStore;
  /** The largest result that is kept for a query that comes again. */
  readonly cachedResultBytes?: number;
  /** False leaves statistics to ANALYZE. */
  readonly collectsStatistics?: boolean;
  readonly shuffle: ShuffleClient;
  /** How long a result can be read. */
  readonly resultMs: number;
  /** Whether it shares its bus with other coordinators, which then elect a leader. An embedded one runs its own jobs. */
  readonly elects?: boolean;
  /** Whether an operator starts its nodes and reports what is wrong, so that it need not refuse to start or to be ready. */
  readonly isManaged?: boolean;
  readonly sharing?: SharingConfig;
  readonly cache?: CacheTier;
  /** Signs what lets a task at the objects of its run and at its files' blocks, where shuffle and cache nodes ask for that. */
  readonly passes?: Passes;
  /** Gives up a start that is waiting for a store. */
  readonly signal?: AbortSignal;
}

export interface Coordinator {
  readonly bus: ServiceContext['bus'];
  readonly jobs: Jobs;
  /** What takes the files that are to be loaded. */
  uploads(): Promise<Uploads>;
  readonly results: ResultReader;
  /** The catalogs as a user sees them now, without `system`. */
  readonly catalogsFor: (principal: Principal, signal: AbortSignal) => CatalogSet;
  isReady(): boolean;
  status(): ClusterStatus;
  /** Resolves when the queries that it is running now have ended. */
  finishQueries(): Promise<unknown>;
  /** Until this is called, schedules are stored and listed, and neither they nor other background work is run. */
  runSchedules(authenticator: Pick<Authenticator, 'recheck'>): ScheduleRunner;
  /** What sorts tables in the background, from `runSchedules` on. */
  sorter(): Promise<BackgroundSorter>;
  readonly sweeper: StatisticsSweeper;
  stop(): Promise<void>;
}

/** Disk for remote manifests as they were fetched. */
const MIRRORED_MANIFEST_BYTES = 2 * 1024 ** 3;

/** Plans queries, sends their tasks to leaves, and serves their results. */
export async function startCoordinator(context: ServiceContext, options: CoordinatorOptions): Promise<Coordinator> {
  const { bus, log, memory, disk } = context;
  const { stores, shuffle, lastingState = options.state } = options;
  const storage = stores.for();
  // Each pool has a folder of its own, so that the engines that bind users' SQL cannot see other users' results.
  const pools: EnginePool[] = [];
  const openPool = async (name: string): Promise<[EnginePool, string]> => {
    const scratch = join(context.scratch, name);
    await mkdir(scratch);
    const pool = new EnginePool({
      size: clamp(availableParallelism(), 4, 16),
      scratch,
      fixed: { memory_limit: '1GiB' },
    });
    pools.push(pool);
    return [pool, scratch];
  };
  const [[schemas], [planning, standIns], [reading, spool]] = [
    await openPool('schemas'),
    await openPool('planning'),
    await openPool('results'),
  ];
  const mirror = new Mirror(
    join(context.scratch, 'manifests'),
    Math.min(MIRRORED_MANIFEST_BYTES, disk.bytes),
    disk,
    'manifests',
  );
  const supplies = new MetadataSupplies(options.cache, options.passes);
  const formatOptions = memoize(async (): Promise<FormatOptions> => {
    const { metadataCacheBytes: apart, pathMap } = options;
    const manifestMemory = apart === undefined ? undefined : new MemoryBudget(apart);
    return { stores, mirror, supplies, memory, manifestMemory, pathMap, lake: await files.lakeFolder() };
  });
  // Code is loaded when it is first needed, since `nunatak query` starts a coordinator for each run.
  const iceberg = memoize(async () => {
    const { IcebergTables } = await import('../../lib/tables/iceberg/iceberg-tables.js');
    return new IcebergTables(await formatOptions());
  });
  const paimon = memoize(async () => {
    const { PaimonTables } = await import('../../lib/tables/paimon/paimon-tables.js');
    return new PaimonTables(await formatOptions());
  });
  const files = new FileTables({
    store: storage,
    engines: schemas,
    supplies,
    memory,
    lake: options.catalog.lake,
    tableOptions: optionsByTable(options.catalog.tableOptions),
  });
  const catalogs: Catalog[] = [new Lake(options.catalog, storage, { files, iceberg, paimon })];
  if (options.catalog.catalogs?.length) {
    const { remoteCatalogs } = await import('../../lib/tables/catalogs/remote-catalogs.js');
    const formats = { files, iceberg: await iceberg(), paimon, store: storage, pathMap: options.pathMap };
    catalogs.push(...remoteCatalogs(options.catalog.catalogs, formats, lastingState));
  }
  const { state, elects = false, isManaged = false, sharing = DEFAULT_SHARING, cache, passes } = options;
  const lakeWatch = new LakeWatch(async (signal) => {
    await checkLocations(options.catalog, storage, signal);
    await Promise.all(catalogs.map((catalog) => catalog.read(signal).schemas(DEFAULT_SCHEMA)));
  });
  if (isManaged) await lakeWatch.begin(options.signal);
  else await checkLocations(options.catalog, storage, options.signal);

  const nodes = new Nodes(context, isManaged);
  const results = new ResultReader(shuffle, reading, spool, { bus, shuffles: () => nodes.shuffleAddresses });
  const shared = {
    store: new JobStore(state, bus, elects),
    tables: tableDigests(options.catalog, options.pathMap),
    sharing,
  };
  const jobs: Jobs = new Jobs({
    ...shared,
    bus,
    log,
    results,
    led: () => leadership.jobs,
    resign: () => leadership.resign(),
  });
  const schedules = new Schedules(lastingState, shared.tables);
  const statistics = new TableStatistics(lastingState);
  let scheduleRunner: ScheduleRunner | undefined;
  const isLeader = (): boolean => jobs.isOpen && leadership.isLeader;
  const sorter = memoize(async () => {
    const { BackgroundSorter } = await import('./optimizing/background-sorter.js');
    return new BackgroundSorter({ catalogs, jobs, log, isLeader });
  });
  const sweeper = new StatisticsSweeper({ statistics, catalogs, log, isLeader });
  const report = jobReporter(context);
  nodes.start();
  const leadership = new Leadership(context, {
    ...shared,
    electIn: elects ? state : undefined,
    resultMs: options.resultMs,
    collects: () => options.collectsStatistics !== false && scheduleRunner !== undefined && isLeader(),
    cluster: {
      nodes,
      shuffle,
      cache,
      passes,
      stores,
      warmth: new Warmth(),
      passFor: (run) => passes?.issue(objectsOf(run)),
    },
    services: {
      catalogs,
      files,
      preparer: new Preparer(planning, standIns, (table) => statistics.inform(table)),
      statistics,
      resultCache: new ResultCache(memory, shuffle, options.cachedResultBytes),
      results,
      jobs,
      schedules,
      recall: new Recall(memory),
    },
    onEnd(job) {
      jobs.notify(job.id);
      report(job);
    },
  });
  await bus.flush();
  const catalogsFor: Coordinator['catalogsFor'] = (principal, signal) =>
    new CatalogSet(catalogs, principal, {}, signal);

  return {
    bus,
    jobs,
    uploads: memoize(async () => {
      const { Uploads } = await import('./loading/uploads.js');
      return new Uploads({ ...context, jobs, catalogsFor, shuffle, pickShuffle: () => nodes.pickShuffle() });
    }),
    results,
    catalogsFor,
    isReady: () => jobs.isOpen && bus.isConnected && (isManaged || nodes.canRunTasks),
    status: () => ({ isLeader: leadership.isLeader, pools: leadership.pools, lakeError: lakeWatch.latestError() }),
    finishQueries: () => Promise.allSettled([...(leadership.jobs?.active.values() ?? [])].map(({ done }) => done)),
    runSchedules(authenticator) {
      scheduleRunner ??= new ScheduleRunner({
        schedules,
        log,
        isLeader,
        principalOf: (owner) => authenticator.recheck(owner),
        startJob: (id, principal, request) => jobs.start(id, principal, request),
        findJob: (id) => jobs.peek(id),
      });
      scheduleRunner.start();
      sweeper.start();
      void sorter().then((it) => it.start());
      return scheduleRunner;
    },
    sorter,
    sweeper,
    async stop() {
      if (scheduleRunner) void sorter().then((it) => it.stop());
      scheduleRunner?.stop();
      sweeper.stop();
      await jobs.stop();
      leadership.stop();
      nodes.stop();
      for (const pool of pools) pool.close();
    },
  };
}
