import type { Logger } from 'pino';
import { z } from 'zod';
import type { Bus, Channel } from '../../../lib/protocol/bus.js';
import { LEADER } from '../../../lib/protocol/messages.js';
import { Records, type StateStore, type Versioned } from '../../../lib/state/store.js';
import type { Authority } from '../scheduling/task-queue.js';

/** One coordinator's time as the leader. `holds` may turn true again, when NATS was away and nobody took over. */
export interface Term extends Authority {
  readonly leader: string;
  /** The epoch before, if its leader stopped in good order. */
  readonly handedOver?: number;
  /** Reports that another coordinator has led in this epoch. That ends the term, unless the epoch is an earlier one. */
  heardOf(epoch: number): void;
}

export interface ElectionOptions {
  readonly id: string;
  readonly bus: Bus;
  readonly log: Logger;
  readonly store: StateStore;
  /** The highest epoch that any leaf reports. */
  readonly leavesEpoch: () => number;
  /** Begins a term, and returns what ends it. */
  readonly lead: (term: Term) => () => void;
  /** A monotonic clock. */
  readonly now?: () => number;
}

const leaseSchema = z.object({ holder: z.string(), epoch: z.number(), isGivenUp: z.boolean() });
type LeaderLease = z.infer<typeof leaseSchema>;

const RESIGNATIONS: Channel<null> = { subject: 'nunatak.resignations', schema: z.null() };
const KEY = 'leader';

/** How often the leader renews its lease, and the others read it. */
const ROUND_MS = 500;
/** The leader's authority lasts this long from when it sent its last renewal. */
export const AUTHORITY_MS = 3500;
/** Another takes over when it has watched one renewal stand for this long. */
const TAKEOVER_MS = 4000;
/** A longer gap between two reads was an outage or a pause, which may have held the leader up as well. */
const LONGEST_GAP_MS = 750;
const ANNOUNCE_MS = 1000;
/** Lets leaves answer the roll call, with their epochs, before a first lease is made. */
const ROLL_CALL_MS = 50;

interface Office {
  readonly epoch: number;
  revision: number;
  until: number;
  end?: () => void;
}

/**
 * Elects one leader by a lease in the state store. The lease holds no time. Its holder counts from before each write, and the
 * others from after they have read it, so its authority has run out before they take over, whatever the clocks show.
 */
export class Election {
  private readonly leases: Records<LeaderLease>;
  private readonly now: () => number;
  private readonly stops: (() => void)[];
  private office: Office | undefined;
  private highestEpoch = 0;
  private watch: { readonly mark: string; readAt: number; unchangedMs: number } | undefined;
  private round: Promise<void> | undefined;
  private isRoundDue = false;
  private isStopped = false;

  constructor(private readonly options: ElectionOptions) {
    const { bus, store, id } = options;
    this.leases = new Records(store, 'leadership', 1, leaseSchema);
    this.now = options.now ?? ((): number => performance.now());
    const timers = [
      setTimeout(() => this.step(), ROLL_CALL_MS),
      setInterval(() => this.step(), ROUND_MS),
      setInterval(() => this.announce(), ANNOUNCE_MS),
    ];
    this.stops = [
      () => timers.forEach(clearTimeout),
      bus.subscribe(LEADER, (leader) => leader.id !== id && this.heardOf(leader.epoch)),
      bus.subscribe(RESIGNATIONS, () => this.step()),
    ];
  }

  get isLeader(): boolean {
    return this.office !== undefined && this.now() < this.office.until;
  }

  /** Ends the term, and gives the lease up so that another can lead at once. */
  async stop(): Promise<void> {
    const { id, bus, log } = this.options;
    if (this.isStopped) return;
    this.isStopped = true;
    for (const stop of this.stops) stop();
    this.leave('stopping');
    await this.round;
    try {
      const lease = await this.leases.get(KEY);
      if (lease?.value.holder !== id) return;
      await this.leases.put(KEY, { ...lease.value, isGivenUp: true }, lease.revision);
      bus.publish(RESIGNATIONS, null);
    } catch (error) {
      log.warn({ err: error }, 'could not hand the lead over');
    }
  }

