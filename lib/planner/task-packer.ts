import { clamp } from '../collections.js';
import type { Scan } from '../sql/plan.js';
import type { Split } from '../tables/table.js';
import type { Piece } from './assign.js';
import { remoteBytesOf, type ScanFacts } from './facts.js';
import type { Policy } from './policy.js';
import type { Stage } from './stage.js';

const MOST_FILES = 1024;
const FIRST_TASK_ROWS = 200_000;
/** How many times the rows that have not satisfied a LIMIT the next task reads. */
const LIMIT_GROWTH = 7;

/**
 * Packs the splits of a streamed scan into tasks as they come, in their order. The first tasks are small, so that leaves start
 * early, a LIMIT reads little, and a scan that turns out far below its upper bound is still shared out.
 */
export class TaskPacker {
  private pieces: Piece<Split>[] = [];
  private load = { rows: 0, remoteBytes: 0, files: 0 };
  private packedRows = 0;

  constructor(
    private readonly scan: Scan,
    private readonly facts: Pick<ScanFacts, 'rows'>,
    private readonly stage: Pick<Stage, 'tasks' | 'enoughRows'>,
    private readonly policy: Pick<Policy, 'slots' | 'forcedTaskBytes' | 'taskMirrorBytes'>,
  ) {}

  /** Gives the tasks that the split fills. */
  *add(split: Split): Generator<Piece<Split>[]> {
    const bytesPerRow = remoteBytesOf(this.scan, split) / Math.max(1, split.rows);
    const isNewFile = (): boolean => this.pieces.at(-1)?.unit.file !== split.file;
    for (let from = 0; from < split.rows;) {
      const rest = split.rows - from;
      const fitting = (rows: number, remoteBytes: number): number =>
        Math.floor(Math.min(this.taskRows - rows, (this.policy.taskMirrorBytes - remoteBytes) / bytesPerRow));
      const room = fitting(this.load.rows, this.load.remoteBytes);
      // A split is cut only when it is too large for any task. Until then, the task's rows may run over.
      const fitsMirror = this.load.remoteBytes + rest * bytesPerRow <= this.policy.taskMirrorBytes;
      const isWhole = fitsMirror && rest <= fitting(0, 0);
      if (!isWhole && this.pieces.length > 0 && (room < 1 || !fitsMirror)) {
        yield* this.flush();
        continue;
      }
      const rows = isWhole ? rest : clamp(room, 1, rest);
      this.load.files += Number(isNewFile());
      this.load.rows += rows;
      this.load.remoteBytes += rows * bytesPerRow;
      this.pieces.push({ unit: split, from, to: (from += rows) });
      if (this.load.rows >= this.taskRows || this.load.files >= MOST_FILES) yield* this.flush();
    }
  }

  /** Gives the task that has been begun, if any. */
  *flush(): Generator<Piece<Split>[]> {
    const { pieces, load } = this;
    this.packedRows += load.rows;
    [this.pieces, this.load] = [[], { rows: 0, remoteBytes: 0, files: 0 }];
    if (pieces.length > 0) yield pieces;
  }

  private get taskRows(): number {
    const { enoughRows, tasks } = this.stage;
    const full = Math.max(1, Math.ceil(this.facts.rows / tasks));
    if (this.policy.forcedTaskBytes !== undefined) return full;
    if (enoughRows !== undefined) return Math.min(full, Math.max(1, enoughRows, LIMIT_GROWTH * this.packedRows));
    return Math.min(full, Math.max(FIRST_TASK_ROWS, Math.ceil(this.packedRows / this.policy.slots)));
  }
}
