import { createHash } from 'node:crypto';
import { groupBy } from '../basics/collections.js';
import type { Range } from '../basics/ranges.js';
import type { Bus } from '../protocol/bus.js';
import { LEASE_MS, LEASE_RENEWAL_MS } from '../protocol/leases.js';
import { type Lease, LEASES, PROTOCOL_VERSION, ROLL_CALL } from '../protocol/messages.js';
import { objectIdOf, segmentOf } from './blocks.js';
import { NodeFault } from './cache-client.js';
import type { CachedFile } from './cache-tier.js';

/** Longer than a lease, so that a node that has died or frozen is gone before it would be tried again. */
const FIRST_AVOIDANCE_MS = 15_000;
const LONGEST_AVOIDANCE_MS = 240_000;

/** One process of a cache node. */
export interface Member {
  readonly id: string;
  readonly store: string;
  readonly address: string;
  readonly startedAt: number;
  isDraining: boolean;
  /** Counted in ticks of our own, so that a process that was frozen does not take that for the others' silence. */
  silentMs: number;
  avoidedUntil: number;
  faults: number;
}

/** The blocks of a request that have one owner. */
export interface Share {
  /** What is hashed. */
  readonly key: string;
  readonly blocks: Range[];
  /** Of each block in the request. */
  readonly positions: number[];
}

export function sharesOf({ file, grant }: CachedFile, blocks: readonly Range[]): Share[] {
  const object = objectIdOf(file, grant?.vendor.id);
  return [...groupBy(blocks.entries(), ([, block]) => segmentOf(block))].map(([segment, entries]) => ({
    key: `${object}/${segment}`,
    blocks: entries.map(([, block]) => block),
    positions: entries.map(([position]) => position),
  }));
}

/** Rendezvous hashing: a node that comes or goes changes the order of no others. */
export function ranked<Node extends { readonly store: string }>(nodes: readonly Node[], key: string): Node[] {
  return nodes
    .map((node) => ({ node, score: createHash('sha256').update(`${node.store}/${key}`).digest().readUIntBE(0, 6) }))
    .sort((a, b) => b.score - a.score)
    .map(({ node }) => node);
}

/** The cache nodes that hold leases, and which of them have failed us lately. */
export class Roster {
  readonly close: () => void;
  /** Grows whenever a node comes, goes or begins to drain. */
  changes = 0;
  private readonly byStore = new Map<string, Member>();

  constructor(bus: Bus) {
    const unsubscribe = bus.subscribe(LEASES, (lease) => this.hear(lease));
    // While the bus is away nothing can be heard, and the nodes are most likely still there.
    const timer = setInterval(() => bus.isConnected && this.age(), LEASE_RENEWAL_MS).unref();
    bus.publish(ROLL_CALL, null);
    this.close = () => {
      unsubscribe();
      clearInterval(timer);
      this.byStore.clear();
    };
  }

  get members(): Member[] {
    return [...this.byStore.values()];
  }

  /** Those that are not being avoided. */
  get usable(): Member[] {
    const now = performance.now();
    return this.members.filter(({ avoidedUntil }) => avoidedUntil <= now);
  }

  /** Makes a call, and avoids the node if it is at fault: for twice as long each time, until a call succeeds. */
  async use<Result>(member: Member, call: (address: string) => Promise<Result>): Promise<Result> {
    try {
      const result = await call(member.address);
      if (member.avoidedUntil <= performance.now()) member.faults = 0;
      return result;
    } catch (error) {
      const now = performance.now();
      if (error instanceof NodeFault && member.avoidedUntil <= now)
        member.avoidedUntil = now + Math.min(FIRST_AVOIDANCE_MS * 2 ** member.faults++, LONGEST_AVOIDANCE_MS);
      throw error;
    }
  }

  private hear({ id, version, ended, isDraining, startedAt, node }: Lease): void {
    if (node.role !== 'cache' || version !== PROTOCOL_VERSION) return;
    const { store, address } = node;
    const known = this.byStore.get(store);
    if (known?.id === id) {
      if (ended || known.isDraining !== isDraining) this.changes++;
      if (ended) this.byStore.delete(store);
      Object.assign(known, { isDraining, silentMs: 0 });
    } else if (!ended && startedAt >= (known?.startedAt ?? 0)) {
      this.byStore.set(store, { id, store, address, startedAt, isDraining, silentMs: 0, avoidedUntil: 0, faults: 0 });
      this.changes++;
    }
  }

  private age(): void {
    for (const member of this.members) {
      if ((member.silentMs += LEASE_RENEWAL_MS) <= LEASE_MS) continue;
      this.byStore.delete(member.store);
      this.changes++;
    }
  }
}
