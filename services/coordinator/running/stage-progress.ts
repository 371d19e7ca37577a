import { median, sum } from '../../../lib/basics/collections.js';
import type { JobStats, RetryCause, StageStats } from '../../../lib/protocol/job.js';
import type { Part } from '../../../lib/protocol/task-spec.js';
import type { Ending } from '../scheduling/task-queue.js';
import type { StageOrder, Task } from './run.js';
import { ScanBytes } from './scan-bytes.js';
import { Pace } from './stragglers.js';

/** A job's record has to fit in a message. */
const MOST_TABLES = 16;

/** Keeps one stage's figures in its job's stats. */
export class StageProgress {
  readonly pace = new Pace();
  readonly stats: StageStats;
  private readonly began = performance.now();
  private readonly taskRows: number[] = [];
  private readonly scanBytes: ScanBytes;

  /** `earlier` is the same stage of a plan that was given up. What it cost still counts. */
  constructor(
    readonly order: StageOrder,
    private readonly job: JobStats,
    earlier?: StageStats,
  ) {
    const { inputs = [], steps = [], tables = [] } = order.purpose ?? {};
    this.stats = {
      id: order.id,
      inputs: [...inputs],
      steps: [...steps],
      tables: tables.slice(0, MOST_TABLES),
      startedAt: new Date().toISOString(),
      endedAt: null,
      tasks: 0,
      tasksDone: 0,
      attempts: earlier?.attempts ?? 0,
      rowsIn: 0,
      rowsOut: 0,
      bytesIn: 0,
      bytesOut: 0,
      maxTaskRowsIn: 0,
      medianTaskRowsIn: 0,
      retries: { ...earlier?.retries },
      slotMs: earlier?.slotMs ?? 0,
      elapsedMs: 0,
    };
    job.stages.push(this.stats);
    this.scanBytes = new ScanBytes(order.id, job.scans);
  }

  /** Returns the task's number. */
  add({ spec, rowsIn, bytesIn }: Task): number {
    this.scanBytes.expect(spec);
    this.stats.tasks++;
    this.stats.rowsIn += rowsIn;
    this.stats.bytesIn += bytesIn;
    this.stats.maxTaskRowsIn = Math.max(this.stats.maxTaskRowsIn, rowsIn);
    return this.taskRows.push(rowsIn) - 1;
  }

  retry(cause: RetryCause): void {
    this.stats.retries[cause] = (this.stats.retries[cause] ?? 0) + 1;
  }

  attemptEnded(ending: Ending, bytesIn: number): void {
    const { elapsedMs, slots, bytesFromOrigin, bytesScanned, scans, extents, error } = ending;
    this.stats.slotMs += Math.round(elapsedMs * slots);
    this.job.bytesFromOrigin += bytesFromOrigin;
    this.scanBytes.add(scans);
    if (error) return;
    this.pace.record({ elapsedMs, bytesIn });
    this.job.bytesScanned += bytesScanned;
    if (!this.order.isResult) this.job.bytesShuffled += sum(extents, ({ length }) => length);
  }

  taskDone(parts: readonly Part[]): void {
    this.stats.tasksDone++;
    this.stats.rowsOut += sum(parts, ({ rows }) => rows);
    this.stats.bytesOut += sum(parts, ({ length }) => length);
    this.stats.elapsedMs = Math.round(performance.now() - this.began);
  }

  seal(): void {
    this.stats.medianTaskRowsIn = median(this.taskRows);
    this.stats.endedAt = new Date().toISOString();
  }
}
