import type { PoolStatus } from '../../../lib/protocol/cluster-status.js';
import { Grants } from '../../../lib/protocol/grants.js';
import { type HeldLease, holdLease, newNodeId } from '../../../lib/protocol/leases.js';
import type { ServiceContext } from '../../../lib/service/context.js';
import { readMetrics } from '../../../lib/service/read-metrics.js';
import type { StateStore } from '../../../lib/state/store.js';
import type { Services } from '../guessing-runner.js';
import { LedJobs, type LedJobsOptions } from '../jobs/led-jobs.js';
import type { Cluster } from '../running/run.js';
import { registerSchedulingMetrics } from '../scheduling/metrics.js';
import { Scheduler } from '../scheduling/scheduler.js';
import type { SharingConfig } from '../scheduling/sharing-config.js';
import { BackgroundCollector } from '../statistics/background-collector.js';
import { poolStatuses } from '../status/pool-status.js';
import { Election, type Term } from './election.js';

export interface LeadershipOptions extends Pick<LedJobsOptions, 'store' | 'tables' | 'resultMs' | 'onEnd'> {
  /** Where the lease is. Without it the coordinator has its bus to itself, and leads from the start. */
  readonly electIn?: StateStore;
  readonly sharing: SharingConfig;
  readonly cluster: Pick<Cluster, 'nodes' | 'shuffle' | 'cache' | 'passes' | 'stores' | 'passFor' | 'warmth'>;
  readonly services: Omit<Services, 'cluster' | 'collector'>;
  /** Whether statistics are to be collected in the background just now. */
  readonly collects: () => boolean;
}

/** Sets up what a coordinator needs to run jobs for each term in which it leads, and takes that down at the term's end. */
export class Leadership {
  jobs: LedJobs | undefined;
  private scheduler: Scheduler | undefined;
  private readonly id = newNodeId('coordinator');
  private readonly grants: Grants;
  private readonly lease: HeldLease;
  private readonly election: Election | undefined;
  private readonly endSoleTerm: (() => void) | undefined;

  constructor(
    private readonly context: ServiceContext,
    private readonly options: LeadershipOptions,
  ) {
    const { bus, log, metrics } = context;
    const { id } = this;
    const { electIn: store, cluster } = options;
    this.grants = new Grants(id, bus);
    this.lease = holdLease(bus, id, () => ({ role: 'coordinator', isLeader: this.isLeader }));
    if (store) {
      const leavesEpoch = (): number => cluster.nodes.highestEpoch;
      this.election = new Election({ id, bus, log, store, leavesEpoch, lead: (term) => this.lead(term) });
    } else this.endSoleTerm = this.lead({ leader: id, epoch: 1, holds: () => true, heardOf: () => undefined });

    registerSchedulingMetrics(metrics, cluster.nodes, () => this.scheduler);
    const { gauge } = readMetrics(metrics);
    gauge('nunatak_leader', 'Whether this coordinator leads', () => Number(this.isLeader));
    gauge('nunatak_queries_active', 'Queries that are queued or running', () => this.jobs?.active.size ?? 0);
  }

  get isLeader(): boolean {
    return this.jobs?.holds ?? false;
  }

  get pools(): PoolStatus[] {
    return poolStatuses(this.options.cluster.nodes, this.scheduler);
  }

  /** Running jobs go on under the next leader, or fail where there can be none. */
  resign(): Promise<void> {
    return this.election?.stop() ?? this.jobs?.failAll() ?? Promise.resolve();
  }

  /** After `resign`. */
  stop(): void {
    this.endSoleTerm?.();
    this.grants.stop();
    this.lease.release();
  }

  private lead(term: Term): () => void {
    const { context, options, grants } = this;
    const { bus, log } = context;
    const scheduler = new Scheduler(this.id, bus, options.cluster.nodes, term, options.sharing);
    const cluster = { ...options.cluster, bus, scheduler, grants, epoch: term.epoch };
    const collector = new BackgroundCollector({
      ...{ ...options.services, cluster, log, isOn: options.collects },
      isIdle: (): boolean => jobs.active.size === 0,
    });
    const jobs = new LedJobs({ ...options, bus, log, term, services: { ...options.services, cluster, collector } });
    [this.scheduler, this.jobs] = [scheduler, jobs];
    this.lease.renew();
    return () => {
      this.scheduler = this.jobs = undefined;
      collector.stop();
      jobs.stop();
      scheduler.stop();
      this.lease.renew();
    };
  }
}
