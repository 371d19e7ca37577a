/**
 * Taking lent slots back. A running task can be neither paused nor narrowed, and stopping it throws its work away. So a task
 * whose query is short of its share starts at once beside one whose query has too much, and is charged for the slots in its
 * place. Most newcomers end soon, and the slots go back. Only for one that proves long is the other task stopped.
 */
import { type Claim, type Leaf, type Reservation, type Task, TIERS } from './ledger.js';
import { MOST_LOOKS, type Shares, slotsDue } from './shares.js';

/** A query that has run for less than this is likely to end before it is worth crowding. */
const PATIENCE_MS = 50;
/** A query that has gained a slot this lately is reaching its share as other tasks end, as is usual in a large pool. */
const GROWING_MS = 100;
/** A query is small until its tasks have run for this long. */
const SMALL_QUERY_MS = 1000;
/** A leaf's tasks may add up to this many times its slots, and one slot more for a small query. */
const OVERLAP = 2;
const EXTRA_SLOT_MS = 2 * SMALL_QUERY_MS;
/** By tier: a displaced task is stopped once it has been in the way for this part of its life. Each stop doubles that. */
const TOLERANCE = [0.5, 0.1, 0];

export interface Loan {
  readonly from: Task;
  readonly leaf: Leaf;
  readonly slots: number;
  /** Both queries have the same claim to one slot, so they share it and neither is stopped for the other. */
  readonly isShared: boolean;
}

export function isSmall(claim: Claim): boolean {
  return claim.servedMs < SMALL_QUERY_MS;
}

/** The running task beside which a waiting one may start. `mayUse` tells the leaves that will do. */
export function findLoan(
  { claim }: Task,
  tiers: readonly Shares<Reservation>[],
  mayUse: (leaf: Leaf) => boolean,
  now: number,
): Loan | undefined {
  if (claim.heldSlots > 0 && now - claim.peak.at < GROWING_MS) return undefined;
  for (const [lender, due] of lenders(claim, tiers)) {
    for (const from of lender.charged.top(MOST_LOOKS)) {
      const { leaf } = from;
      if (!leaf || from.state !== 'running' || from.servedMs(now) < PATIENCE_MS || !mayUse(leaf)) continue;
      if (due === 0 && takesTurns(claim, from, now)) continue;
      const hasExtra = claim.heldSlots === 0 && isSmall(claim) && from.servedMs(now) >= SMALL_QUERY_MS;
      const room = Math.max(OVERLAP * leaf.slots - leaf.load, hasExtra && leaf.load === OVERLAP * leaf.slots ? 1 : 0);
      const wanted = from.attempt.needsWholeLeaf ? 1 : Math.max(1, Math.floor(due / claim.waitingTasks));
      if (room > 0) return { from, leaf, slots: Math.min(wanted, room, from.chargedSlots), isShared: due === 0 };
    }
  }
  return undefined;
}

/**
 * A long query waits for the end of another's short task, or the two would always keep the leaf crowded. It does not wait for
 * small queries, which can pass a slot from one to the next without it ever falling free.
 */
function takesTurns(claim: Claim, holder: Task, now: number): boolean {
  return !isSmall(claim) && !isSmall(holder.claim) && claim.servedMs > now - holder.startedAt;
}

/** The queries that a claim may take slots from, the best first, and how many are due to it. At 0 it may only share one. */
function* lenders(claim: Claim, tiers: readonly Shares<Reservation>[]): Generator<[Claim, number]> {
  const own = claim.reservation;
  const holders = ({ claims }: Reservation): Iterable<Claim> => claims.holding.top(MOST_LOOKS);
  for (const tier of tiers.slice(own.tier + 1).reverse())
    for (const other of tier.holding.top(MOST_LOOKS)) for (const lender of holders(other)) yield [lender, Infinity];
  if (own.tier !== TIERS.interactive) return;

  for (const other of own.peers.holding.top(MOST_LOOKS)) {
    const due = Math.ceil(slotsDue(other, own) / other.claims.holding.size);
    if (due > 0) for (const lender of holders(other)) yield [lender, due];
  }
  for (const lender of holders(own)) {
    const due = slotsDue(lender, claim);
    if (due <= 0) break;
    yield [lender, due];
  }
  if (claim.heldSlots > 0) return;
  for (const other of own.heldSlots > 0 ? [own] : own.peers.holding.top(MOST_LOOKS))
    for (const lender of holders(other)) yield [lender, 0];
}

/** The tasks to stop on a leaf that has run more than its slots since `crowdedAt`. */
export function tasksToStop(leaf: Leaf, crowdedAt: number, now: number): Task[] {
  const tasks = [...leaf.tasks];
  if (leaf.load > OVERLAP * leaf.slots) {
    const extra = tasks.at(-1);
    if (extra?.state === 'running' && now - extra.startedAt >= EXTRA_SLOT_MS) return [extra];
  }
  return tasks.flatMap((newcomer) => {
    const { displaced } = newcomer;
    if (displaced?.state !== 'running' || displaced.chargedSlots > 0 || displaced.attempt.needsWholeLeaf) return [];
    const tolerance = (TOLERANCE[displaced.claim.reservation.tier] ?? 0) * 2 ** (displaced.attempt.handedBack ?? 0);
    const inTheWayMs = Math.min(newcomer.servedMs(now), now - Math.max(crowdedAt, displaced.startedAt));
    return inTheWayMs > Math.max(SMALL_QUERY_MS, tolerance * (now - displaced.startedAt)) ? [displaced] : [];
  });
}
