import pLimit, { type LimitFunction } from 'p-limit';
import { abortable } from '../basics/abortable.js';
import { allOrNone } from '../basics/all-or-none.js';
import { present } from '../basics/collections.js';
import { type Range, RangeSet } from '../basics/ranges.js';
import { formatSize } from '../basics/sizes.js';
import { batchesOf } from '../cache/batches.js';
import { blocksOf } from '../cache/blocks.js';
import { DiskBudget } from '../cache/budget/disk-budget.js';
import { hasErrorCode, NunatakError } from '../errors.js';
import { isRemote } from './locations.js';
import { CopyFault, type Transfer } from './mirror-copy.js';
import { type Claim, type MadeCopies, MirrorSpace, type Placement } from './mirror-space.js';
import type { FileRef } from './object-store.js';
import { keyOfFile, type Supply } from './supply.js';

/** What a task needs of one remote file. */
export interface MirrorNeed {
  readonly supply: Supply;
  readonly file: FileRef;
  /** One for each structure, such as a column chunk, even where two touch. */
  readonly ranges: readonly Range[];
  /** Written after the file's last byte. It is the same whenever it is given for one file. */
  readonly suffix?: Uint8Array;
}

/**
 * Batches in memory at once. One task has only some of them, and has one more that is its own, so that tasks whose store has
 * stalled do not stop the others.
 */
const [TRANSFERS, TRANSFERS_OF_ONE_TASK] = [24, 12];
/** Fetching for a task that has not begun stops at this share of the mirror, so that it keeps no running task waiting. */
const AHEAD_SHARE = 0.5;

/** Keeps the parts of remote files that were read, in a bounded folder. It drops the least recently used first. */
export class Mirror {
  private readonly space: MirrorSpace;
  private readonly transfers = pLimit(TRANSFERS);
  /** In the order in which they came. Each tries to take its room, and says whether it could. */
  private readonly waiting = new Set<() => boolean>();

  /** It takes up to `capacityBytes` of the budget, from whatever has gone unused for longest. */
  constructor(
    readonly directory: string,
    readonly capacityBytes: number,
    budget = new DiskBudget(capacityBytes),
    name = 'mirror',
  ) {
    this.space = new MirrorSpace(directory, capacityBytes, budget, name);
  }

  get made(): MadeCopies {
    return this.space;
  }

  get usage(): { usedBytes: number; pinnedBytes: number; waiting: number } {
    return { usedBytes: this.space.usedBytes, pinnedBytes: this.space.pinnedBytes, waiting: this.waiting.size };
  }

  /**
   * Exactly these bytes, from the mirror if it has them. A local file is read where it is. It never waits for room: without
   * any, the bytes are just not kept. Fails with `BAD_DATA` when the file turns out not to be of the size stated.
   */
  async read(supply: Supply, file: FileRef, offset: number, length: number, signal: AbortSignal): Promise<Buffer> {
    const range = [offset, offset + length] as const;
    checkWithin(file, range);
    const need = { supply, file, ranges: [range] };
    const [placement] = (isRemote(file.location) && length > 0 && this.space.take([claimOf(need)])) || [];
    if (!placement) return fetchRange(supply, file, range, signal);
    try {
      // With more than one batch, the memory is no more than the caller has asked for.
      await this.fill(
        need,
        placement,
        async (blocks, save, stop) => save(await supply.fetch(file, blocks, stop)),
        signal,
      );
      return await placement.copy.read(range);
    } catch (error) {
      if (!(error instanceof CopyFault)) throw error;
      this.forget(supply, file);
      return await fetchRange(supply, file, range, signal);
    } finally {
      this.release([placement]);
    }
  }

  /**
   * Makes the ranges local, and keeps them so while `work` runs, which is given a path for each need. No two needs are of
   * one file. Room is taken for all of them at once and in turn, so tasks wait for each other but cannot deadlock.
   */
  async hold<T>(needs: readonly MirrorNeed[], signal: AbortSignal, work: (paths: string[]) => Promise<T>): Promise<T> {
    if (needs.length === 0) return work([]);
    const placements = await this.admit(needs, signal);
    try {
      await this.fillAll(needs, placements, signal);
      return await work(placements.map(({ copy }) => copy.path));
    } finally {
      this.release(placements);
    }
  }

  /** Fetches what a task will soon `hold`, if there is room to spare. */
  async fetchAhead(needs: readonly MirrorNeed[], signal: AbortSignal): Promise<void> {
    const placements = this.waiting.size === 0 && this.space.take(needs.map(claimOf), AHEAD_SHARE);
    if (placements) await this.fillAll(needs, placements, signal).finally(() => this.release(placements));
  }

  /** How much of this is neither here nor on its way. */
  missingBytes(need: Omit<MirrorNeed, 'suffix'>): number {
    return this.space.missingBytes(claimOf(need));
  }

