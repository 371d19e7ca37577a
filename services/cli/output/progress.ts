import type { WriteStream } from 'node:tty';
import { sum } from '../../../lib/basics/collections.js';
import { formatCount, formatSize } from '../../../lib/basics/sizes.js';
import type { JobSummary } from '../../../lib/protocol/job.js';

const BAR_WIDTH = 20;

/** Later stages are planned as earlier ones end, so the bar shows the stages that are known so far. */
function progressLine({ state, stats }: JobSummary, elapsedMs: number): string {
  const seconds = `${(elapsedMs / 1000).toFixed(1)} s`;
  const tasks = sum(stats.stages, (stage) => stage.tasks);
  if (state === 'queued') return `${tasks > 0 ? 'Waiting for a slot' : 'Planning'}, ${seconds}`;
  const done = sum(stats.stages, (stage) => stage.tasksDone);
  const bar = '#'.repeat(Math.floor((BAR_WIDTH * done) / Math.max(1, tasks))).padEnd(BAR_WIDTH, '.');
  const scanned = stats.bytesScanned > 0 ? `, ${formatSize(stats.bytesScanned)} scanned` : '';
  return `[${bar}] stage ${stats.stages.length}, ${done} of ${formatCount(tasks, 'task')}${scanned}, ${seconds}`;
}

/** Keeps one line of a terminal up to date. Anywhere else it writes nothing. */
export class Progress {
  private readonly began = performance.now();
  private isShown = false;

  constructor(private readonly stream: WriteStream) {}

  get update(): ((job: JobSummary) => void) | undefined {
    if (!this.stream.isTTY) return undefined;
    return (job) => {
      this.isShown = true;
      this.stream.write(
        `\r${progressLine(job, performance.now() - this.began).slice(0, (this.stream.columns || 80) - 1)}\x1b[K`,
      );
    };
  }

  clear(): void {
    if (this.isShown) this.stream.write('\r\x1b[K');
  }
}
