import { once } from 'node:events';
import { pino } from 'pino';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { ApiError, type KubeApi } from '../../../../services/operator/kube/api.js';
import { Election } from '../../../../services/operator/kube/election.js';
import type { KubeObject } from '../../../../services/operator/kube/objects.js';

// Fake timers do not reach this module.
vi.mock('node:timers/promises', () => ({
  setTimeout: (ms: number, value: unknown, { signal }: { signal: AbortSignal }) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      setTimeout(resolve, ms, value);
      signal.addEventListener('abort', reject);
    }),
}));
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Candidates for one lease, each of which can be cut off from it. */
function candidates(...names: string[]) {
  let [lease, version]: [KubeObject | undefined, number] = [undefined, 0];
  const [leading, cutOff] = [new Set<string>(), new Set<string>()];
  const write = (object: KubeObject) => {
    if (object.metadata.resourceVersion !== lease?.metadata.resourceVersion) throw new ApiError(409, 'conflict');
    return (lease = { ...object, metadata: { ...object.metadata, resourceVersion: `${++version}` } });
  };
  const all = names.map((name) => {
    const call = (work: (object: KubeObject) => unknown) => async (object: KubeObject) => {
      if (cutOff.has(name)) throw new Error('unreachable');
      return work(object);
    };
    const api = { get: call(() => lease), create: call(write), replace: call(write) } as unknown as KubeApi;
    const stop = new AbortController();
    const election = new Election(api, { namespace: 'n', name: 'lease' }, name, pino({ level: 'silent' }));
    const ended = election.lead(stop.signal, async (term) => {
      leading.add(name);
      await once(term, 'abort');
      leading.delete(name);
    });
    return { stop, ended: ended.catch((error: Error) => error.message) };
  });
  return {
    all,
    cutOff,
    after: (seconds: number) => vi.advanceTimersByTimeAsync(seconds * 1000).then(() => [...leading]),
  };
}

it('keeps one leader, and has the next as soon as that stops', async () => {
  const { all, after } = candidates('a', 'b');
  expect(await after(100)).toEqual(['a']);
  all[0]!.stop.abort();
  expect(await after(3)).toEqual(['b']);
  expect(await all[0]!.ended).toBeUndefined();
});

it('has a leader that is cut off give up before another takes over', async () => {
  const { all, cutOff, after } = candidates('a', 'b');
  await after(5);
  cutOff.add('a');
  expect([await after(8), await after(3), await after(10)]).toEqual([['a'], [], ['b']]);
  expect(await all[0]!.ended).toMatch('Lost the lease');
});
