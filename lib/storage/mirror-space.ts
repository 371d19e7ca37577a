import { rm } from 'node:fs/promises';
import { sum } from '../basics/collections.js';
import { type Range, totalLength } from '../basics/ranges.js';
import type { DiskBudget, DiskTenant } from '../cache/budget/disk-budget.js';
import { MirrorCopy } from './mirror-copy.js';

/** Each takes some memory and an inode, however small it is. */
const MOST_COPIES = 50_000;
/**
 * Node cannot free part of a file, so a copy is dropped whole. One that has this share of the mirror stops growing, and the
 * file gets another: tasks that follow one another through a huge file would otherwise keep all of it pinned.
 */
const COPY_SHARE = 0.25;

export interface Claim {
  readonly key: string;
  readonly ranges: readonly Range[];
}

export interface Placement {
  readonly copy: MirrorCopy;
  readonly ranges: readonly Range[];
}

/**
 * Files that are made from others, and share the mirror's room. Their size is known only afterwards, so none waits for room
 * and none keeps a claim waiting: while they are pinned, the mirror may be over its capacity by as much.
 */
export interface MadeCopies {
  find(key: string): MirrorCopy | undefined;
  pin(copy: MirrorCopy): void;
  /** A pinned copy, whose file the caller is to write. It is removed on its release, unless it has been kept. */
  begin(key: string): MirrorCopy;
  /** It takes the place of any other with its key. */
  keep(copy: MirrorCopy, bytes: number): void;
  release(copy: MirrorCopy): void;
  forget(key: string): void;
}

/** Decides which copies there are. All the room that they may come to take is counted before anything is written. */
export class MirrorSpace implements DiskTenant, MadeCopies {
  usedBytes = 0;
  pinnedBytes = 0;
  private removed: Promise<void> = Promise.resolve();
  private readonly copies = new Map<string, MirrorCopy[]>();
  /** The least recently used first. */
  private readonly unpinned = new Set<MirrorCopy>();

  constructor(
    private readonly directory: string,
    private readonly capacityBytes: number,
    private readonly budget: DiskBudget,
    readonly name: string,
  ) {
    budget.join(this);
  }

  /** Settles when what has been dropped to make room is off the disk. */
  get cleared(): Promise<unknown> {
    return Promise.all([this.removed, this.budget.cleared]);
  }

  get oldestUse(): number | undefined {
    const [oldest] = this.unpinned;
    return oldest?.usedAt;
  }

  evictOldest(): Promise<void> {
    const [oldest] = this.unpinned;
    if (oldest) this.drop(oldest);
    return this.removed;
  }

  /** How many of the claim's bytes its best copy has no room set aside for. */
  missingBytes({ key, ranges }: Claim): number {
    const copies = this.copies.get(key) ?? [];
    return Math.min(totalLength(ranges), ...copies.map(({ reserved }) => totalLength(reserved.lacks(ranges))));
  }

  /** The room that the claims take in an empty mirror. */
  costAlone(claims: readonly Claim[]): number {
    return costOf(claims.map((claim) => this.placeAnew(claim)));
  }

  /**
   * Pins a copy for each claim, or for none if what is already pinned leaves no room in this share of the mirror. No two
   * claims have one key.
   */
  take(claims: readonly Claim[], share = 1): Placement[] | undefined {
    const fitting = (placements: Placement[]): Placement[] | undefined =>
      this.pinnedBytes + costOf(placements) <= this.capacityBytes * share ? placements : undefined;
    // A copy pins all that it holds, so there may be room only for new ones.
    const placements =
      fitting(claims.map((claim) => this.placeBest(claim))) ?? fitting(claims.map((claim) => this.placeAnew(claim)));
    if (!placements) return undefined;

    this.pinnedBytes += costOf(placements);
    for (const { copy, ranges } of placements) {
      const siblings = this.copies.get(copy.key) ?? [];
      if (!siblings.includes(copy)) this.copies.set(copy.key, [...siblings, copy]);
      this.pin(copy);
      this.usedBytes += copy.growth(ranges);
      copy.reserve(ranges);
    }
    this.makeRoom();
    return placements;
  }

  find(key: string): MirrorCopy | undefined {
    return this.copies.get(key)?.[0];
  }

  pin(copy: MirrorCopy): void {
    this.unpinned.delete(copy);
    copy.pins++;
  }

  begin(key: string): MirrorCopy {
    const copy = new MirrorCopy(this.directory, key, true);
    this.pin(copy);
    return copy;
  }

  keep(copy: MirrorCopy, bytes: number): void {
    this.forget(copy.key);
    this.copies.set(copy.key, [copy]);
    copy.reserve([[0, bytes]]);
    this.usedBytes += copy.diskBytes;
    this.makeRoom();
  }

  release(copy: MirrorCopy): void {
    if (--copy.pins > 0) return;
    if (!copy.isMade) this.pinnedBytes -= copy.diskBytes;
    copy.usedAt = Date.now();
    if (this.copies.get(copy.key)?.includes(copy)) this.unpinned.add(copy);
    else this.drop(copy);
    if (copy.isMade) this.makeRoom();
  }

  /** A copy that is pinned is given to no one else, and goes when it is released. */
  forget(key: string): void {
    for (const copy of this.copies.get(key) ?? []) if (copy.pins === 0) this.drop(copy);
    this.copies.delete(key);
  }

  private makeRoom(): void {
    for (const copy of this.unpinned) {
      if (this.usedBytes <= this.capacityBytes && this.unpinned.size <= MOST_COPIES) break;
      this.drop(copy);
    }
    this.budget.makeRoom();
  }

  private drop(copy: MirrorCopy): void {
    const siblings = (this.copies.get(copy.key) ?? []).filter((other) => other !== copy);
    if (siblings.length > 0) this.copies.set(copy.key, siblings);
    else this.copies.delete(copy.key);
    this.unpinned.delete(copy);
    this.usedBytes -= copy.diskBytes;
    this.removed = this.removed.then(() => rm(copy.path, { force: true })).catch(() => undefined);
  }

  private placeAnew(claim: Claim): Placement {
    return { copy: new MirrorCopy(this.directory, claim.key), ranges: claim.ranges };
  }

  private placeBest(claim: Claim): Placement {
    const anew = this.placeAnew(claim);
    const mostBytes = Math.max(this.capacityBytes * COPY_SHARE, 2 * costOf([anew]));
    const [best] = (this.copies.get(claim.key) ?? [])
      .map((copy) => ({ copy, ranges: claim.ranges, growth: copy.growth(claim.ranges) }))
      .filter(({ copy, growth }) => growth === 0 || copy.diskBytes + growth <= mostBytes)
      .sort((a, b) => a.growth - b.growth);
    return best ?? anew;
  }
}

/** How many more bytes would be pinned. */
function costOf(placements: readonly Placement[]): number {
  return sum(placements, ({ copy, ranges }) => copy.growth(ranges) + (copy.pins > 0 ? 0 : copy.diskBytes));
}
