import { readdirSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { objectsOf } from '../../../lib/access/passes.js';
import {
  type Command,
  commandsFor,
  LEADER,
  LEASES,
  outcomesFor,
  ROLL_CALL,
  RUNS,
  type TaskOrder,
  tasksFor,
} from '../../../lib/protocol/messages.js';
import { HttpShuffleClient, readPart } from '../../../lib/protocol/shuffle-client.js';
import type { Part, QuerySpec } from '../../../lib/protocol/task-spec.js';
import { NO_FILES } from '../../../lib/sql/engine-pool.js';
import { Stores } from '../../../lib/storage/stores.js';
import { Leaf } from '../../../services/leaf/leaf.js';
import { ENDLESS_SQL, eventually } from '../../support/waiting.js';
import { filesUnder } from '../../support/warehouse.js';
import { startWorkers } from '../../support/workers.js';

const HANDED_BACK = { fault: { kind: 'handedBack' }, error: { code: 'UNAVAILABLE' } };
const NEVER = new AbortController().signal;

function specOf(sql: string, parts: Part[] = []): QuerySpec {
  const read = { kind: 'parts' as const, width: 1, select: ['k0'], parts };
  const inputs = parts.length > 0 ? [{ name: 'input', columns: [{ name: 'i', prototype: 'NULL::BIGINT' }], read }] : [];
  return { sql, inputs, timeZone: 'UTC', access: NO_FILES, output: 'part' };
}

async function setUp({ slots = 1, memoryBytes = 256 * 1024 ** 2, silenceMs = 60_000 } = {}) {
  const workers = startWorkers();
  const { bus, passes } = workers;
  const [node, context] = [await workers.addShuffle(), workers.newContext()];
  const [outcomes, leases] = [workers.overhear(outcomesFor('leader')), workers.overhear(LEASES)];
  const shuffle = new HttpShuffleClient({ silenceMs });
  const options = { pool: 'small', slots, memoryBytes, shuffle, stores: new Stores([]), mirrorBytes: 1024 ** 2 };
  const leaf = new Leaf(context, options);
  leaf.start();
  onTestFinished(() => leaf.stop().then(() => shuffle.close()));

  const outcomesOf = (id: string) => outcomes.filter((outcome) => outcome.id === id);
  const outcomeOf = async (id: string) => {
    await eventually(() => outcomesOf(id).length).toBeGreaterThan(0);
    return outcomesOf(id)[0]!;
  };
  const send = (id: string, spec: string | TaskOrder['spec'], rest: Partial<TaskOrder> = {}) =>
    bus.publish(tasksFor(leaf.id), {
      id,
      queryId: 'job',
      coordinator: 'leader',
      epoch: 1,
      slots: 1,
      target: { node: node.address, run: 'run', name: id },
      pass: passes.issue(objectsOf('run')),
      spec: typeof spec === 'string' ? specOf(spec) : spec,
      ...rest,
    });
  const run = (...order: Parameters<typeof send>) => (send(...order), outcomeOf(order[0]));
  return {
    ...workers,
    leaf,
    shuffle,
    node,
    send,
    run,
    outcomeOf,
    outcomesOf,
    scratch: context.scratch,
    command: (kind: Command['kind'], task: string, epoch = 1) =>
      bus.publish(commandsFor(leaf.id), { kind, task, epoch }),
    async produce(id: string): Promise<Part> {
      // A leaf keeps no result, and so has to fetch this.
      const { extents } = await run(id, { ...specOf('SELECT i FROM range(1000) t(i)'), output: 'result' });
      return { ...extents[0]!, object: { node: node.address, run: 'run', name: id } };
    },
    async lease() {
      bus.publish(ROLL_CALL, null);
      await bus.flush().then(() => bus.flush());
      const { node: role, ...rest } = leases.findLast(({ id }) => id === leaf.id)!;
      return { ...rest, ...role };
    },
  };
}

it('fetches a part once for all the tasks of a run that read it', async () => {
  const { node, produce, run } = await setUp({ slots: 2 });
  const reading = specOf('FROM input', [await produce('source')]);
  const outcomes = [...(await Promise.all([run('a', reading), run('b', reading)])), await run('c', reading)];
  expect(outcomes.map(({ extents }) => extents[0]?.rows)).toEqual([1000, 1000, 1000]);
  expect(node.proxy.requests.filter(({ method }) => method === 'GET')).toHaveLength(1);
});

describe('faults', () => {
  it('names the node that it could not read from, however that failed', async () => {
    const { node, produce, run } = await setUp({ silenceMs: 1000 });
    const part = await produce('source');
    const stored = await node.put('run', 'spec', Buffer.from(JSON.stringify(specOf('SELECT 1'))));
    const input = { fault: { kind: 'input', node: node.address }, error: { code: 'UNAVAILABLE' } };
    const reading = specOf('FROM input', [part]);
    const faults = [
      'reset',
      { cutAfter: 20 },
      { stallAfter: 20 },
      { status: 502 },
      { status: 200, body: 'x' },
    ] as const;
    for (const [index, fault] of faults.entries()) {
      node.proxy.failNext(fault);
      expect(await run(`part-${index}`, reading)).toMatchObject(input);
    }
    node.proxy.failNext({ cutAfter: 20 });
    expect(await run('spec-cut', stored)).toMatchObject(input);
    const lost = { ...part, object: { ...part.object, name: 'lost' } };
    expect(await run('gone', specOf('FROM input', [lost]))).toMatchObject(input);
    expect(await run('spec-whole', stored)).toMatchObject({ extents: [{ rows: 1 }] });
    expect(await run('sound', reading)).toMatchObject({ extents: [{ rows: 1000 }] });
  });

  it('names the node that it could not write to, or that refused its pass', async () => {
    const { node, run, passes } = await setUp({ silenceMs: 1000 });
    const fault = { kind: 'output', node: node.address };
    node.proxy.failNext('reset', 'stall');
    for (const id of ['reset', 'frozen']) expect(await run(id, 'SELECT 1')).toMatchObject({ fault });
    const refused = await run('stranger', 'SELECT 1', { pass: passes.issue(objectsOf('another')) });
    expect(refused).toMatchObject({ fault, error: { code: 'UNAUTHENTICATED' } });
    expect(node.store.usage.objects).toBe(0);
  });

  it("tells a lack of memory from the user's own errors, whatever those say", async () => {
    const { run } = await setUp({ memoryBytes: 32 * 1024 ** 2 });
    expect(await run('large', 'SELECT len(list(i)) FROM range(50000000) t(i)')).toMatchObject({
      fault: { kind: 'memory' },
      error: { code: 'LIMIT_EXCEEDED', message: expect.stringMatching(/32.* MiB.*--memory/) },
    });
    const { error, fault } = await run('own', "SELECT error('Out of Memory Error: No space left on device')");
    expect([error?.code, fault]).toEqual(['INVALID_QUERY', undefined]);
  });
});

describe('stopping a task', () => {
  it.each(['GET', 'PUT'])('ends one that waits for a frozen node to answer a %s', async (method) => {
    const { bus, node, produce, send, command, outcomeOf, scratch } = await setUp();
    const part = await produce('source');
    node.proxy.reset();
    node.proxy.inject((request) => (request.method === method ? 'stall' : undefined));
    send('task', specOf('FROM input', [part]));
    await eventually(() => node.proxy.requests.at(-1)?.method).toBe(method);
    command('stop', 'task');
    expect(await outcomeOf('task')).toMatchObject(HANDED_BACK);
    bus.publish(RUNS, { kind: 'ended', run: 'run', keep: [], keepMs: 0 });
    await eventually(() => readdirSync(scratch)).toEqual([]);
  });

  it('leaves nothing of what it had spilled', async () => {
    const { send, command, outcomeOf, scratch } = await setUp({ memoryBytes: 48 * 1024 ** 2 });
    send('sort', "SELECT i, repeat('x', 200) || i FROM range(1000000000) t(i) ORDER BY hash(i)");
    await eventually(() => filesUnder(scratch).join()).toMatch(/duckdb_temp.*\.(tmp|block)/);
    command('stop', 'sort');
    expect(await outcomeOf('sort')).toMatchObject(HANDED_BACK);
    expect(readdirSync(scratch)).toEqual([]);
  });

  it('reports one that does not heed it as stopped all the same', async () => {
    const { send, command, outcomeOf, lease, shuffle, scratch } = await setUp();
    const writing = new Promise<() => void>((reached) =>
      vi.spyOn(shuffle, 'write').mockImplementation(() => new Promise(reached)),
    );
    send('stubborn', 'SELECT 1');
    const finish = await writing;
    command('stop', 'stubborn');
    expect(await outcomeOf('stubborn')).toMatchObject(HANDED_BACK);
    expect(await lease()).toMatchObject({ usedSlots: 1, tasks: [] });
    finish();
    await eventually(lease).toMatchObject({ usedSlots: 0 });
    expect(readdirSync(scratch)).toEqual([]);
  });

  it('runs twice its slots and one more at once, and the next when one has been stopped', async () => {
    const { send, run, command, outcomeOf, outcomesOf, lease, bus } = await setUp();
    send('long', ENDLESS_SQL);
    expect((await run('beside', 'SELECT 1')).error).toBeUndefined();
    send('other', ENDLESS_SQL);
    send('second', ENDLESS_SQL);
    send('third', 'SELECT 1');
    send('fourth', 'SELECT 1');
    command('stop', 'fourth');
    expect(await outcomeOf('fourth')).toMatchObject(HANDED_BACK);
    expect(await lease()).toMatchObject({ pool: 'small', usedSlots: 1, tasks: ['long', 'other', 'second', 'third'] });
    command('stop', 'second');
    expect((await outcomeOf('third')).error).toBeUndefined();
    expect(outcomesOf('long')).toEqual([]);
    bus.publish(RUNS, { kind: 'ended', run: 'run', keep: [], keepMs: 0 });
    expect(await outcomeOf('long')).toMatchObject(HANDED_BACK);
  });
});

describe('leaders', () => {
  it("stops a deposed leader's tasks, and heeds neither its orders nor its commands", async () => {
    const { bus, send, run, command, outcomeOf, lease, node } = await setUp();
    send('old', ENDLESS_SQL);
    bus.publish(LEADER, { id: 'successor', epoch: 2 });
    expect(await outcomeOf('old')).toMatchObject(HANDED_BACK);
    expect(await run('late', 'SELECT 1')).toMatchObject(HANDED_BACK);
    send('new', ENDLESS_SQL, { epoch: 3 });
    command('stop', 'new', 2);
    bus.publish(LEADER, { id: 'successor', epoch: 2 });
    await run('beside', 'SELECT 1 WHERE false', { epoch: 3 });
    expect(await lease()).toMatchObject({ epoch: 3, tasks: ['new'] });
    expect(node.store.usage.objects).toBe(0);
  });

  it('repeats an outcome when asked, runs no order twice, and says when one never came', async () => {
    const { run, send, command, outcomeOf, outcomesOf, node } = await setUp();
    const outcome = await run('done', 'SELECT 1');
    send('done', 'SELECT 1');
    send('running', ENDLESS_SQL);
    for (const task of ['done', 'running', 'unheard']) command('report', task);
    expect(await outcomeOf('unheard')).toMatchObject({ fault: { kind: 'leaf' } });
    expect([outcomesOf('done'), outcomesOf('running')]).toEqual([[outcome, outcome], []]);
    expect(node.proxy.requests).toHaveLength(1);
  });
});

describe('draining', () => {
  it('finishes what it runs, hands back what still comes, and only then gives its lease up', async () => {
    const { leaf, node, send, run, outcomeOf, lease } = await setUp();
    const uploading = new Promise<() => void>((reached) =>
      node.proxy.inject(() => new Promise((resume) => reached(() => resume(undefined)))),
    );
    send('running', 'SELECT 1');
    const resume = await uploading;
    const drained = leaf.drain(NEVER);
    expect(await run('late', 'SELECT 1')).toMatchObject(HANDED_BACK);
    expect([leaf.isReady, await lease()]).toMatchObject([false, { isDraining: true, ended: false }]);
    resume();
    await drained;
    expect(await outcomeOf('running')).toMatchObject({ extents: [{ rows: 1 }] });
    expect(await lease()).toMatchObject({ ended: true, tasks: [] });
  });

  it('hands back what is left when its time is up', async () => {
    const { leaf, send, outcomeOf, lease } = await setUp();
    send('long', ENDLESS_SQL);
    await lease();
    await leaf.drain(AbortSignal.timeout(50));
    expect(await outcomeOf('long')).toMatchObject(HANDED_BACK);
  });
});

it('copies an output to a second node, and does without the copy when that node fails or is frozen', async () => {
  const { run, addShuffle, client, node } = await setUp();
  const second = await addShuffle();
  const { extents } = await run('copied', 'FROM range(1000)', { copyTo: second.address });
  const bytesOn = (address: string) =>
    readPart(client, { ...extents[0]!, object: { node: address, run: 'run', name: 'copied' } });
  expect(await bytesOn(second.address)).toEqual(await bytesOn(node.address));
  second.proxy.failNext('reset', 'stall');
  for (const id of ['reset', 'frozen'])
    expect((await run(id, 'SELECT 1', { copyTo: second.address })).error).toBeUndefined();
  expect([node.store.usage.objects, second.store.usage.objects]).toEqual([3, 1]);
});