  private step(): void {
    this.isRoundDue = this.round !== undefined;
    if (this.isRoundDue || this.isStopped) return;
    this.round = (this.office ? this.renew(this.office) : this.follow())
      .catch((error: unknown) => {
        this.isRoundDue = false;
        if (!this.isStopped) this.options.log.warn({ err: error }, "could not reach the leader's lease");
      })
      .finally(() => {
        this.round = undefined;
        if (this.isRoundDue) this.step();
      });
  }

  private async renew(office: Office): Promise<void> {
    const { id, leavesEpoch } = this.options;
    if (leavesEpoch() > office.epoch) return this.heardOf(leavesEpoch());
    if (this.isLeader && (await this.write(office))) return;
    // Revisions begin again when NATS loses its data, so after a lapse the old one proves nothing.
    const lease = await this.leases.get(KEY);
    if (this.office !== office) return;
    if (lease && lease.value.holder !== id) return this.leave('another has taken over');
    office.revision = lease?.revision ?? 0;
    await this.write(office);
  }

  private async follow(): Promise<void> {
    const { id, log, leavesEpoch, lead } = this.options;
    const lease = await this.leases.get(KEY);
    this.highestEpoch = Math.max(this.highestEpoch, leavesEpoch(), lease?.value.epoch ?? 0);
    const hasRunOut = this.watched(lease) >= TAKEOVER_MS;
    // A lease that is missing, though there has been a leader, went with the data of NATS. Its holder may still lead.
    const isFree = lease ? lease.value.isGivenUp || lease.value.holder === id : this.highestEpoch === 0;
    if (this.isStopped || !(hasRunOut || isFree)) return;

    const office: Office = { epoch: this.highestEpoch + 1, revision: lease?.revision ?? 0, until: 0 };
    if (!(await this.write(office)) || this.isStopped || this.highestEpoch >= office.epoch) return;
    this.office = office;
    this.highestEpoch = office.epoch;
    log.info({ epoch: office.epoch }, 'leading');
    this.announce();
    office.end = lead({
      leader: id,
      epoch: office.epoch,
      handedOver: lease?.value.isGivenUp ? lease.value.epoch : undefined,
      holds: () => this.office === office && this.isLeader,
      heardOf: (epoch) => this.heardOf(epoch),
    });
  }

  /** For how long this coordinator has watched the lease stay as it is. */
  private watched(lease: Versioned<LeaderLease> | undefined): number {
    const [mark, readAt] = [`${lease?.value.holder} ${lease?.revision}`, this.now()];
    const { watch } = this;
    const unchangedMs = watch?.mark === mark ? watch.unchangedMs + Math.min(readAt - watch.readAt, LONGEST_GAP_MS) : 0;
    this.watch = { mark, readAt, unchangedMs };
    return unchangedMs;
  }

  private async write(office: Office): Promise<boolean> {
    const sentAt = this.now();
    const lease = { holder: this.options.id, epoch: office.epoch, isGivenUp: false };
    const revision = await this.leases.put(KEY, lease, office.revision);
    if (revision === undefined) return false;
    Object.assign(office, { revision, until: sentAt + AUTHORITY_MS });
    return true;
  }

  private heardOf(epoch: number): void {
    this.highestEpoch = Math.max(this.highestEpoch, epoch);
    if (this.office && epoch >= this.office.epoch) this.leave('another has led since');
  }

  private announce(): void {
    const { id, bus } = this.options;
    if (this.office && this.isLeader) bus.publish(LEADER, { id, epoch: this.office.epoch });
  }

  private leave(why: string): void {
    const { office } = this;
    if (!office) return;
    this.office = this.watch = undefined;
    this.options.log.info({ epoch: office.epoch, why }, 'no longer leading');
    office.end?.();
  }
}
