import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { z } from 'zod';
import { sum } from '../../../lib/basics/collections.js';
import { NunatakError } from '../../../lib/errors.js';
import type { Capacity } from '../../../lib/planner/policy.js';
import { LEASE_MS, LEASE_RENEWAL_MS } from '../../../lib/protocol/leases.js';
import { type Lease, LEASES, PROTOCOL_VERSION, ROLL_CALL } from '../../../lib/protocol/messages.js';
import type { ServiceContext } from '../../../lib/service/context.js';
import { describeNode, type NodeSummary } from './node-summary.js';
import { type LeafLease, PoolRoster } from './pool-roster.js';
import { ShuffleRoster } from './shuffle-roster.js';

/** How long a query waits for a leaf and a shuffle node. An operator may first have to get a machine and pull an image. */
const WAIT_MS = { byHand: 60_000, managed: 300_000 };
const LATE_CHECKS = 3;
const MOST_VERSION_WARNINGS = 100;

/** Of another version's lease, only this much is sure to be there. */
const ANY_LEASES = { ...LEASES, schema: z.union([LEASES.schema, z.object({ id: z.string(), version: z.string() })]) };

interface Events {
  joined: [id: string];
  /** A node came, or renewed its lease. */
  renewed: [id: string];
  late: [id: string];
  lost: [id: string];
  shuffleLost: [address: string];
}

interface Member {
  lease: Lease;
  heardAt: number;
  /** Counted in checks rather than in time, so that a pause of this process does not expire every lease. */
  missedChecks: number;
}

/** The leaves, shuffle nodes, cache nodes and coordinators that hold a lease. */
export class Nodes extends EventEmitter<Events> {
  /** By id, with those that are draining. */
  readonly leaves = new Map<string, LeafLease>();
  /** Addresses, by id. */
  readonly shuffles = new Map<string, string>();
  /** Ids. No task waits for these, or is placed by them. */
  readonly caches = new Set<string>();
  /** The highest that any leaf has reported. */
  highestEpoch = 0;
  private readonly members = new Map<string, Member>();
  private readonly pools = new PoolRoster();
  private readonly targets = new ShuffleRoster();
  private readonly waiters = new Set<{ pool: string }>();
  private readonly refused = new Set<string>();
  private readonly stops: (() => void)[] = [];
  /** Silence counts against a node only while this process hears itself, since NATS can hang without disconnecting. */
  private readonly echo = { subject: `nunatak.echo.${randomBytes(5).toString('hex')}`, schema: z.null() };
  private checksSinceEcho = 0;

  constructor(
    private readonly context: Pick<ServiceContext, 'bus' | 'log'>,
    private readonly isManaged = false,
  ) {
    super();
    this.setMaxListeners(0);
  }

  get waitMs(): number {
    return this.isManaged ? WAIT_MS.managed : WAIT_MS.byHand;
  }

  start(): void {
    const { bus } = this.context;
    const timer = setInterval(() => this.check(), LEASE_RENEWAL_MS);
    this.stops.push(
      () => clearInterval(timer),
      bus.subscribe(ANY_LEASES, (lease) => this.hear(lease)),
      bus.subscribe(this.echo, () => this.hearEcho()),
    );
    bus.publish(ROLL_CALL, null);
  }

  stop(): void {
    for (const stop of this.stops.splice(0)) stop();
  }

  get canRunTasks(): boolean {
    return this.leaves.size > 0 && this.shuffles.size > 0;
  }

  /** Whether there is a shuffle node that is not late. Without one, a task would most likely do its work for nothing. */
  get canStoreOutputs(): boolean {
    return !this.targets.areAllLate;
  }

  /** The pools that have a leaf which is not draining. */
  get poolNames(): string[] {
    return this.pools.names;
  }

  /** Of all pools, without draining leaves. */
  get slots(): number {
    return sum(this.pools.names, (pool) => this.pools.capacity(pool)?.slots ?? 0);
  }

  get shuffleAddresses(): string[] {
    return [...this.shuffles.values()];
  }

  /** The pool of each query that waits in `capacity`. */
  get awaitedPools(): string[] {
    return [...this.waiters].map(({ pool }) => pool);
  }

  list(): NodeSummary[] {
    return [...this.members].map(([id, { lease, heardAt }]) => describeNode(lease, heardAt, this.isLate(id)));
  }

  /** Whether a node has missed its last few renewals, as one does that is frozen or was killed. */
  isLate(id: string): boolean {
    return (this.members.get(id)?.missedChecks ?? 0) >= LATE_CHECKS;
  }

  isDraining(id: string): boolean {
    return this.members.get(id)?.lease.isDraining ?? false;
  }

  /** A task could not reach this shuffle node, which counts as late until it renews its lease. */
  suspect(address: string): void {
    const member = this.members.get(this.targets.idAt(address) ?? '');
    if (!member || member.missedChecks >= LATE_CHECKS) return;
    this.markLate(member);
    // Every task now waits for that renewal.
    if (!this.canStoreOutputs) this.context.bus.publish(ROLL_CALL, member.lease.id);
  }

  /** The pool's leaves as they are now, without those that are draining. */
  capacityNow(pool: string): Capacity | undefined {
    return this.pools.capacity(pool);
  }

