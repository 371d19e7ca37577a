import { unique } from '../../../lib/basics/collections.js';
import { NunatakError } from '../../../lib/errors.js';
import type { JobStats, StageStats } from '../../../lib/protocol/job.js';
import { RUNS } from '../../../lib/protocol/messages.js';
import type { Grant, Part } from '../../../lib/protocol/task-spec.js';
import type { Vendor } from '../../../lib/storage/vendor.js';
import type { Claimant } from '../scheduling/task-queue.js';
import { Attempts, type Work } from './attempts.js';
import { Lineage } from './lineage.js';
import { PlanFailure, Round, type Shared } from './round.js';
import type { Cluster } from './run.js';
import { StageProgress } from './stage-progress.js';

export interface RunOptions {
  readonly claimant: Claimant;
  /** Of the pool's average leaf. */
  readonly leafSlots: number;
  readonly signal: AbortSignal;
  /** Updated as tasks end. */
  readonly stats: JobStats;
  /** Called whenever a task gets its slots. */
  readonly onTaskStart: () => void;
}

/** How often a query is planned anew for each reason. */
const MOST_REPLANS = { dataLost: 8, outOfMemory: 2 };

const QUERY_ENDED = new NunatakError('CONFLICT', 'The query has ended');

/** The tasks of one query, and what they leave in the shuffle service. */
export class RecoverableRun {
  private readonly shared: Shared;
  private readonly grants = new Map<Vendor, Grant>();
  private readonly earlierStages = new Map<number, StageStats>();
  private latest: Round | undefined;
  private hasEnded = false;

  constructor(
    readonly id: string,
    cluster: Cluster,
    private readonly options: RunOptions,
  ) {
    const { claimant, leafSlots, stats, onTaskStart } = options;
    this.shared = {
      cluster,
      leafSlots,
      lineage: new Lineage<Work>(),
      attempts: new Attempts(id, cluster, claimant, onTaskStart),
      tooLarge: new Set(),
      progressOf: (stage) => new StageProgress(stage, stats, this.earlierStages.get(stage.id)),
      grantFor: (vendor) => this.grantFor(vendor),
    };
    cluster.nodes.on('shuffleLost', this.onShuffleLost);
  }

  /** For tasks that are all repeatable and need no plan. */
  get round(): Round {
    return (this.latest ??= new Round(this.shared, this.options.signal));
  }

  /**
   * Has `work` plan and run the query, and again when its plan fails. Tasks that are the same as before are not run again.
   * `pressure` counts the plans that ran out of memory.
   */
  async complete<T>(work: (round: Round, pressure: number) => Promise<T>): Promise<T> {
    for (const replans = { dataLost: 0, outOfMemory: 0 }; ;) {
      const { round } = this;
      try {
        return await work(round, replans.outOfMemory);
      } catch (error) {
        round.end(error);
        if (!(error instanceof PlanFailure) || this.hasEnded || replans[error.why]++ === MOST_REPLANS[error.why])
          throw error;
      }
      this.latest = undefined;
      this.shared.lineage.offerForReuse();
      for (const stage of this.options.stats.stages.splice(0)) this.earlierStages.set(stage.id, stage);
    }
  }

  /** Stops the tasks that still run, and frees everything but the parts in `keep`. */
  end(keep: readonly Part[] = [], keepMs = 0): void {
    const { cluster, attempts } = this.shared;
    this.hasEnded = true;
    this.round.end(QUERY_ENDED);
    attempts.close();
    cluster.nodes.off('shuffleLost', this.onShuffleLost);
    for (const grant of this.grants.values()) cluster.grants.revoke(grant);
    const names = unique(keep.map(({ object }) => object.name));
    cluster.bus.publish(RUNS, { kind: 'ended', run: this.id, keep: names, keepMs });
  }

  private grantFor(vendor: Vendor | undefined): Grant | undefined {
    if (!vendor || this.hasEnded) return undefined;
    const grant = this.grants.get(vendor) ?? this.shared.cluster.grants.issue(vendor);
    this.grants.set(vendor, grant);
    return grant;
  }

  private readonly onShuffleLost = (node: string): void => {
    this.shared.lineage.lose(node);
    this.shared.attempts.recall(node);
    this.shared.attempts.abandon(node);
  };
}
