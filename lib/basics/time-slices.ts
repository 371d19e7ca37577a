/** Lets long work share the event loop. All such work in a process shares one slice, so more of it makes no longer stall. */
import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 4;

let endsAt = 0;
let next: Promise<void> | undefined;

export function isSliceOver(): boolean {
  return performance.now() > endsAt;
}

/** Waits until timers and sockets have had their turn. */
export async function nextSlice(signal?: AbortSignal): Promise<void> {
  next ??= setImmediate().then(() => {
    next = undefined;
    endsAt = performance.now() + SLICE_MS;
  });
  await next;
  signal?.throwIfAborted();
}

/** Calls `step` with each number below `count`. A step should take microseconds. */
export async function repeatInSlices(
  count: number,
  signal: AbortSignal | undefined,
  step: (index: number) => void,
): Promise<void> {
  for (let index = 0; index < count; index++) {
    if (index % 16 === 0 && isSliceOver()) await nextSlice(signal);
    step(index);
  }
}
