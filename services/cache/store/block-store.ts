import type { Logger } from 'pino';
import { abortable } from '../../../lib/basics/abortable.js';
import { clamp } from '../../../lib/basics/collections.js';
import { within } from '../../../lib/basics/within.js';
import type { BlockKey } from '../../../lib/cache/blocks.js';
import type { DiskBudget } from '../../../lib/cache/budget/disk-budget.js';
import type { MemoryBudget } from '../../../lib/cache/budget/memory-budget.js';
import { hasErrorCode, messageOf, NunatakError } from '../../../lib/errors.js';
import { ContainerLog, mostBytesOf } from './container-log.js';
import { type FileIo, realFileIo } from './file-io.js';
import { DISK_DEADLINE_MS, Flash } from './flash.js';
import { type Block, isStorable } from './format.js';
import { ensureDirectory, readIdentity } from './identity.js';
import { detached, MemoryTier } from './memory-tier.js';
import { type Outcome, readRecords, type Wanted } from './record-reads.js';
import { type Refusal, refusalError } from './refusals.js';
import { queuedBytesOf } from './write-queue.js';

const MIB = 1024 * 1024;
/** The shares of the memory budget that the index and the write queue may take, and their bounds. */
const [INDEX_SHARE, LEAST_INDEX_BYTES, MOST_INDEX_BYTES] = [1 / 3, MIB, 2048 * MIB];
const [QUEUE_SHARE, LEAST_QUEUE_BYTES, MOST_QUEUE_BYTES] = [1 / 4, 32 * MIB, 128 * MIB];
const CHECK_EVERY_MS = 5000;

export interface BlockStoreOptions {
  readonly directory: string;
  readonly memory: MemoryBudget;
  readonly disk: DiskBudget;
  readonly log: Logger;
  /** The most: a container is also no more than a sixteenth of the capacity. */
  readonly containerBytes?: number;
  /** The most that may wait to be written. */
  readonly queueBytes?: number;
  readonly io?: Partial<FileIo>;
}

interface StoredBlock extends Block {
  readonly source: 'memory' | 'flash';
}

/** What is in memory is on flash too. */
interface CategoryUsage {
  readonly memoryBytes: number;
  readonly flashBytes: number;
  readonly blocks: number;
}

export type StoreCounts = Readonly<ContainerLog['counts'] & Flash['faults']>;

/**
 * One node's blocks: on flash, and the most recently used in memory too. Bytes that are given or returned are shared, and
 * must not be changed. Writes are not synced: a power cut may lose the latest, which their checksums then show.
 */
export class BlockStore {
  private readonly containers: ContainerLog;
  private readonly flash: Flash;
  private readonly memory: MemoryTier;
  private readonly queueBytes: number;
  private leave?: () => void;
  private timer?: NodeJS.Timeout;
  private closed?: Promise<void>;

  private constructor(
    /** Random, and kept in the directory. */
    readonly id: string,
    private readonly options: BlockStoreOptions,
  ) {
    const { directory, memory, disk, log, containerBytes, queueBytes, io } = options;
    this.queueBytes = queueBytes ?? clamp(memory.bytes * QUEUE_SHARE, LEAST_QUEUE_BYTES, MOST_QUEUE_BYTES);
    this.memory = new MemoryTier(memory);
    this.containers = new ContainerLog({
      capacityBytes: disk.bytes,
      containerBytes,
      mostIndexBytes: clamp(memory.bytes * INDEX_SHARE, LEAST_INDEX_BYTES, MOST_INDEX_BYTES),
      onLeave: (slot) => this.memory.delete(slot),
    });
    const onProgress = (): void => this.holdMemory();
    this.flash = new Flash(this.containers, { directory, id, disk, log, io: { ...realFileIo, ...io }, onProgress });
  }

  /** Fails only if the directory cannot be made or listed. The caller sees to it that no other store has it open. */
  static async open(options: BlockStoreOptions): Promise<BlockStore> {
    const { directory, disk } = options;
    const unusable = (cause: unknown): never => {
      throw new NunatakError('UNAVAILABLE', `Cannot keep a cache in ${directory}: ${messageOf(cause)}`, { cause });
    };
    await ensureDirectory(directory).catch(unusable);
    const { id, isSaved } = await readIdentity(directory);
    const store = new BlockStore(id, options);
    await store.flash.recover(isSaved).catch(unusable);
    store.leave = disk.join(store.flash);
    await store.checkDisk();
    store.holdMemory();
    store.timer = setInterval(() => void store.flash.check(), CHECK_EVERY_MS).unref();
    return store;
  }

  /** The budget, or less while the disk is short. The budget's other tenants may be using some of it. */
  get capacityBytes(): number {
    return this.containers.capacityBytes;
  }

  get usedBytes(): number {
    return this.flash.usedBytes;
  }

  /** A snapshot of the counts since the store was opened. */
  get counts(): StoreCounts {
    return { ...this.containers.counts, ...this.flash.faults };
  }

  usage(): Map<string, CategoryUsage> {
    const usage = [...this.containers.usage()];
    return new Map(usage.map(([name, onFlash]) => [name, { ...onFlash, memoryBytes: this.memory.bytesOf(name) }]));
  }

  /** It counts as no use. */
  locate(key: BlockKey): 'memory' | 'flash' | undefined {
    const place = this.containers.placeOf(key);
    if (!place) return undefined;
    return this.memory.has(place.slot) || this.flash.queue.pendingAt(place)?.block ? 'memory' : 'flash';
  }

  /** A use without a read. */
  touch(key: BlockKey): void {
    this.containers.use(key, Date.now());
  }

