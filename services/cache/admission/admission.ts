import { present } from '../../../lib/basics/collections.js';
import { type BlockKey, type Policy, segmentOf } from '../../../lib/cache/blocks.js';
import { Categories, CATEGORIES_BYTES, type Traffic } from './categories.js';
import { GhostIndex } from './ghost-index.js';
import { hashOfText, mix } from './hashes.js';
import type { Blend } from './knapsack.js';
import { cheapestPlan, secondMissRetention } from './optimiser.js';
import { PRICES, type Prices } from './prices.js';

export const OPTIMISE_EVERY_MS = 3 * 60_000;
const HALF_LIFE_MS = 2 * 3_600_000;
const GHOST_BYTES = 8 * 1024 * 1024;
/** A FIFO keeps blocks less well than the model does, and a loop that just overfills it gets no hits at all. */
const PLANNED_SHARE = 0.8;
/** Below this the cache has free room. A full log stays above it when it drops a container, which is a sixteenth at most. */
const FULL_SHARE = 0.9;
/** The most of the capacity that a new category may fill before it is judged. */
const TRIAL_SHARE = 1 / 8;

export interface AdmissionOptions {
  /** Given to every category, in place of the optimiser's choice. */
  readonly fixed?: Policy;
  readonly prices?: Prices;
  /** 16 for each block to be remembered, which should be several times as many as the cache holds. */
  readonly ghostBytes?: number;
}

interface Room {
  readonly capacityBytes: number;
  readonly usedBytes: number;
}

/** Decides which blocks are worth a place on flash. Times are milliseconds on any one clock, which may be set back. */
export class Admission {
  /** The most that it ever holds. It does not change. */
  readonly memoryBytes: number;
  private readonly fixed?: Policy;
  /** Absent under a fixed policy that does not depend on the past. */
  private readonly ghosts?: GhostIndex;
  private readonly categories: Categories;
  private retentionMs = Infinity;
  private lastNow?: number;
  /** Since the first call. */
  private time = 0;
  private optimisedAt = 0;
  /** The time that the ledgers cover, decayed as they are. */
  private watchedMs = 0;

  constructor({ fixed, prices = PRICES, ghostBytes = GHOST_BYTES }: AdmissionOptions = {}) {
    this.fixed = fixed;
    this.ghosts = !fixed || fixed === 'onSecondMiss' ? new GhostIndex(ghostBytes) : undefined;
    this.categories = new Categories(prices);
    this.memoryBytes = this.ghosts ? this.ghosts.bytes + CATEGORIES_BYTES : 0;
  }

  /** To be told of every read, hit or miss. Says whether the block is to be admitted if it is a miss. */
  onRead(key: BlockKey, category: string, now: number): boolean {
    if (!this.ghosts) return this.fixed !== 'never';
    const time = this.advance(now);
    const traffic = this.categories.use(category, time);
    const gaps = this.ghosts.read(key, time);
    traffic?.ledger.read(key.length, gaps);
    if (traffic && !gaps.isRepeat && gaps.sinceRead === Infinity) traffic.newBytes += key.length;
    const policy = this.policyAt(placeOf(key, traffic), traffic);
    return policy === 'onSecondMiss' ? gaps.sinceRead < this.retentionMs : policy !== 'never';
  }

  /** To be told of every block that is offered after a write. Says whether it is to be admitted. */
  onWrite(key: BlockKey, category: string, now: number): boolean {
    if (!this.ghosts) return this.fixed === 'onWrite';
    const time = this.advance(now);
    const traffic = this.categories.use(category, time);
    if (this.ghosts.write(key, time)) traffic?.ledger.write(key.length);
    return this.policyAt(placeOf(key, traffic), traffic) === 'onWrite';
  }

  /** The one that most of the category's blocks get. */
  policyOf(category: string): Policy {
    return this.policyAt(0.5, this.categories.find(category));
  }

  /** To be called every `OPTIMISE_EVERY_MS`. */
  optimise(room: Room, now: number): void {
    const time = this.advance(now);
    const elapsed = time - this.optimisedAt;
    this.optimisedAt = time;
    this.watchedMs += elapsed;
    this.categories.trim(time);
    const ledgers = this.categories.all.map(({ ledger }) => ledger);
    if (this.fixed) this.retentionMs = secondMissRetention(ledgers, room.capacityBytes * this.watchedMs);
    else this.judge(room);
    const factor = 0.5 ** (elapsed / HALF_LIFE_MS);
    for (const ledger of ledgers) ledger.decay(factor);
    this.watchedMs *= factor;
  }

  /**
   * A first read that has not been repeated yet looks just like one that never will be. So the plan may refuse a miss only
   * when the cache is full, and the category has had time to come back or has taken its share.
   */
  private judge({ capacityBytes, usedBytes }: Room): void {
    const { all } = this.categories;
    const ledgers = all.map(({ ledger }) => ledger);
    const { retentionMs, blends } = cheapestPlan(ledgers, capacityBytes * PLANNED_SHARE * this.watchedMs);
    this.retentionMs = retentionMs;
    const hasRoom = usedBytes < capacityBytes * FULL_SHARE;
    for (const [index, traffic] of all.entries()) {
      const blend = present(blends[index], 'a blend');
      const isOnTrial = this.time - traffic.firstSeen < retentionMs && traffic.newBytes < capacityBytes * TRIAL_SHARE;
      traffic.blend = hasRoom || isOnTrial ? atLeastOnMiss(blend) : blend;
    }
  }

  private advance(now: number): number {
    this.time += Math.max(0, now - (this.lastNow ?? now));
    this.lastNow = now;
    return this.time;
  }

  private policyAt(place: number, traffic: Traffic | undefined): Policy {
    const blend = traffic?.blend;
    if (!blend) return this.fixed ?? 'onMiss';
    return place < blend.share ? blend.to : blend.from;
  }
}

/** From 0 up to 1. The blocks of a segment share one, so that a split category's misses still merge into few requests. */
function placeOf({ object, offset, length }: BlockKey, traffic: Traffic | undefined): number {
  if ((traffic?.blend?.share ?? 1) === 1) return 0;
  return mix(hashOfText(object), segmentOf([offset, offset + length])) / 2 ** 32;
}

function atLeastOnMiss({ from, to, share }: Blend<Policy>): Blend<Policy> {
  const raised = (policy: Policy): Policy => (policy === 'onWrite' ? policy : 'onMiss');
  return { from: raised(from), to: raised(to), share };
}
