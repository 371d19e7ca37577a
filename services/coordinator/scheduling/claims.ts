import { present } from '../../../lib/basics/collections.js';
import { Claim, MOST_CHARGED_MS, Reservation, type Task, TIERS, type Usage } from './ledger.js';
import { Shares } from './shares.js';
import type { SharingConfig } from './sharing-config.js';
import type { Claimant } from './task-queue.js';

/** A query's place in a pool, which all of its queues share. */
export interface Query {
  readonly job: string;
  readonly claim: Claim;
  readonly spares: Claim;
  queues: number;
}

/** The reservations and queries that use a pool. */
export class Claims {
  readonly tiers = Object.values(TIERS).map(() => new Shares<Reservation>(MOST_CHARGED_MS.reservation));
  /** One for each tier. */
  private readonly reservations = new Map<string, Reservation[]>();
  private readonly queries = new Map<string, Query>();
  private made = 0;

  constructor(private readonly weights: SharingConfig['reservations']) {}

  get usage(): Readonly<Usage>[] {
    return [...this.reservations.values()].map(([first]) => present(first, 'a tier').usage);
  }

  get hasWaitingTasks(): boolean {
    return this.tiers.some(({ waitingTasks }) => waitingTasks > 0);
  }

  get first(): Claim | undefined {
    return this.tiers.find(({ waitingTasks }) => waitingTasks > 0)?.next?.claims.wanting.first;
  }

  open({ job, reservation, isBatch }: Omit<Claimant, 'pool'>): Query {
    const claimIn = (tier: number): Claim => new Claim(this.made++, present(this.tiersOf(reservation)[tier], 'a tier'));
    const query = this.queries.get(job) ?? {
      job,
      claim: claimIn(isBatch ? TIERS.batch : TIERS.interactive),
      spares: claimIn(TIERS.spare),
      queues: 0,
    };
    query.queues++;
    this.queries.set(job, query);
    return query;
  }

  close(query: Query): void {
    if (--query.queues === 0) this.queries.delete(query.job);
  }

  /** The claims that have tasks waiting, in the order in which they are served. It must not outlive a change. */
  *inLine(): Generator<Claim> {
    for (const tier of this.tiers) for (const { claims } of tier.wanting.top()) yield* claims.wanting.top();
  }

  /** For each reservation, the next task of the queries that hold no slot, and of the one that is next after those. */
  neediest(most: number): Task[] {
    const tasks: Task[] = [];
    for (const { claims } of this.tiers.slice(0, TIERS.spare).flatMap(({ wanting }) => [...wanting.top(most)])) {
      for (const { waiting, heldSlots } of claims.wanting.top(most)) {
        tasks.push(present(waiting.first, 'a waiting task'));
        if (heldSlots > 0) break;
      }
    }
    return tasks;
  }

  private tiersOf(name: string): Reservation[] {
    const known = this.reservations.get(name);
    if (known) return known;
    const weight = this.weights.find((each) => each.name === name)?.weight ?? 1;
    const usage = { reservation: name, usedSlots: 0, runningTasks: 0, queuedTasks: 0 };
    const made = this.tiers.map((peers, tier) => new Reservation(this.made++, weight, tier, peers, usage));
    this.reservations.set(name, made);
    return made;
  }
}
