import { pino } from 'pino';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import type { ErrorBody } from '../../../lib/errors.js';
import { Grants } from '../../../lib/protocol/grants.js';
import { holdLease, LEASE_MS } from '../../../lib/protocol/leases.js';
import { LocalBus } from '../../../lib/protocol/local-bus.js';
import { type Lease, LEASES, outcomesFor, PROTOCOL_VERSION } from '../../../lib/protocol/messages.js';
import { type Part, type TaskOrder, tasksFor } from '../../../lib/protocol/messages.js';
import { readPart } from '../../../lib/protocol/shuffle-client.js';
import { emptyStats } from '../../../services/coordinator/job-records.js';
import { Nodes } from '../../../services/coordinator/nodes.js';
import { Run } from '../../../services/coordinator/run.js';
import { Scheduler } from '../../../services/coordinator/scheduler.js';
import { ShuffleStore } from '../../../services/shuffle/shuffle-store.js';

// The leaves here are written fakes, since these tests are about remote faults and the clock.
let bus: LocalBus;
let nodes: Nodes;
let scheduler: Scheduler;
let shuffle: ShuffleStore;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'setTimeout', 'clearTimeout'] });
  bus = new LocalBus();
  nodes = new Nodes({ bus, log: pino({ level: 'silent' }) });
  scheduler = new Scheduler('coordinator', bus, nodes);
  shuffle = new ShuffleStore('unused', Infinity);
  nodes.start();
});
afterEach(() => void vi.useRealTimers());

async function settle() {
  for (let turn = 0; turn < 10; turn++) await bus.flush();
}

async function pass(ms: number) {
  for (let passed = 0; passed < ms; passed += 1000) {
    await settle();
    vi.advanceTimersByTime(1000);
  }
  await settle();
}

const addShuffle = (address: string) => holdLease(bus, address, () => ({ role: 'shuffle', address }));
const announceOnce = (id: string, node: Lease['node'], version = PROTOCOL_VERSION) =>
  bus.publish(LEASES, { id, version, ended: false, node });
const oneSlot = (tasks: string[] = []): Lease['node'] => ({
  role: 'leaf',
  slots: 1,
  slotMemoryBytes: 1,
  mirrorBytes: 1,
  tasks,
});
const unavailable: ErrorBody = { code: 'UNAVAILABLE', message: 'Out of reach' };

function addLeaf(id: string, answer: (order: TaskOrder) => ErrorBody | 'succeed' | 'hold' | 'lose' = () => 'succeed') {
  const orders: TaskOrder[] = [];
  const held: string[] = [];
  bus.subscribe(tasksFor(id), (order) => {
    orders.push(order);
    const reply = answer(order);
    if (reply === 'hold') held.push(order.id);
    if (reply === 'hold' || reply === 'lose') return;
    const extents = [{ partition: 0, offset: 0, length: 1, rows: 1 }];
    const error = reply === 'succeed' ? undefined : reply;
    bus.publish(outcomesFor(order.coordinator), {
      id: order.id,
      elapsedMs: 1,
      extents,
      error,
      bytesScanned: 0,
      bytesFromOrigin: 0,
    });
  });
  return { orders, leave: holdLease(bus, id, () => oneSlot(held)) };
}

function runStage(tasks = 1, sql = 'SELECT 1') {
  const options = { isBatch: false, signal: new AbortController().signal, stats: emptyStats(), onTaskStart() {} };
  const spec = { sql, inputs: [], timeZone: 'UTC', access: { directories: [], files: [] }, output: 'part' as const };
  const all = Array(tasks).fill({ spec, rowsIn: 0, bytesIn: 0 });
  return new Run('job_0', { bus, nodes, scheduler, shuffle, grants: new Grants('coordinator', bus) }, options).stage(
    { id: 1, isResult: false },
    all,
  );
}

const names = (parts: Part[]) => parts.map(({ object }) => object.name);

it('waits for nodes to come, but not for those of another version', async () => {
  const stage = runStage();
  addShuffle('s');
  announceOnce('old', oneSlot(), '0/old');
  await settle();
  expect(nodes.canRunTasks).toBe(false);
  addLeaf('a');
  expect(names(await stage)).toEqual(['1-0-1']);
});

it("runs a silent leaf's task elsewhere when its lease ends, and names only that attempt", async () => {
  addShuffle('s');
  announceOnce('killed', oneSlot());
  const stage = runStage();
  await settle();
  const { orders } = addLeaf('b');
  await pass(LEASE_MS - 1000);
  expect(orders).toEqual([]);
  await pass(2000);
  expect(names(await stage)).toEqual(['1-0-2']);
});

it('leaves a long task alone, and sends one again that its leaf never got', async () => {
  addShuffle('s');
  const slow = addLeaf('slow', () => 'hold');
  const deaf = addLeaf('deaf', () => (deaf.orders.length === 1 ? 'lose' : 'succeed'));
  void runStage(2);
  await pass(3 * LEASE_MS);
  expect([slow.orders.length, deaf.orders.length]).toEqual([1, 2]);
});

it('tries three times when a node is out of reach, and once when the query is at fault', async () => {
  addShuffle('s');
  let error = unavailable;
  const { orders } = addLeaf('a', () => error);
  await expect(runStage()).rejects.toThrow('A task failed 3 times. Out of reach');
  expect(orders.splice(0)).toHaveLength(3);
  error = { code: 'INVALID_QUERY', message: 'Wrong' };
  await expect(runStage()).rejects.toMatchObject(error);
  expect(orders).toHaveLength(1);
});

it('writes to another shuffle node when one fails', async () => {
  for (const address of ['dead', 'alive']) addShuffle(address);
  addLeaf('a', ({ target }) => (target.node === 'dead' ? unavailable : 'succeed'));
  expect((await runStage(40)).map(({ object }) => object.node)).toEqual(Array(40).fill('alive'));
});

it('passes over a shuffle node that is late with its lease', async () => {
  announceOnce('late', { role: 'shuffle', address: 'late' });
  addShuffle('punctual');
  await pass(LEASE_MS / 2);
  expect([nodes.shuffles.size, nodes.pickShuffle(), nodes.pickShuffle()]).toEqual([2, 'punctual', 'punctual']);
});

it('fails a query that waits for a slot when the last leaf leaves and no other comes', async () => {
  const deadline = new AbortController();
  vi.spyOn(AbortSignal, 'timeout').mockReturnValue(deadline.signal);
  addShuffle('s');
  const { leave } = addLeaf('a', () => 'hold');
  await settle();
  const outcomes = Promise.allSettled([runStage(), runStage()]);
  await settle();
  leave();
  await settle();
  deadline.abort();
  const reason = { code: 'UNAVAILABLE', message: expect.stringContaining('No leaf node is running') };
  expect(await outcomes).toMatchObject([{ reason }, { reason }]);
  vi.restoreAllMocks();
});

it('puts a spec that is too large for a message in the shuffle service', async () => {
  addShuffle('s');
  const { orders } = addLeaf('a');
  const sql = `SELECT '${'é'.repeat(200_000)}'`;
  await runStage(1, sql);
  expect(JSON.stringify(orders).length).toBeLessThan(1000);
  expect(JSON.parse(`${await readPart(shuffle, orders[0]!.spec as Part)}`).sql).toBe(sql);
});
