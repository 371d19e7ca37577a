import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { BusyError } from '../../../../lib/errors.js';
import { Admission } from '../../../../services/coordinator/scheduling/admission.js';
import { DEFAULT_SHARING } from '../../../../services/coordinator/scheduling/sharing-config.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const interactive = { reservation: 'default', isBatch: false };
const { signal } = new AbortController();
const oneAtATime = () =>
  new Admission({ ...DEFAULT_SHARING, maxRunningQueries: 1, maxQueuedQueries: 2, queueSeconds: 30 }, () => 8);

it('lets queries in by their order, one for each that ends', async () => {
  const admission = oneAtATime();
  const first = await admission.enter(interactive, signal);
  const [second] = [admission.enter(interactive, signal), admission.enter(interactive, signal)];
  await vi.advanceTimersByTimeAsync(5000);
  expect(admission.load).toEqual([{ reservation: 'default', running: 1, queued: 2 }]);
  first();
  first();
  await second;
  expect(admission.load).toMatchObject([{ running: 1, queued: 1 }]);
});

it('refuses a query when its own queue is full, unless an earlier leader took it', async () => {
  const admission = oneAtATime();
  for (let count = 0; count < 3; count++) void admission.enter(interactive, signal);
  const refusal = admission.enter(interactive, signal);
  await expect(refusal).rejects.toBeInstanceOf(BusyError);
  await expect(refusal).rejects.toThrow('The queue of the reservation "default" is full, with 1 running and 2 waiting');
  void admission.enter(interactive, signal, { isResumed: true });
  await admission.enter({ ...interactive, isBatch: true }, signal);
  await admission.enter({ ...interactive, reservation: 'other' }, signal);
  expect(admission.load.map(({ queued }) => queued)).toEqual([3, 0, 0]);
});

it('takes a query off the queue when it is cancelled or has waited too long', async () => {
  const admission = oneAtATime();
  const cancel = new AbortController();
  const release = await admission.enter(interactive, signal);
  const outcomes = Promise.allSettled([cancel.signal, signal].map((each) => admission.enter(interactive, each)));
  cancel.abort('cancelled');
  await vi.advanceTimersByTimeAsync(30_000);
  expect(await outcomes).toMatchObject([{ reason: 'cancelled' }, { reason: { code: 'LIMIT_EXCEEDED' } }]);
  release();
  expect(admission.load).toMatchObject([{ running: 0, queued: 0 }]);
});

it('by default lets more in once those that run have proved long, up to a ceiling', async () => {
  const admission = new Admission(DEFAULT_SHARING, () => 10);
  for (let count = 0; count < 400; count++) void admission.enter(interactive, new AbortController().signal);
  const running = [];
  for (const ms of [0, 1000, 60_000]) {
    await vi.advanceTimersByTimeAsync(ms);
    running.push(admission.load[0]?.running);
  }
  expect(running).toEqual([20, 40, 320]);
});
