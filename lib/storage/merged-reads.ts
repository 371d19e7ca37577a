/** Reads ranges of a file from its store in few requests. */
import pLimit from 'p-limit';
import { allOrNone } from '../basics/all-or-none.js';
import { firstIndex, present } from '../basics/collections.js';
import { lengthOf, type Range, RangeSet, totalLength } from '../basics/ranges.js';
import { NunatakError, unreadable } from '../errors.js';
import type { FileRef, ObjectStore } from './object-store.js';

export type RangeReader = Pick<ObjectStore, 'read'>;

const WIDEST_GAP_BYTES = 1024 * 1024;
export const LONGEST_SPAN_BYTES = 8 * 1024 * 1024;
/** The gaps that are fetched come to at most this share of what is wanted, or a few narrow columns would cost whole files. */
const WASTED_SHARE = 0.1;
const CONCURRENT_REQUESTS = 16;

/** The requests that cover the ranges, in order. The narrowest gaps are closed first. A range is never cut. */
export function spansOf(ranges: readonly Range[]): Range[] {
  const sorted = ranges.toSorted((a, b) => a[0] - b[0] || a[1] - b[1]);
  const wanted = new RangeSet(sorted);
  const gaps = wanted.lacks([[sorted[0]?.[0] ?? 0, wanted.ranges.at(-1)?.[1] ?? 0]]);
  let spare = totalLength(wanted.ranges) * WASTED_SHARE;
  const closed = new Set(
    gaps
      .sort((a, b) => lengthOf(a) - lengthOf(b))
      .filter((gap) => lengthOf(gap) <= WIDEST_GAP_BYTES && (spare -= lengthOf(gap)) >= 0)
      .map(([start]) => start),
  );
  const spans: [number, number][] = [];
  for (const [start, end] of sorted) {
    const last = spans.at(-1);
    if (last && end <= last[1]) continue;
    if (last && (start <= last[1] || closed.has(last[1])) && end - last[0] <= LONGEST_SPAN_BYTES) last[1] = end;
    else spans.push([start, end]);
  }
  return spans;
}

/**
 * The bytes of each range. Neighbours share memory, so a caller that keeps one copies it. Fails with `BAD_DATA` when the
 * file turns out not to be of the size stated.
 */
export async function readMerged(
  store: RangeReader,
  file: FileRef,
  ranges: readonly Range[],
  signal: AbortSignal,
): Promise<Buffer[]> {
  const spans = spansOf(ranges);
  const limit = pLimit(CONCURRENT_REQUESTS);
  const bodies = await allOrNone(spans, signal, (span, stop) => limit(() => readExactly(store, file, span, stop)));
  return ranges.map(([start, end]) => {
    const index = firstIndex(spans.length, (at) => (spans[at]?.[1] ?? end) >= end);
    const [from] = present(spans[index], 'a span');
    return present(bodies[index], 'a body').subarray(start - from, end - from);
  });
}

/** At the file's end it asks for one byte more, which shows at no cost whether the file is longer than stated. */
async function readExactly(
  store: RangeReader,
  file: FileRef,
  [start, end]: Range,
  signal?: AbortSignal,
): Promise<Buffer> {
  signal?.throwIfAborted();
  const { location, size, version } = file;
  const length = end - start + (end === size ? 1 : 0);
  const bytes = await store.read(location, start, length, { version, signal }).catch(unreadable(location));
  if (bytes.length === end - start) return bytes;
  const fault = bytes.length < end - start ? 'is cut short' : 'is too long';
  throw new NunatakError('BAD_DATA', `${location} ${fault}: it is recorded as having ${size} bytes`);
}
