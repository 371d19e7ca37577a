import { clamp, present } from '../../../lib/basics/collections.js';
import { Affinity, bestOn } from './affinity.js';
import { Claims, type Query } from './claims.js';
import { Hints } from './hints.js';
import { LeafSlots } from './leaf-slots.js';
import { Leaf, Task } from './ledger.js';
import type { SharingConfig } from './sharing-config.js';
import { MOST_LOOKS } from './shares.js';
import { findLoan, isSmall, tasksToStop } from './take-back.js';
import type { Attempt } from './task-queue.js';

/** Decides which of a pool's tasks runs next, where, and in how many slots. It does no I/O, and reads no clock. */
export class Pool {
  readonly claims: Claims;
  readonly hints: Hints;
  readonly leaves = new LeafSlots();
  readonly takeBacks = { beside: 0, stopped: 0 };
  startedTasks = 0;
  private readonly affinity = new Affinity(this.leaves);
  private readonly booked = new Set<Leaf>();
  /** Since when each has run more than its slots. */
  private readonly crowded = new Map<Leaf, number>();
  private made = 0;

  constructor(reservations: SharingConfig['reservations']) {
    this.claims = new Claims(reservations);
    this.hints = new Hints(this.claims);
  }

  /** Whether the passing of time alone may bring a decision. */
  get isUnsettled(): boolean {
    return this.crowded.size > 0 || this.booked.size > 0 || this.claims.hasWaitingTasks;
  }

  /** Returns whether that is news. */
  setLeaf(id: string, slots: number, state: Leaf['state']): boolean {
    if (this.leaves.byId.get(id)?.state === state) return false;
    if (!this.leaves.byId.has(id)) this.leaves.add(new Leaf(id, slots, this.made++));
    const leaf = present(this.leaves.byId.get(id), 'a leaf');
    this.leaves.change(leaf, () => (leaf.state = state));
    this.hints.drop(leaf);
    this.requeueBooking(leaf);
    return true;
  }

  /** Its tasks must have been ended. */
  removeLeaf(leaf: Leaf): void {
    this.requeueBooking(leaf);
    this.leaves.remove(leaf);
    this.hints.drop(leaf);
    this.crowded.delete(leaf);
  }

  submit(id: string, query: Query, attempt: Attempt, now: number): Task {
    const task = new Task(id, this.made++, attempt.isSpare ? query.spares : query.claim, attempt, now);
    task.home = this.affinity.homeFor(task);
    this.enqueue(task);
    return task;
  }

  /** One that runs is `stopping` from then on, and keeps its slots until `end`. */
  withdraw(task: Task): void {
    if (task.state === 'running') task.state = 'stopping';
    if (task.state === 'booked') this.requeueBooking(present(task.leaf, 'a booked leaf'));
    if (task.state !== 'waiting') return;
    this.dequeue(task);
    task.state = 'ended';
  }

  /** Frees a task's slots. They go first to the tasks on its leaf whose slots were taken back, since those still run. */
  end(task: Task, now: number): void {
    const leaf = present(task.leaf, 'the leaf of a running task');
    const ranMs = now - task.startedAt;
    task.state = 'ended';
    task.claim.servedMs += ranMs;
    task.claim.reservation.usage.runningTasks--;
    task.charge(-task.chargedSlots, ranMs * task.slots);
    leaf.tasks.delete(task);
    leaf.booking?.earlier.delete(task);
    this.leaves.change(leaf, () => (leaf.load -= task.slots));
    this.hints.freed(leaf);
    const { displaced } = task;
    task.displaced = undefined;
    if (leaf.chargedSlots === leaf.load) return;
    for (const other of displaced && leaf.tasks.has(displaced) ? [displaced, ...leaf.tasks] : leaf.tasks) {
      const slots = Math.min(other.slots - other.chargedSlots, leaf.slots - leaf.chargedSlots);
      if (slots > 0) other.charge(slots);
    }
  }

  /** Starts the next task that has free slots to run in. It takes those that no other waiting task needs. */
  startInFreeSlots(now: number): Task | undefined {
    for (;;) {
      for (const leaf of this.booked)
        if (leaf.booking?.earlier.size === 0 && !leaf.isCrowded) return this.startBooked(leaf, now);
      const [first, emptiest] = this.nextInLine() ?? [];
      if (!first || !emptiest) return undefined;
      if (!first.attempt.needsWholeLeaf) {
        const part = Math.floor(this.leaves.freeSlots / first.claim.reservation.peers.waitingTasks);
        const [task, leaf] = this.affinity.place(first, emptiest, clamp(part, 1, emptiest.freeSlots));
        this.start(task, leaf, clamp(part, 1, leaf.freeSlots), now);
        task.claim.notePeak(now);
        return task;
      }
      this.book(first, emptiest);
    }
  }

  /** Starts the next task whose query is short of its share, in slots that others were lent. */
  startInLentSlots(now: number): Task | undefined {
    for (const task of this.claims.neediest(MOST_LOOKS)) {
      if (task.attempt.needsWholeLeaf) {
        this.bookLent(task, now);
        continue;
      }
      const started = this.useBooked(task, now) ?? this.borrow(task, now);
      if (started) return started;
    }
    return undefined;
  }

