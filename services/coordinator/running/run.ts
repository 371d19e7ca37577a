import type { Passes } from '../../../lib/access/passes.js';
import type { CacheTier } from '../../../lib/cache/cache-tier.js';
import type { StagePurpose } from '../../../lib/planner/explaining/stage-purpose.js';
import type { Stage } from '../../../lib/planner/stage.js';
import type { Bus } from '../../../lib/protocol/bus.js';
import type { Grants } from '../../../lib/protocol/grants.js';
import type { ShuffleClient } from '../../../lib/protocol/shuffle-client.js';
import type { Grant, Part, TaskSpec } from '../../../lib/protocol/task-spec.js';
import type { Stores } from '../../../lib/storage/stores.js';
import type { Vendor } from '../../../lib/storage/vendor.js';
import type { Warmth } from '../planning/warmth.js';
import type { Nodes } from '../scheduling/nodes.js';
import type { Scheduler } from '../scheduling/scheduler.js';

/** What a leader runs queries on. */
export interface Cluster {
  readonly bus: Bus;
  readonly nodes: Nodes;
  readonly scheduler: Scheduler;
  readonly shuffle: ShuffleClient;
  readonly grants: Grants;
  readonly epoch: number;
  readonly warmth: Warmth;
  readonly cache?: CacheTier;
  readonly passes?: Passes;
  /** Without them, the files of a write that fails are left to VACUUM. */
  readonly stores?: Stores;
  /** What lets a task at the objects of its run, where shuffle nodes ask for that. */
  passFor(run: string): string | undefined;
}

/** What one task reads of a remote table that the tasks of its stage share out. */
export interface Slice {
  /** Of its first file. */
  readonly location: string;
  readonly firstRow: number;
  /** In all of its files. */
  readonly rows: number;
}

export interface Task {
  readonly spec: TaskSpec;
  readonly rowsIn: number;
  readonly bytesIn: number;
  /** Absent when no input is shared out. A spec does not tell that, nor the rows that a range of keys comes to. */
  readonly slices?: readonly Slice[];
  /** Smaller tasks whose outputs, in turn, do for this one's. It has none when it cannot be divided. */
  split?(): readonly Task[] | undefined;
}

export interface StageOrder extends Pick<Stage, 'id' | 'isResult' | 'enoughRows'> {
  /** For the job's stats. */
  readonly purpose?: StagePurpose;
  /** Whether each task gives the same rows whenever it runs, in whatever order. */
  readonly isRepeatable?: boolean;
  /** Aborts when the plan no longer needs the stage. Its tasks stop, and `stage` rejects with the reason. */
  readonly needless?: AbortSignal;
  /** Told of the parts of each attempt that is seen to succeed, whether or not they are used. */
  readonly onOutput?: (parts: readonly Part[]) => void;
}

/**
 * Runs the stages of one plan. A part that it gives stays good for later tasks, even if its bytes have to be made again.
 * When that cannot be done, every call fails, and the query is planned anew with another `Run`.
 */
export interface Run {
  /** Runs a stage until it is sealed, and returns its parts in the order of its tasks. `slots` are those of the whole pool. */
  stage(stage: StageOrder, tasks: readonly Task[] | AsyncIterable<Task>, slots?: number): Promise<Part[]>;
  /** The bytes of a part that `stage` gave. */
  read(part: Part): Promise<Buffer>;
  /** Lets the tasks get the vendor's credentials, until the query ends. */
  grantFor(vendor: Vendor | undefined): Grant | undefined;
}
