import { abortable } from '../../lib/basics/abortable.js';
import { sum } from '../../lib/basics/collections.js';
import { watchForSilence } from '../../lib/basics/silence.js';
import { within } from '../../lib/basics/within.js';
import type { BlockKey } from '../../lib/cache/blocks.js';
import type { Answer } from '../../lib/cache/wire.js';
import type { Begun } from './adaptation.js';
import { type Detour, FlashLine, type Waiter } from './flash-line.js';
import type { BlockStore } from './store/block-store.js';
import { DISK_DEADLINE_MS } from './store/flash.js';
import { WaitClock } from './wait-clock.js';

const STUCK_MS = 8000;
const NEVER = new AbortController().signal;

/** Reads the store, measures its disk meanwhile, and does without a disk that has stopped answering. */
export class StoreReads {
  private readonly line = new FlashLine();
  private readonly clock = new WaitClock();
  private finished = 0;
  /** Reads that were given up, and that the disk still has. */
  private stuck = 0;

  constructor(
    private readonly store: BlockStore,
    private readonly stuckMs = STUCK_MS,
  ) {}

  /** With a detour, it gives nothing if the origin would be quicker than flash. It rejects only when `signal` aborts. */
  async read(keys: readonly BlockKey[], signal: AbortSignal, detour?: Detour): Promise<Answer | undefined> {
    const bytes = sum(keys, (key) => (this.store.locate(key) === 'flash' ? key.length : 0));
    if (bytes === 0) return this.store.read(keys, signal);
    const misses = keys.map(() => undefined);
    if (this.stuck > 0) return misses;
    let waiter!: Waiter;
    const answer = new Promise<Answer | undefined>((resolve) => {
      const onTurn = (begun?: Begun): void =>
        resolve(begun ? this.readFlash(keys, begun).then((got) => got ?? misses) : this.stuck > 0 ? misses : undefined);
      this.line.enter((waiter = { bytes, detour, onTurn }), performance.now());
    });
    return abortable(answer, signal).finally(() => this.line.leave(waiter));
  }

  /** A caller that leaves does not shorten the disk's queue, so the read is measured to its end. */
  private readFlash(keys: readonly BlockKey[], begun: Begun): Promise<Answer | undefined> {
    const stopClock = this.clock.start();
    return new Promise((resolve, reject) => {
      let isStuck = false;
      const giveUp = (): void => {
        isStuck = true;
        this.stuck++;
        this.line.dismissAll();
        resolve(undefined);
      };
      const stopWatching = watchForSilence(this.stuckMs, () => this.finished, giveUp);
      const end = (): void => {
        stopWatching();
        this.finished++;
        if (isStuck) this.stuck--;
        this.line.end(begun, stopClock(), performance.now());
      };
      // One read may hang while the disk ends others.
      within(DISK_DEADLINE_MS, this.store.read(keys, NEVER).finally(end)).then(resolve, reject);
    });
  }
}