  /** The tasks that must give their slots up for good. They are `stopping` from then on. */
  evict(now: number): Task[] {
    const evicted = new Set<Task>();
    for (const [leaf, crowdedAt] of this.crowded) {
      if (!leaf.isCrowded) this.crowded.delete(leaf);
      else for (const task of tasksToStop(leaf, crowdedAt, now)) evicted.add(task);
    }
    for (const task of evicted) task.state = 'stopping';
    this.takeBacks.stopped += evicted.size;
    return [...evicted];
  }

  /** Their tasks wait like any other. */
  cancelBookings(): void {
    for (const leaf of this.booked) this.requeueBooking(leaf);
  }

  waitingSince(time: number): Task[] {
    const waiting = [...this.claims.inLine()].flatMap((claim) => [...claim.waiting]);
    return waiting.filter(({ submittedAt }) => submittedAt <= time);
  }

  /** Only a task that avoids every leaf with a free slot is passed over. */
  private nextInLine(): [Task, Leaf] | undefined {
    if (this.leaves.freeSlots === 0) return undefined;
    const first = this.claims.first?.waiting.first;
    if (first && !first.attempt.avoid?.length) return [first, present(this.leaves.emptiestFor(first), 'a free slot')];
    for (const claim of this.claims.inLine()) {
      for (const task of claim.waiting) {
        const leaf = this.leaves.emptiestFor(task);
        if (leaf) return [task, leaf];
      }
    }
    return undefined;
  }

  private borrow(first: Task, now: number): Task | undefined {
    const mayUse = (leaf: Leaf): boolean =>
      this.leaves.suits(leaf, first) && leaf.freeSlots === 0 && leaf.booking?.earlier.size !== 0;
    const loan = findLoan(first, this.claims.tiers, mayUse, now);
    if (!loan) return undefined;
    const task = bestOn(loan.leaf, first);
    loan.from.charge(-loan.slots);
    if (!loan.isShared) task.displaced = loan.from;
    this.takeBacks.beside++;
    return this.start(task, loan.leaf, loan.slots, now);
  }

  private bookLent(task: Task, now: number): void {
    const loan = findLoan(task, this.claims.tiers, (leaf) => !leaf.booking && this.leaves.suits(leaf, task), now);
    if (loan) this.book(task, loan.leaf);
  }

  /** A booked leaf's idle slots serve small queries and higher tiers meanwhile. The booking does not wait for those. */
  private useBooked(task: Task, now: number): Task | undefined {
    const { tier } = task.claim.reservation;
    for (const leaf of this.booked) {
      const bookedTier = present(leaf.booking, 'a booking').task.claim.reservation.tier;
      if (leaf.freeSlots === 0 || !this.leaves.suits(leaf, task)) continue;
      if (tier < bookedTier) this.requeueBooking(leaf);
      else if (tier > bookedTier || !isSmall(task.claim) || leaf.booking?.earlier.size === 0) continue;
      return this.start(task, leaf, 1, now);
    }
    return undefined;
  }

  /** The leaf counts against the query's share from now on, or one query could book every leaf. */
  private book(task: Task, leaf: Leaf): void {
    this.dequeue(task);
    task.state = 'booked';
    task.leaf = leaf;
    task.claim.change({ slots: leaf.slots });
    task.claim.reservation.usage.queuedTasks++;
    this.leaves.change(leaf, () => (leaf.booking = { task, earlier: new Set(leaf.tasks) }));
    this.booked.add(leaf);
    this.hints.drop(leaf);
  }

  private requeueBooking(leaf: Leaf): void {
    const task = leaf.booking?.task;
    if (!task) return;
    this.booked.delete(leaf);
    this.leaves.change(leaf, () => (leaf.booking = undefined));
    task.claim.change({ slots: -leaf.slots });
    task.claim.reservation.usage.queuedTasks--;
    task.state = 'waiting';
    task.leaf = undefined;
    this.enqueue(task);
  }

  private startBooked(leaf: Leaf, now: number): Task {
    const { task } = present(leaf.booking, 'a booking');
    this.requeueBooking(leaf);
    return this.start(task, leaf, leaf.slots, now);
  }

  private start(task: Task, leaf: Leaf, slots: number, now: number): Task {
    task.leaf = leaf;
    this.dequeue(task);
    this.startedTasks++;
    task.state = 'running';
    task.slots = slots;
    task.startedAt = now;
    task.startOrder = this.made++;
    task.charge(Math.min(slots, leaf.slots - leaf.chargedSlots));
    task.claim.reservation.usage.runningTasks++;
    leaf.tasks.add(task);
    this.leaves.change(leaf, () => (leaf.load += slots));
    this.hints.started(leaf);
    if (leaf.isCrowded && !this.crowded.has(leaf)) this.crowded.set(leaf, now);
    return task;
  }

  private enqueue(task: Task): void {
    task.claim.waiting.add(task);
    task.claim.change({ waitingTasks: 1 });
    this.hints.enqueued(task);
  }

  private dequeue(task: Task): void {
    task.claim.waiting.delete(task);
    task.claim.change({ waitingTasks: -1 });
    this.hints.dequeued(task);
  }
}
