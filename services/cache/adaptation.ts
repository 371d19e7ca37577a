import { sum } from '../../lib/basics/collections.js';

/** A read that waits no longer than this, or while the disk gives this much, shows nothing that a busy machine would not. */
const [HEALTHY_WAIT_MS, HEALTHY_BYTES_PER_MS] = [20, 200_000];
/** A disk is slow after this many slow reads or bytes in a row, if they end over this long: one stall holds up many at once. */
const [SLOW_READS, SLOW_BYTES, SLOW_FOR_MS] = [4, 8 * 1024 * 1024, 250];
const HEALTHY_READS = 16;
const SAMPLES = 32;
/** A disk that is given no reads would never be seen to recover. */
const PROBE_EVERY_MS = 1000;

/** A read that flash has been given. */
export interface Begun {
  readonly bytes: number;
  /** What flash had served by then. */
  readonly servedBytes: number;
}

/**
 * Decides when a hit is better read from the origin. Flash is a queue with a measured rate, and takes each request that it
 * would finish first. So it stays busy, the origin takes the overflow, and their throughputs add up. Times are milliseconds
 * on any one clock.
 */
export class Adaptation {
  /** Until a disk has proved slow, nothing is diverted, whatever the estimates say. */
  isSlow = false;
  /** What the disk has been given, and has not finished. */
  queuedBytes = 0;
  private servedBytes = 0;
  /** When the queue last moved, or began to fill. */
  private movedAt = 0;
  private readonly samples: { readonly bytes: number; readonly ms: number }[] = [];
  private streak = { isSlow: false, reads: 0, bytes: 0, since: 0 };

  /** Whether the disk would need longer than `originMs` for what it has been given and `bytes` more. */
  diverts(bytes: number, originMs: number, now: number): boolean {
    if (!this.isSlow) return false;
    const seemsWell = !this.streak.isSlow && this.streak.reads > 1;
    if (this.queuedBytes === 0 && (seemsWell || now - this.movedAt >= PROBE_EVERY_MS)) return false;
    const msPerByte = sum(this.samples, ({ ms }) => ms) / sum(this.samples, (sample) => sample.bytes);
    // A queue that is overdue is taken to need as long again.
    const aheadMs = this.queuedBytes === 0 ? 0 : Math.abs(this.queuedBytes * msPerByte - (now - this.movedAt));
    return aheadMs + bytes * msPerByte > originMs;
  }

  begin(bytes: number, now: number): Begun {
    if (this.queuedBytes === 0) this.movedAt = now;
    this.queuedBytes += bytes;
    return { bytes, servedBytes: this.servedBytes };
  }

  /** `waitedMs` is the part of the read's time in which the process had the means to go on, and only the disk held it up. */
  end({ bytes, servedBytes }: Begun, waitedMs: number, now: number): void {
    this.queuedBytes -= bytes;
    this.servedBytes += bytes;
    if (this.samples.push({ bytes, ms: now - this.movedAt }) > SAMPLES) this.samples.shift();
    this.movedAt = now;
    const isSlow = waitedMs > Math.max(HEALTHY_WAIT_MS, (this.servedBytes - servedBytes) / HEALTHY_BYTES_PER_MS);
    if (isSlow !== this.streak.isSlow) this.streak = { isSlow, reads: 0, bytes: 0, since: now };
    const reads = ++this.streak.reads;
    const isEnough = (this.streak.bytes += bytes) >= SLOW_BYTES || reads >= SLOW_READS;
    if (isSlow) this.isSlow ||= isEnough && now - this.streak.since >= SLOW_FOR_MS;
    else this.isSlow &&= reads < HEALTHY_READS;
  }
}
