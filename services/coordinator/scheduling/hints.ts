/**
 * Which waiting task each busy leaf is told that it will get next, so that it can fetch that task's files meanwhile. Shares
 * are steady, so a slot mostly goes back to the query whose task has freed it: each running task stands for one hint of its
 * own query.
 */
import { present } from '../../../lib/basics/collections.js';
import type { Claims } from './claims.js';
import type { Claim, Leaf, Task } from './ledger.js';
import { MOST_LOOKS } from './shares.js';

/** A hint lapses when its leaf has started this many other tasks for each slot, since its query's turns fall elsewhere. */
const LAPSE_ROUNDS = 3;

export class Hints {
  /** `kept` counts the tasks that started on the leaf that was told of them. */
  readonly counts = { sent: 0, kept: 0 };
  /** The leaves that have started a task since they were last looked at. */
  private readonly fresh = new Set<Leaf>();
  /** The busy leaves that had room for more hints then. They are looked at again in turn, a few at a time. */
  private readonly wanting = new Set<Leaf>();
  private hintableTasks = 0;

  constructor(private readonly claims: Claims) {}

  /** The tasks that are hinted from now on, each to its `home`. */
  next(): Task[] {
    const first = this.hintableTasks > 0 ? this.claims.first : undefined;
    if (!first) return [];
    let looks = MOST_LOOKS;
    for (const leaf of this.wanting) {
      if (looks-- === 0) break;
      this.wanting.delete(leaf);
      this.fresh.add(leaf);
    }
    const hinted: Task[] = [];
    const unmet: [Claim, Leaf][] = [];
    for (const leaf of this.fresh) {
      for (const claim of claimsToHint(leaf, first)) {
        const own = firstToHint(claim, leaf);
        if (own) hinted.push(this.hint(own, leaf));
        else unmet.push([claim, leaf]);
      }
    }
    // Only now, or one leaf could take the task that another has in its mirror.
    for (const [claim, leaf] of unmet) {
      const task = firstToHint(claim);
      if (task) hinted.push(this.hint(task, leaf));
    }
    for (const leaf of this.fresh) if (hasRoomForHints(leaf)) this.wanting.add(leaf);
    this.fresh.clear();
    return hinted;
  }

  enqueued(task: Task): void {
    if (task.hint === 'possible') this.countHintable(task, 1);
  }

  dequeued(task: Task): void {
    if (task.hint === 'possible') this.countHintable(task, -1);
    if (task.hint !== 'sent') return;
    if (task.leaf === task.home) this.counts.kept++;
    this.retire(task);
  }

  started(leaf: Leaf): void {
    leaf.starts++;
    this.fresh.add(leaf);
    while (leaf.hinted[0] && leaf.hinted[0].hintLapsesAt <= leaf.starts) this.lapse(leaf.hinted[0]);
  }

  freed(leaf: Leaf): void {
    for (const { claim } of leaf.hinted) claim.vacated.push(leaf);
  }

  /** For a leaf that takes no tasks for now. */
  drop(leaf: Leaf): void {
    while (leaf.hinted[0]) this.lapse(leaf.hinted[0]);
    this.fresh.delete(leaf);
    this.wanting.delete(leaf);
  }

  private hint(task: Task, leaf: Leaf): Task {
    const { claim } = task;
    claim.waiting.delete(task);
    task.hint = 'sent';
    task.home = leaf;
    claim.waiting.add(task);
    claim.hintedTasks++;
    task.hintLapsesAt = leaf.starts + LAPSE_ROUNDS * leaf.slots;
    leaf.hinted.push(task);
    this.countHintable(task, -1);
    this.counts.sent++;
    return task;
  }

  /** The task has its place in line again, and is not hinted a second time. */
  private lapse(task: Task): void {
    task.claim.waiting.delete(task);
    this.retire(task);
    task.claim.waiting.add(task);
  }

  private retire(task: Task): void {
    const { hinted } = present(task.home, 'a hinted leaf');
    hinted.splice(hinted.indexOf(task), 1);
    task.hint = 'none';
    task.claim.hintedTasks--;
  }

  private countHintable({ claim }: Task, change: 1 | -1): void {
    claim.hintableTasks += change;
    this.hintableTasks += change;
  }
}

function hasRoomForHints({ state, booking, freeSlots, hinted, tasks }: Leaf): boolean {
  return state === 'ready' && !booking && freeSlots === 0 && hinted.length < tasks.size;
}

/** One for each hint that the leaf has room for, if a query is likely to get that slot. `first` is next in line. */
function claimsToHint(leaf: Leaf, first: Claim): Claim[] {
  if (!hasRoomForHints(leaf)) return [];
  const claims: Claim[] = [];
  for (const { claim } of leaf.tasks)
    if (claim.hintableTasks > 0 && claim.reservation.tier === first.reservation.tier) claims.push(claim);
  for (const { claim } of leaf.hinted) {
    const index = claims.indexOf(claim);
    if (index >= 0) claims.splice(index, 1);
  }
  // The query that is next in line gets some slot that another gives up, but only one before the line changes.
  if (claims.length === 0 && first.hintableTasks > 0 && first.hintedTasks === 0) return [first];
  return claims.slice(0, leaf.tasks.size - leaf.hinted.length);
}

function firstToHint({ waiting }: Claim, home?: Leaf): Task | undefined {
  // A hinted task goes first on its leaf, so hints past an older task that does not give way would keep that waiting.
  for (let task = waiting.first, looks = 0; task?.mayGiveWay && task.hint !== 'sent' && looks < MOST_LOOKS; looks++) {
    if (task.hint === 'possible' && (!home || task.home === home)) return task;
    task = waiting.after(task);
  }
  return undefined;
}