  /** Waits until there is somewhere to run, since a pool may be growing from nothing. */
  async capacity(pool: string, signal: AbortSignal): Promise<Capacity> {
    const waiter = { pool };
    let deadline: AbortSignal | undefined;
    try {
      for (;;) {
        const capacity = this.pools.capacity(pool);
        if (capacity && this.shuffles.size > 0) return capacity;
        this.waiters.add(waiter);
        deadline ??= AbortSignal.timeout(this.waitMs);
        await once(this, 'joined', { signal: AbortSignal.any([signal, deadline]) }).catch(() => {
          signal.throwIfAborted();
          throw this.missingNodes(pool);
        });
      }
    } finally {
      this.waiters.delete(waiter);
    }
  }

  /** Says why nothing can run in a pool. */
  missingNodes(pool: string): NunatakError {
    const role = this.pools.capacity(pool) ? 'shuffle' : 'leaf';
    const isNamed = role === 'leaf' && (pool !== 'default' || this.pools.names.length > 0);
    const [where, flag] = isNamed ? [` in the pool "${pool}"`, ` --pool ${pool}`] : ['', ''];
    const advice = this.isManaged
      ? "See the QueryCluster's slots and conditions."
      : `Start one with: nunatak ${role} --nats URL${flag}`;
    return new NunatakError('UNAVAILABLE', `No ${role} node is running${where}. ${advice}`);
  }

  /**
   * Each shuffle node's address in turn. A node that was killed keeps its lease for a while, so those that are late with
   * theirs, those that are draining and those in `failed` are picked only when there is no other.
   */
  pickShuffle(failed: readonly string[] = []): string {
    const address = this.targets.pick(failed);
    if (address === undefined) throw new NunatakError('UNAVAILABLE', 'No shuffle node is running');
    return address;
  }

  /** Another shuffle node, which is neither late nor draining. */
  pickCopy(address: string): string | undefined {
    return this.targets.pickCopy(address);
  }

  private hear(lease: Lease | Pick<Lease, 'id' | 'version'>): void {
    const { id, version } = lease;
    if (version !== PROTOCOL_VERSION || !('node' in lease)) {
      if (this.refused.has(version) || this.refused.size >= MOST_VERSION_WARNINGS) return;
      this.refused.add(version);
      this.context.log.warn({ node: id, version, expected: PROTOCOL_VERSION }, 'ignoring nodes of another version');
    } else if (lease.ended) this.drop(id, 'node left');
    else this.renew(lease);
  }

  private renew(lease: Lease): void {
    const { id, node, isDraining } = lease;
    if (node.role === 'shuffle') {
      const holder = this.members.get(this.targets.idAt(node.address) ?? '')?.lease;
      if (holder && holder.id !== id) {
        if (holder.startedAt > lease.startedAt) return;
        this.drop(holder.id, 'node replaced');
      }
      this.shuffles.set(id, node.address);
      this.targets.set(node.address, id, isDraining ? 'draining' : 'ready');
    } else if (node.role === 'leaf') {
      const leaf = { id, ...node };
      this.leaves.set(id, leaf);
      this.highestEpoch = Math.max(this.highestEpoch, node.epoch);
      if (isDraining) this.pools.remove(leaf);
      else this.pools.add(leaf);
    } else if (node.role === 'cache') this.caches.add(id);
    const isNew = !this.members.has(id);
    this.members.set(id, { lease, heardAt: Date.now(), missedChecks: 0 });
    this.emit('renewed', id);
    if (!isNew) return;
    this.context.log.info({ node: id }, 'node joined');
    this.emit('joined', id);
  }

  private check(): void {
    const { bus } = this.context;
    const isHearing = this.checksSinceEcho++ === 0 && bus.isConnected;
    if (bus.isConnected) bus.publish(this.echo, null);
    if (!isHearing) return;
    for (const [id, member] of this.members) {
      if (member.missedChecks * LEASE_RENEWAL_MS >= LEASE_MS) this.drop(id, 'node lost');
      else if (++member.missedChecks === LATE_CHECKS) this.markLate(member);
    }
  }

  /** After an outage the others have to reconnect too, so even those that were about to expire are given time. */
  private hearEcho(): void {
    if (this.checksSinceEcho > 2) {
      for (const member of this.members.values())
        member.missedChecks = member.missedChecks < LATE_CHECKS ? 0 : LATE_CHECKS;
    }
    this.checksSinceEcho = 0;
  }

  private markLate(member: Member): void {
    const { id, node } = member.lease;
    member.missedChecks = LATE_CHECKS;
    if (node.role === 'shuffle') this.targets.set(node.address, id, 'late');
    this.emit('late', id);
  }

  private drop(id: string, why: string): void {
    if (!this.members.delete(id)) return;
    const [leaf, address] = [this.leaves.get(id), this.shuffles.get(id)];
    if (leaf) this.pools.remove(leaf);
    if (address !== undefined) this.targets.remove(address);
    this.leaves.delete(id);
    this.shuffles.delete(id);
    this.caches.delete(id);
    this.context.log.info({ node: id }, why);
    this.emit('lost', id);
    if (address !== undefined) this.emit('shuffleLost', address);
  }
}
