import type { Logger } from 'pino';
import { clamp } from '../../../lib/basics/collections.js';
import { within } from '../../../lib/basics/within.js';
import type { DiskBudget, DiskTenant } from '../../../lib/cache/budget/disk-budget.js';
import { hasErrorCode, messageOf } from '../../../lib/errors.js';
import { ContainerFiles } from './container-files.js';
import type { ContainerLog } from './container-log.js';
import type { FileIo } from './file-io.js';
import { saveIdentity } from './identity.js';
import type { Outcome } from './record-reads.js';
import { recover } from './recovery.js';
import { SECOND_CHANCE_SHARE } from './second-chance.js';
import { WriteQueue } from './write-queue.js';

/** What is left free on the disk: this share of the budget, up to so many bytes. */
const [KEPT_FREE_SHARE, MOST_KEPT_FREE_BYTES] = [0.1, 1024 ** 3];
/** How long anyone waits for a disk that does not answer. */
export const DISK_DEADLINE_MS = 30_000;

interface FlashOptions {
  readonly directory: string;
  readonly id: string;
  readonly disk: DiskBudget;
  readonly io: FileIo;
  readonly log: Logger;
  /** Told when the memory of the queue or of the index may have changed. */
  readonly onProgress: () => void;
}

/** Keeps the containers within the budget and the free space, and stops writing while the disk fails. */
export class Flash implements DiskTenant {
  readonly name = 'blocks';
  readonly pinnedBytes = 0;
  readonly faults = { corruptBlocks: 0, droppedWrites: 0, writeErrors: 0, readErrors: 0 };
  readonly files: ContainerFiles;
  readonly queue: WriteQueue;
  /** Why nothing is written just now. */
  failure?: { readonly cause: unknown };
  private checking?: Promise<void>;

  constructor(
    private readonly containers: ContainerLog,
    private readonly options: FlashOptions,
  ) {
    this.files = new ContainerFiles(options.directory, options.io);
    this.queue = new WriteQueue(this.files, containers, {
      onFailure: (error, droppedWrites) => this.fail(error, droppedWrites),
      onUnreadable: (outcome) => this.countUnreadable(outcome),
      onProgress: options.onProgress,
    });
  }

  /** With room to copy the blocks that get a second chance, which is done before their container is removed. */
  get usedBytes(): number {
    const { usedBytes, containerBytes } = this.containers;
    return usedBytes + Math.ceil(Math.min(usedBytes, containerBytes) * SECOND_CHANCE_SHARE);
  }

  get oldestUse(): number | undefined {
    return this.containers.oldestUse;
  }

  evictOldest(secondChance = true): Promise<void> {
    if (this.oldestUse === undefined) return Promise.resolve();
    const { container, moves } = this.containers.dropOldest(Date.now(), secondChance && !this.failure);
    this.queue.drop(container, moves);
    return within(DISK_DEADLINE_MS, this.queue.flush());
  }

  async recover(isIdentitySaved: boolean): Promise<void> {
    const { toRemove, toPrune, lostBlocks } = await recover(this.options.directory, this.files, this.containers);
    this.faults.corruptBlocks += lostBlocks;
    for (const container of toRemove) this.queue.drop(container, []);
    for (const container of toPrune) this.queue.prune(container);
    await this.queue.flush();
    if (!isIdentitySaved) await this.saveIdentity().catch((error) => this.fail(error, 0));
  }

  /** Says whether the containers may then grow by so much. */
  makeRoom(bytes: number): boolean {
    const { containers, options } = this;
    const needed = Math.ceil(bytes * (1 + SECOND_CHANCE_SHARE));
    // Evicting would be in vain.
    if (needed > containers.capacityBytes || options.disk.pinnedBytes + needed > options.disk.bytes) return false;
    while (containers.isIndexFull || this.usedBytes + needed > containers.capacityBytes) void this.evictOldest();
    return options.disk.makeRoom(needed);
  }

  countUnreadable({ error }: Outcome): void {
    this.faults[error === undefined ? 'corruptBlocks' : 'readErrors']++;
  }

  /** Fits the capacity to the free space, and tries a failed disk again. It never rejects. */
  check(): Promise<void> {
    return (this.checking ??= this.checkNow().finally(() => (this.checking = undefined)));
  }

  /** Settles when nothing more will be written. */
  async settle(): Promise<void> {
    await this.checking;
    await this.queue.flush();
    await this.queue.retryChores();
  }

  private async checkNow(): Promise<void> {
    const { directory, disk, io, log } = this.options;
    if (this.failure && (await this.isWritable())) {
      this.failure = undefined;
      log.info({ directory }, 'The cache can write to its disk again');
    }
    // A disk that cannot say is taken to have room until a write fails.
    const freeBytes = await io.freeBytes(directory).catch(() => Infinity);
    const keptFree = Math.min(disk.bytes * KEPT_FREE_SHARE, MOST_KEPT_FREE_BYTES);
    const most = this.failure ? this.containers.capacityBytes : disk.bytes;
    this.resize(clamp(Math.floor(this.files.bytes + freeBytes - keptFree), 0, most));
  }

  private async isWritable(): Promise<boolean> {
    if (!(await this.queue.retryChores())) return false;
    return this.saveIdentity().then(
      () => true,
      () => false,
    );
  }

  private saveIdentity(): Promise<void> {
    return saveIdentity(this.options.directory, this.options.io, this.options.id);
  }

  /** No block gets a second chance, since copying it would take room that is not there. */
  private resize(capacityBytes: number): void {
    const isGrowing = capacityBytes >= this.containers.capacityBytes;
    this.containers.capacityBytes = capacityBytes;
    while (this.usedBytes > capacityBytes) void this.evictOldest(false);
    // Larger containers need more room for copying.
    if (isGrowing) this.options.disk.makeRoom();
  }

  private fail(cause: unknown, droppedWrites: number): void {
    const { directory, log } = this.options;
    this.faults.writeErrors++;
    this.faults.droppedWrites += droppedWrites;
    if (this.failure) return;
    this.failure = { cause };
    log.warn({ directory, error: messageOf(cause) }, 'The cache cannot write to its disk, and will try again');
    if (hasErrorCode(cause, 'ENOSPC', 'EDQUOT')) this.resize(Math.min(this.files.bytes, this.containers.capacityBytes));
  }
}
