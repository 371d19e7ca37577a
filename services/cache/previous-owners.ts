import type { Range } from '../../lib/basics/ranges.js';
import type { HttpCacheClient } from '../../lib/cache/cache-client.js';
import type { CachedFile } from '../../lib/cache/cache-tier.js';
import { type Member, ranked, Roster, sharesOf } from '../../lib/cache/roster.js';
import type { Answer } from '../../lib/cache/wire.js';
import type { Bus } from '../../lib/protocol/bus.js';

/** A restart hides a node's age, so this many are asked whatever theirs. */
const NEAREST = 4;
/** A peer that has had nothing this many times in a row is asked only now and then, until it has something again. */
export const [FRUITLESS_ASKS, SAMPLE_EVERY] = [128, 32];

/**
 * Of the other nodes in a segment's rank, those that may have owned it. While nodes are only added, those are the ones that
 * are older than all that rank above them: a few, however many were added at once.
 */
export function likelyOwners<Node extends { readonly startedAt: number }>(rank: readonly Node[]): Node[] {
  let oldest = Infinity;
  return rank.filter(({ startedAt }, place) => {
    const isOldest = startedAt < oldest;
    oldest = Math.min(oldest, startedAt);
    return isOldest || place < NEAREST;
  });
}

/** Gets blocks from the nodes that owned them before the tier was scaled. */
export class PreviousOwners {
  private readonly roster: Roster;
  /** Counted in misses and not in time, since a tier may be idle for hours after it is scaled. */
  private readonly fruitless = new Map<Member, number>();
  private changes = 0;

  constructor(
    bus: Bus,
    private readonly store: string,
    private readonly client: HttpCacheClient,
  ) {
    this.roster = new Roster(bus);
  }

  /** Whether a node is staying that could take blocks over. */
  get hasHeir(): boolean {
    return this.roster.members.some(({ store, isDraining }) => store !== this.store && !isDraining);
  }

  /** Shows the caller's own pass. It rejects only when `signal` aborts. */
  async ask(file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<Answer> {
    const answer: Answer = blocks.map(() => undefined);
    if (this.changes !== this.roster.changes) this.fruitless.clear();
    this.changes = this.roster.changes;
    for (const share of sharesOf(file, blocks)) {
      const others = this.roster.usable.filter(({ store }) => store !== this.store);
      for (const peer of likelyOwners(ranked(others, share.key))) {
        const positions = share.positions.filter((position) => !answer[position]);
        if (positions.length === 0) break;
        const lacking = positions.map((position) => blocks[position] as Range);
        const got = await this.peek(peer, file, lacking, signal);
        positions.forEach((position, index) => (answer[position] = got[index] && { ...got[index], source: 'peer' }));
      }
    }
    return answer;
  }

  close(): void {
    this.roster.close();
  }

  private async peek(peer: Member, file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<Answer> {
    const asks = this.fruitless.get(peer) ?? 0;
    this.fruitless.set(peer, asks + 1);
    if (asks >= FRUITLESS_ASKS && asks % SAMPLE_EVERY !== 0) return [];
    const got = await this.roster
      .use(peer, (node) => this.client.peek(node, file, blocks, signal))
      .catch((): Answer => []);
    signal.throwIfAborted();
    if (got.some(Boolean)) this.fruitless.delete(peer);
    return got;
  }
}
