import { sum } from '../../../lib/basics/collections.js';
import type { Capacity } from '../../../lib/planner/policy.js';
import type { Lease } from '../../../lib/protocol/messages.js';

export type LeafLease = Extract<Lease['node'], { role: 'leaf' }> & { readonly id: string };

/** The leaves of each pool. A pool's capacity is summed again only when a leaf has come or gone. */
export class PoolRoster {
  private readonly pools = new Map<string, { leaves: Map<string, LeafLease>; capacity?: Capacity }>();

  get names(): string[] {
    return [...this.pools.keys()];
  }

  add(leaf: LeafLease): void {
    const leaves = this.pools.get(leaf.pool)?.leaves ?? new Map<string, LeafLease>();
    if (!leaves.has(leaf.id)) this.pools.set(leaf.pool, { leaves: leaves.set(leaf.id, leaf) });
  }

  remove({ id, pool }: LeafLease): void {
    const leaves = this.pools.get(pool)?.leaves;
    if (!leaves?.delete(id)) return;
    if (leaves.size > 0) this.pools.set(pool, { leaves });
    else this.pools.delete(pool);
  }

  capacity(name: string): Capacity | undefined {
    const pool = this.pools.get(name);
    return pool && (pool.capacity ??= capacityOf([...pool.leaves.values()]));
  }
}

function capacityOf(leaves: readonly LeafLease[]): Capacity {
  return {
    leaves: leaves.length,
    slots: sum(leaves, ({ slots }) => slots),
    slotMemoryBytes: leaves.reduce((least, { slotMemoryBytes }) => Math.min(least, slotMemoryBytes), Infinity),
    mirrorBytes: leaves.reduce((least, { mirrorBytes }) => Math.min(least, mirrorBytes), Infinity),
  };
}
