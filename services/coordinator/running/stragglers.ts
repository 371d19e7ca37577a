/** When a task is slow enough to be worth a second copy. */
import { median } from '../../../lib/basics/collections.js';

export interface Effort {
  readonly elapsedMs: number;
  readonly bytesIn: number;
}

export const STRAGGLER_CHECK_MS = 250;

/** Below this, a busy machine or a cold cache explains any difference. */
const LEAST_STRAGGLER_MS = 1000;
const SLOWER_THAN_USUAL = 3;
const REMEMBERED_TASKS = 31;

/** How long a stage's tasks have been taking. */
export class Pace {
  private readonly recent: Effort[] = [];
  private usual: Effort | undefined;

  record(effort: Effort): void {
    if (this.recent.push(effort) > REMEMBERED_TASKS) this.recent.shift();
    this.usual = undefined;
  }

  /** A task with more input than usual is allowed that much longer, since its copy would be as slow. */
  isStraggler({ elapsedMs, bytesIn }: Effort, { tasks, tasksDone }: { tasks: number; tasksDone: number }): boolean {
    if (elapsedMs < LEAST_STRAGGLER_MS || this.recent.length === 0 || tasksDone < tasks / 2) return false;
    this.usual ??= {
      elapsedMs: median(this.recent.map((each) => each.elapsedMs)),
      bytesIn: median(this.recent.map((each) => each.bytesIn)),
    };
    const size = Math.max(1, bytesIn / Math.max(1, this.usual.bytesIn));
    return elapsedMs > SLOWER_THAN_USUAL * size * this.usual.elapsedMs;
  }
}
