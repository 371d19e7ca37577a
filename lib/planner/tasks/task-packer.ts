import { clamp } from '../../basics/collections.js';
import type { Scan } from '../../sql/plan.js';
import type { Snapshot, Split } from '../../tables/table.js';
import { remoteBytesOf, type ScanFacts } from '../facts.js';
import type { Piece } from './pieces.js';
import type { Policy } from '../policy.js';
import type { Stage } from '../stage.js';
import { PATIENCE_MS } from '../streamed-scans.js';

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
  private lastTaskMs = -Infinity;

  constructor(
    private readonly scan: Scan,
    private readonly facts: Pick<ScanFacts, 'rows'> & { readonly table: Pick<Snapshot, 'columns'> },
    private readonly stage: Pick<Stage, 'tasks' | 'enoughRows'>,
    private readonly policy: Pick<Policy, 'slots' | 'forcedTaskBytes' | 'taskMirrorBytes'>,
  ) {}

  /** Gives the tasks that the splits fill, and one that is not full if leaves have had none for a while. */
  *add(splits: readonly Split[], nowMs: number): Generator<Piece<Split>[]> {
    const before = this.packedRows;
    for (const split of splits) yield* this.pack(split);
    const isOverdue = this.packedRows === before && nowMs - this.lastTaskMs > PATIENCE_MS;
    if (isOverdue && this.policy.forcedTaskBytes === undefined) yield* this.flush();
    if (this.packedRows > before) this.lastTaskMs = nowMs;
  }

  /** Gives the task that has been begun, if any. */
  *flush(): Generator<Piece<Split>[]> {
    const { pieces, load } = this;
    this.packedRows += load.rows;
    [this.pieces, this.load] = [[], { rows: 0, remoteBytes: 0, files: 0 }];
    if (pieces.length > 0) yield pieces;
  }

  private *pack(split: Split): Generator<Piece<Split>[]> {
    const { taskMirrorBytes } = this.policy;
    const bytesPerRow = remoteBytesOf(this.scan, this.facts.table, split) / split.rows;
    for (let from = 0; from < split.rows;) {
      // A split is cut only when it is too large for a task of its own. Short of that, a task's rows may run over.
      const rows = clamp(Math.floor(Math.min(this.taskRows, taskMirrorBytes / bytesPerRow)), 1, split.rows - from);
      if (this.load.remoteBytes + rows * bytesPerRow > taskMirrorBytes) yield* this.flush();
      this.load.files += Number(this.pieces.at(-1)?.unit.file !== split.file);
      this.load.rows += rows;
      this.load.remoteBytes += rows * bytesPerRow;
      this.pieces.push({ unit: split, from, to: (from += rows) });
      if (from < split.rows || this.load.rows >= this.taskRows || this.load.files >= MOST_FILES) yield* this.flush();
    }
  }

  private get taskRows(): number {
    const { enoughRows, tasks } = this.stage;
    const full = Math.max(1, Math.ceil(this.facts.rows / tasks));
    if (this.policy.forcedTaskBytes !== undefined) return full;
    if (enoughRows !== undefined) return Math.min(full, Math.max(1, enoughRows, LIMIT_GROWTH * this.packedRows));
    return Math.min(full, Math.max(FIRST_TASK_ROWS, Math.ceil(this.packedRows / this.policy.slots)));
  }
}
