import { BusyError, NunatakError } from '../../../lib/errors.js';
import { LIMITS } from '../../../lib/limits.js';
import type { SharingConfig } from './sharing-config.js';
import type { Claimant } from './task-queue.js';

const LEAST_RUNNING = 16;
const RUNNING_PER_SLOT = 2;
/** A query that has run for this long makes room for another, so that long ones cannot keep a small one out. */
const LONG_QUERY_MS = 1000;
/** With the long ones, this many times as many may run. */
const LONG_QUERY_FACTOR = 16;

/** A reservation's interactive queries, or its batch ones. */
interface Lane {
  readonly reservation: string;
  /** The functions that let each query in, the oldest first. */
  readonly waiting: Set<() => void>;
  running: number;
  long: number;
}

/** Bounds the queries that run at once. The others wait in order, in a queue that has a bound and a deadline. */
export class Admission {
  private readonly lanes = new Map<string, Lane>();

  constructor(
    private readonly sharing: SharingConfig,
    private readonly slots: () => number,
  ) {}

  get load(): { reservation: string; running: number; queued: number }[] {
    return [...this.lanes.values()].map(({ reservation, running, waiting }) => ({
      reservation,
      running,
      queued: waiting.size,
    }));
  }

  /**
   * Resolves when the query may run, with the function to call at its end. It rejects with a `BusyError` when the queue is
   * full, unless the query `isResumed`: an earlier leader has accepted it.
   */
  async enter(
    { reservation, isBatch }: Pick<Claimant, 'reservation' | 'isBatch'>,
    signal: AbortSignal,
    { isResumed = false } = {},
  ): Promise<() => void> {
    signal.throwIfAborted();
    const key = `${isBatch}/${reservation}`;
    const lane = this.lanes.get(key) ?? { reservation, waiting: new Set(), running: 0, long: 0 };
    this.lanes.set(key, lane);
    this.advance(lane);
    if (this.hasRoom(lane)) return this.run(lane);

    const { maxQueuedQueries = LIMITS.queuedQueries } = this.sharing;
    const { queueSeconds = isBatch ? LIMITS.batchQueueSeconds : LIMITS.queueSeconds } = this.sharing;
    const queue = `The ${isBatch ? 'batch ' : ''}queue of the reservation "${reservation}"`;
    if (lane.waiting.size >= maxQueuedQueries && !isResumed) {
      const counts = `${lane.running} running and ${lane.waiting.size} waiting`;
      throw new BusyError(`${queue} is full, with ${counts}. Try again later.`);
    }
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        lane.waiting.delete(admit);
        clearTimeout(timer);
        signal.removeEventListener('abort', abort);
      };
      const admit = (): void => {
        leave();
        resolve(this.run(lane));
      };
      const refuse = (error: Error): void => {
        leave();
        reject(error);
      };
      const abort = (): void => refuse(signal.reason as Error);
      const late = `${queue} did not reach this query in ${queueSeconds} s. Try again later, or add leaves.`;
      const timer = setTimeout(
        () => refuse(new NunatakError('LIMIT_EXCEEDED', late)),
        Math.min(queueSeconds * 1000, LIMITS.timerMs),
      );
      signal.addEventListener('abort', abort);
      lane.waiting.add(admit);
    });
  }

  private hasRoom({ running, long }: Lane): boolean {
    if (this.sharing.maxRunningQueries !== undefined) return running < this.sharing.maxRunningQueries;
    const most = Math.max(LEAST_RUNNING, RUNNING_PER_SLOT * this.slots());
    return running - long < most && running < LONG_QUERY_FACTOR * most;
  }

  private advance(lane: Lane): void {
    for (const admit of lane.waiting) {
      if (!this.hasRoom(lane)) return;
      admit();
    }
  }

  private run(lane: Lane): () => void {
    let state: 'short' | 'long' | 'ended' = 'short';
    lane.running++;
    const timer = setTimeout(() => {
      state = 'long';
      lane.long++;
      this.advance(lane);
    }, LONG_QUERY_MS).unref();
    return () => {
      if (state === 'ended') return;
      clearTimeout(timer);
      lane.running--;
      if (state === 'long') lane.long--;
      state = 'ended';
      this.advance(lane);
    };
  }
}