  /** For a file whose bytes turned out to be corrupt, so that it is fetched again once it has been mended. */
  forget(supply: Supply, file: FileRef): void {
    this.space.forget(keyOfFile(supply, file));
  }

  private async admit(needs: readonly MirrorNeed[], signal: AbortSignal): Promise<Placement[]> {
    signal.throwIfAborted();
    const claims = needs.map(claimOf);
    const cost = this.space.costAlone(claims);
    if (cost > this.capacityBytes) {
      const files = `${needs[0]?.file.location}${needs.length > 1 ? ` and ${needs.length - 1} more` : ''}`;
      throw new NunatakError(
        'LIMIT_EXCEEDED',
        `One task needs ${formatSize(cost)} of ${files} at once, and a leaf's mirror holds ${formatSize(this.capacityBytes)}. Raise --mirror-size, or read fewer columns.`,
      );
    }
    let placements: Placement[] | undefined;
    let attempt!: () => boolean;
    const admitted = new Promise<Placement[]>((resolve) => {
      attempt = () => {
        placements = this.space.take(claims);
        if (placements) resolve(placements);
        return placements !== undefined;
      };
    });
    this.waiting.add(attempt);
    this.admitWaiting();
    return abortable(admitted, signal).catch((error: unknown) => {
      this.waiting.delete(attempt);
      this.release(placements ?? []);
      throw error;
    });
  }

  private admitWaiting(): void {
    for (const attempt of this.waiting) {
      if (!attempt()) return;
      this.waiting.delete(attempt);
    }
  }

  private release(placements: readonly Placement[]): void {
    for (const { copy } of placements) this.space.release(copy);
    this.admitWaiting();
  }

  private async fillAll(needs: readonly MirrorNeed[], placements: Placement[], signal: AbortSignal): Promise<void> {
    const turns = pLimit(TRANSFERS_OF_ONE_TASK);
    const files = pLimit(TRANSFERS_OF_ONE_TASK);
    const lanes = [pLimit(1), this.transfers];
    await allOrNone([...needs.entries()], signal, ([index, need], stopAll) => {
      const { supply, file } = need;
      const transfer: Transfer = (blocks, save, stop) => {
        const fetch = async (): Promise<void> => save(await supply.fetch(file, blocks, stop));
        return turns(() => abortable(inFirstFree(lanes, fetch), stop));
      };
      return files(() => this.fill(need, present(placements[index], 'a copy'), transfer, stopAll)).catch(
        (error: unknown) => {
          if (!(error instanceof CopyFault)) throw error;
          this.forget(supply, file);
          throw cannotKeep(file, error);
        },
      );
    });
  }

  private async fill(need: MirrorNeed, { copy }: Placement, transfer: Transfer, signal: AbortSignal): Promise<void> {
    await this.space.cleared;
    signal.throwIfAborted();
    await copy.fill(blocksOf(need.ranges), transfer, signal);
    if (need.suffix) await copy.put(need.file.size, need.suffix);
  }
}

/** Fails with `BAD_DATA` for a range that the file is too short for. */
export function checkWithin(file: FileRef, [start, end]: Range): void {
  if (start >= 0 && end >= start && end <= file.size) return;
  throw new NunatakError(
    'BAD_DATA',
    `${file.location} is ${file.size} bytes long, and has no bytes ${start} to ${end}`,
  );
}

/** The bytes of one structure, which no mirror keeps. */
export async function fetchRange(supply: Supply, file: FileRef, range: Range, signal: AbortSignal): Promise<Buffer> {
  const batches = await allOrNone(batchesOf(blocksOf([range])), signal, (batch, stop) =>
    supply.fetch(file, batch, stop),
  );
  return Buffer.concat(batches.flat());
}

/** Queues `work` in every lane, and runs it in the first that reaches it. */
function inFirstFree(lanes: readonly LimitFunction[], work: () => Promise<void>): Promise<void> {
  return new Promise((resolve, reject) => {
    let isTaken = false;
    const take = async (): Promise<void> => {
      if (isTaken) return;
      isTaken = true;
      await work().then(resolve, reject);
    };
    for (const lane of lanes) void lane(take);
  });
}

function claimOf({ supply, file, ranges, suffix }: MirrorNeed): Claim {
  const all = new RangeSet([...ranges, [file.size, file.size + (suffix?.length ?? 0)]]);
  return { key: keyOfFile(supply, file), ranges: all.ranges };
}

export function cannotKeep({ location }: FileRef, { cause, message }: CopyFault): NunatakError {
  return hasErrorCode(cause, 'ENOSPC', 'EDQUOT')
    ? new NunatakError(
        'LIMIT_EXCEEDED',
        "A leaf's disk is full. Lower --mirror-size, or give it more room with --scratch-dir.",
        { cause },
      )
    : new NunatakError('UNAVAILABLE', `A leaf cannot keep its copy of ${location}: ${message}`);
}