  /** Rejects only when `signal` aborts. The deadline is the caller's, who so can tell when the disk is really done. */
  async read(keys: readonly BlockKey[], signal: AbortSignal): Promise<(StoredBlock | undefined)[]> {
    signal.throwIfAborted();
    const now = Date.now();
    const wanted: (Wanted & { readonly index: number })[] = [];
    const blocks = keys.map((key, index): StoredBlock | undefined => {
      const place = this.containers.use(key, now);
      if (!place) return undefined;
      const pending = this.flash.queue.pendingAt(place);
      const block = this.memory.use(place.slot) ?? pending?.block;
      if (!block) wanted.push({ key, place: pending?.from ?? place, index });
      return block && { bytes: block.bytes, checksum: block.checksum, source: 'memory' };
    });
    if (wanted.length === 0) return blocks;
    const reading = readRecords(this.flash.files, wanted, (record, outcome) => {
      const { block } = outcome;
      if (block) blocks[record.index] = { bytes: block.bytes, checksum: block.checksum, source: 'flash' };
      this.learn(record, outcome);
    });
    await abortable(reading, signal);
    return blocks;
  }

  /** The block is readable at once, and written behind. Says whether the store has it. */
  admit(key: BlockKey, category: string, bytes: Buffer, checksum: number): boolean {
    if (this.containers.placeOf(key)) return true;
    const isTaken = this.hasQueueRoom(key) && !this.take(key, category, { bytes, checksum });
    if (!isTaken) this.flash.faults.droppedWrites++;
    return isTaken;
  }

  /** Waits for room in the queue, and for the write. */
  async admitDurably(
    key: BlockKey,
    category: string,
    bytes: Buffer,
    checksum: number,
    signal: AbortSignal,
  ): Promise<void> {
    signal.throwIfAborted();
    while (!this.containers.placeOf(key) && !this.hasQueueRoom(key)) await this.progress(key, signal);
    const refusal = this.containers.use(key, Date.now()) ? undefined : this.take(key, category, { bytes, checksum });
    if (refusal) throw this.errorOf(refusal, key);
    const place = this.containers.placeOf(key);
    const pending = place && this.flash.queue.pendingAt(place);
    while (pending?.state === 'queued') await this.progress(key, signal);
    if (pending?.state === 'failed') throw this.errorOf('failed', key);
  }

  /** It lasts across a restart, once the writes that are queued now are done. */
  forget(object: string): void {
    for (const container of this.containers.forget(object)) this.flash.queue.prune(container);
  }

  /** Settles when all that is queued now has been written or has failed, or after a deadline. */
  flush(): Promise<void> {
    return within(DISK_DEADLINE_MS, this.flash.queue.flush());
  }

  /** Fits the capacity to the free space, and tries a failed disk again. That is also done every few seconds. */
  async checkDisk(): Promise<void> {
    if (!this.closed) await within(DISK_DEADLINE_MS, this.flash.check());
    await this.flush();
  }

  /** Writes what is queued, and leaves both budgets. From then on every read is a miss. */
  close(): Promise<void> {
    return (this.closed ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    clearInterval(this.timer);
    this.leave?.();
    await within(DISK_DEADLINE_MS, this.flash.settle());
    await within(DISK_DEADLINE_MS, this.flash.files.close());
    this.containers.clear();
    this.options.memory.hold('block index', 0);
    this.options.memory.hold('block writes', 0);
  }

  /** Returns why not. The key must not be in the log. */
  private take(key: BlockKey, category: string, given: Block): Refusal | undefined {
    if (this.closed) return 'closed';
    if (!isStorable(key, category, given)) return 'malformed';
    if (this.flash.failure) return 'failed';
    if (!this.flash.makeRoom(mostBytesOf(key, category))) return 'full';
    const block = { bytes: detached(given.bytes), checksum: given.checksum };
    const place = this.containers.append(key, category, Date.now());
    this.flash.queue.write({ key, category, place, block }, this.options.disk.cleared);
    this.holdMemory();
    this.memory.keep(place.slot, category, block);
    return undefined;
  }

  private hasQueueRoom(key: BlockKey): boolean {
    const { bytes } = this.flash.queue;
    return bytes === 0 || bytes + queuedBytesOf(key) <= this.queueBytes;
  }

  /** What was read says nothing of a block that was moved or has left meanwhile. */
  private learn({ key, place }: Wanted, outcome: Outcome): void {
    if (this.closed || !this.containers.isAt(key, place)) return;
    if (outcome.block) return this.memory.keep(place.slot, this.containers.categoryOf(place), outcome.block);
    this.flash.countUnreadable(outcome);
    // The process is short of something, and the block is not at fault.
    if (hasErrorCode(outcome.error, 'EMFILE', 'ENFILE', 'ENOMEM')) return;
    this.containers.remove(place.slot);
    this.flash.queue.prune(place.container);
  }

  private holdMemory(): void {
    if (this.closed) return;
    this.options.memory.hold('block index', this.containers.memoryBytes);
    this.options.memory.hold('block writes', this.flash.queue.bytes);
  }

  private async progress(key: BlockKey, signal: AbortSignal): Promise<void> {
    const progress = this.flash.queue.progress.then(() => true);
    if (!(await within(DISK_DEADLINE_MS, abortable(progress, signal)))) throw this.errorOf('stalled', key);
  }

  private errorOf(refusal: Refusal, key: BlockKey): NunatakError {
    const { directory, disk } = this.options;
    const { capacityBytes } = this.containers;
    const cause = this.flash.failure?.cause;
    return refusalError(refusal, { directory, key, cause, capacityBytes, pinnedBytes: disk.pinnedBytes });
  }
}
