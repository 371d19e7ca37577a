import { setImmediate } from 'node:timers/promises';
import { present } from '../../../lib/basics/collections.js';
import type { BlockKey } from '../../../lib/cache/blocks.js';
import type { ContainerFiles } from './container-files.js';
import type { ContainerLog, Move, Place } from './container-log.js';
import { ContainerWrites, type NewRecord } from './container-writes.js';
import type { Block } from './format.js';
import { type Outcome, readRecords, type Wanted } from './record-reads.js';

const [MOST_BATCH_BYTES, MOST_BATCH_RECORDS] = [4 * 1024 * 1024, 512];
/** What the heap spends on a queued block besides its bytes. */
const QUEUED_OVERHEAD_BYTES = 512;

/** A record that the log has and the files do not yet: a new block, or one that is to be copied `from` its old place. */
interface Append extends NewRecord {
  readonly kind: 'append';
  readonly from?: Place;
  /** Settles when the room for it is free. */
  readonly cleared?: Promise<unknown>;
  state: 'queued' | 'written' | 'failed';
}

interface Chore {
  readonly kind: 'remove' | 'prune';
  readonly container: number;
}

interface QueueListener {
  /** The blocks that were queued have left the log by then. */
  onFailure(error: unknown, droppedWrites: number): void;
  /** A block that was to be copied could not be read. It has left the log. */
  onUnreadable(outcome: Outcome): void;
  onProgress(): void;
}

/** Makes the files follow the log, one step at a time and in the log's order. */
export class WriteQueue {
  /** The memory of the blocks that wait. */
  bytes = 0;
  /** Settles when the next step ends. */
  progress: Promise<void>;
  private announce = (): void => undefined;
  private readonly steps: (Append | Chore)[] = [];
  private readonly bySlot = new Map<number, Append>();
  private readonly toPrune = new Set<number>();
  private readonly failedChores = new Map<string, Chore>();
  private readonly flushes: { readonly after: number; readonly resolve: () => void }[] = [];
  private finishedSteps = 0;
  private readonly writes: ContainerWrites;

  constructor(
    private readonly files: ContainerFiles,
    private readonly log: ContainerLog,
    private readonly listener: QueueListener,
  ) {
    this.writes = new ContainerWrites(files, log);
    this.progress = new Promise((resolve) => (this.announce = resolve));
  }

  pendingAt({ slot, container, position }: Place): Append | undefined {
    const append = this.bySlot.get(slot);
    return append?.place.container === container && append.place.position === position ? append : undefined;
  }

  write(record: NewRecord, cleared: Promise<unknown>): void {
    this.append({ ...record, kind: 'append', cleared, state: 'queued' });
  }

  /** Copies the blocks that stay, and then removes the files. */
  drop(container: number, moves: readonly Move[]): void {
    for (const { key, category, from, to } of moves) {
      const block = this.pendingAt(from)?.block;
      this.append({ kind: 'append', key, category, place: to, from, block, state: 'queued' });
    }
    this.push({ kind: 'remove', container });
  }

  prune(container: number): void {
    if (this.toPrune.has(container)) return;
    this.toPrune.add(container);
    this.push({ kind: 'prune', container });
  }

  /** Says whether none is then left undone. */
  async retryChores(): Promise<boolean> {
    if (this.failedChores.size === 0) return true;
    for (const chore of this.failedChores.values()) this.push(chore);
    await this.flush();
    return this.failedChores.size === 0;
  }

  /** Settles when all that is queued now has been done, or has failed. */
  flush(): Promise<void> {
    if (this.steps.length === 0) return Promise.resolve();
    return new Promise((resolve) => this.flushes.push({ after: this.finishedSteps + this.steps.length, resolve }));
  }

  private append(append: Append): void {
    if (append.block) this.bytes += queuedBytesOf(append.key);
    this.bySlot.set(append.place.slot, append);
    this.push(append);
  }

  private push(step: Append | Chore): void {
    if (this.steps.push(step) === 1) void this.run();
  }

  private async run(): Promise<void> {
    // What is admitted in one turn of the event loop is written together.
    await setImmediate();
    for (let [step] = this.steps; step; [step] = this.steps) {
      const batch = step.kind === 'append' ? this.batchFrom(step) : [];
      await (step.kind === 'append' ? this.writeBatch(batch) : this.doChore(step)).catch((error) => this.fail(error));
      this.listener.onProgress();
      this.finishedSteps += this.steps.splice(0, batch.length || 1).length;
      while ((this.flushes[0]?.after ?? Infinity) <= this.finishedSteps) this.flushes.shift()?.resolve();
      this.announce();
      this.progress = new Promise((resolve) => (this.announce = resolve));
    }
  }

  /** A batch never reaches past a removal, which its blocks' `cleared` may be waiting for. */
  private batchFrom(first: Append): Append[] {
    const batch: Append[] = [];
    let bytes = 0;
    for (const step of this.steps) {
      if (step.kind !== 'append' || step.place.container !== first.place.container) break;
      batch.push(step);
      bytes += step.key.length;
      if (bytes >= MOST_BATCH_BYTES || batch.length === MOST_BATCH_RECORDS) break;
    }
    return batch;
  }

  private async writeBatch(batch: readonly Append[]): Promise<void> {
    // A failure seals the container, so no batch has failed in part.
    if (present(batch[0], 'a record').state === 'failed') return;
    for (const cleared of new Set(batch.map(({ cleared }) => cleared))) await cleared;
    const copied = await this.readMoved(batch);
    await this.writes.append(batch.map((append) => (append.block ? append : { ...append, block: copied.get(append) })));
    for (const append of batch) this.settle(append, 'written');
  }

  private async readMoved(batch: readonly Append[]): Promise<Map<Append, Block>> {
    const copied = new Map<Append, Block>();
    const wanted = batch.flatMap((append): (Wanted & { append: Append })[] =>
      append.from && !append.block ? [{ key: append.key, place: append.from, append }] : [],
    );
    await readRecords(this.files, wanted, ({ append }, outcome) => {
      if (outcome.block) copied.set(append, outcome.block);
      else if (this.discard(append)) this.listener.onUnreadable(outcome);
    });
    return copied;
  }

  private async doChore(chore: Chore): Promise<void> {
    const name = `${chore.kind} ${chore.container}`;
    if (chore.kind === 'prune') this.toPrune.delete(chore.container);
    try {
      await this.writes[chore.kind](chore.container);
      this.failedChores.delete(name);
    } catch (error) {
      this.failedChores.set(name, chore);
      throw error;
    }
  }

  /** Gives up every block that waits: each was to follow the one before it. */
  private fail(error: unknown): void {
    const queued = this.steps.filter((step): step is Append => step.kind === 'append' && step.state === 'queued');
    for (const append of queued) {
      this.discard(append);
      this.settle(append, 'failed');
    }
    // Some of their entries may have been written.
    if (queued[0]) this.prune(queued[0].place.container);
    this.log.seal();
    this.listener.onFailure(error, queued.filter(({ from }) => !from).length);
  }

  private discard({ key, place }: Append): boolean {
    const isCurrent = this.log.isAt(key, place);
    if (isCurrent) this.log.remove(place.slot);
    return isCurrent;
  }

  private settle(append: Append, state: 'written' | 'failed'): void {
    append.state = state;
    if (append.block) this.bytes -= queuedBytesOf(append.key);
    if (this.bySlot.get(append.place.slot) === append) this.bySlot.delete(append.place.slot);
  }
}

export function queuedBytesOf({ length }: BlockKey): number {
  return length + QUEUED_OVERHEAD_BYTES;
}
