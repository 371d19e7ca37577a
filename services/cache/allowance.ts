import { BusyError } from '../../lib/errors.js';

const MOST_WAITERS = 1024;

interface Waiter {
  readonly bytes: number;
  enter(): void;
}

/** Bounds the bytes that requests have in memory at once. They get their turns in order. */
export class Allowance {
  private readonly waiters = new Set<Waiter>();
  private takenBytes = 0;

  constructor(private readonly bytes: number) {}

  /** Resolves when there is room, which is held until `until` aborts. More than the whole allowance is let in alone. */
  take(bytes: number, until: AbortSignal): Promise<void> {
    return new Promise((enter, reject) => {
      until.throwIfAborted();
      if (this.waiters.size >= MOST_WAITERS) throw new BusyError('The cache node has too many requests waiting');
      const waiter = { bytes, enter };
      until.addEventListener('abort', () => {
        if (this.waiters.delete(waiter)) reject(until.reason as Error);
        else this.takenBytes -= bytes;
        this.letIn();
      });
      this.waiters.add(waiter);
      this.letIn();
    });
  }

  private letIn(): void {
    for (const waiter of this.waiters) {
      if (this.takenBytes > 0 && this.takenBytes + waiter.bytes > this.bytes) return;
      this.waiters.delete(waiter);
      this.takenBytes += waiter.bytes;
      waiter.enter();
    }
  }
}
