/** How fast the origin is, from the requests that were made of it anyway. */
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { sum } from '../basics/collections.js';
import { splitLocation } from '../storage/locations.js';
import type { RangeReader } from '../storage/merged-reads.js';

/** Of one request among those that were running with it, so a link that is full shows as a slow one. */
export const paceSchema = z.object({ latencyMs: z.number().min(0), msPerByte: z.number().min(0) });
export type Pace = z.infer<typeof paceSchema>;

/** What is assumed of an object store until it has been measured. */
export const USUAL_PACE: Pace = { latencyMs: 30, msPerByte: 1 / 80_000 };

/** The assumption weighs as much as one request of this size, since small requests say nothing of throughput. */
const ASSUMED_BYTES = 256 * 1024;
const SAMPLES = 16;
/** An origin that was slow once is avoided, and so would never be seen to recover. */
const STALE_MS = 30_000;
const BUCKETS = 256;

interface Sample {
  readonly bytes: number;
  readonly ms: number;
  readonly at: number;
}

export function msToRead({ latencyMs, msPerByte }: Pace, bytes: number): number {
  return latencyMs + bytes * msPerByte;
}

/** By bucket. Times are milliseconds on any one clock. */
export class OriginPaces {
  private readonly samples = new LRUCache<string, Sample[]>({ max: BUCKETS });

  note(location: string, bytes: number, ms: number, now: number): void {
    const { bucket } = splitLocation(location);
    this.samples.set(bucket, [...(this.samples.get(bucket) ?? []).slice(1 - SAMPLES), { bytes, ms, at: now }]);
  }

  /** The quickest recent request gives the latency, and a least-squares line from there the time for a byte. */
  of(location: string, now: number): Pace | undefined {
    const recent = this.samples.get(splitLocation(location).bucket)?.filter(({ at }) => now - at < STALE_MS);
    if (!recent?.length) return undefined;
    const latencyMs = Math.min(...recent.map(({ ms }) => ms));
    const excess = sum(recent, ({ bytes, ms }) => bytes * (ms - latencyMs)) + ASSUMED_BYTES ** 2 * USUAL_PACE.msPerByte;
    return { latencyMs, msPerByte: excess / (sum(recent, ({ bytes }) => bytes ** 2) + ASSUMED_BYTES ** 2) };
  }
}

/** The same store, which tells `note` of each read that succeeds. */
export function timed(store: RangeReader, note: (location: string, bytes: number, ms: number) => void): RangeReader {
  return {
    async read(location, offset, length, options) {
      const startedAt = performance.now();
      const bytes = await store.read(location, offset, length, options);
      note(location, bytes.length, performance.now() - startedAt);
      return bytes;
    },
  };
}
