/**
 * The real scheduler and recovery on a simulated clock, over leaves and shuffle nodes that are written fakes. A row is a
 * number, and a task gives its rows in another order each time that it runs.
 */
import { Readable } from 'node:stream';
import { pino } from 'pino';
import { onTestFinished, vi } from 'vitest';
import { groupBy } from '../../../../lib/basics/collections.js';
import { NunatakError } from '../../../../lib/errors.js';
import { Grants } from '../../../../lib/protocol/grants.js';
import { holdLease } from '../../../../lib/protocol/leases.js';
import { LocalBus } from '../../../../lib/protocol/local-bus.js';
import { commandsFor, LEASES, outcomesFor, type TaskOrder } from '../../../../lib/protocol/messages.js';
import { type TaskOutcome, tasksFor } from '../../../../lib/protocol/messages.js';
import type { ShuffleClient } from '../../../../lib/protocol/shuffle-client.js';
import type { ObjectRef, Part, QuerySpec } from '../../../../lib/protocol/task-spec.js';
import { Warmth } from '../../../../services/coordinator/planning/warmth.js';
import { emptyStats } from '../../../../services/coordinator/jobs/job-record.js';
import { RecoverableRun } from '../../../../services/coordinator/running/recoverable-run.js';
import type { Task } from '../../../../services/coordinator/running/run.js';
import { Nodes } from '../../../../services/coordinator/scheduling/nodes.js';
import { Scheduler } from '../../../../services/coordinator/scheduling/scheduler.js';
import { Random } from '../../../differential/random.js';

export interface Program {
  /** Tells tasks apart. */
  name?: string;
  rows?: number[];
  /** How many random rows it adds. */
  draws?: number;
  partitions?: number;
  ms?: number;
}

type Read = Part & { range?: readonly [number, number] };
export type Failure = Pick<TaskOutcome, 'error' | 'fault'>;

const STEP_MS = 50;

/** It gives the rows of its program and of its inputs. */
export function toyTask(program: Program, parts: readonly Read[] = [], bytesIn = 0): Task {
  const inputs = [
    { name: 'input', columns: [], read: { kind: 'parts' as const, width: 1, select: [], parts: [...parts] } },
  ];
  const access = { directories: [], files: [] };
  return {
    spec: { sql: JSON.stringify(program), inputs, timeZone: 'UTC', access, output: 'part' },
    rowsIn: 0,
    bytesIn,
  };
}

export class ToyCluster {
  readonly started: { leaf: string; program: Program; order: TaskOrder }[] = [];
  /** Decides the fate of each attempt, in place of its program. */
  interfere: (program: Program, order: TaskOrder, leaf: string) => Failure | number | undefined = () => undefined;
  readonly bus = new LocalBus();
  private readonly stores = new Map<string, Map<string, Buffer>>();
  private readonly ends = new Map<string, () => void>();
  private readonly silenced = new Set<string>();
  private readonly random: Random;
  private readonly nodes;
  private readonly scheduler;

  constructor(seed = 0) {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'setTimeout', 'clearTimeout', 'performance'] });
    onTestFinished(() => void vi.useRealTimers());
    this.random = new Random(seed);
    this.nodes = new Nodes({ bus: this.bus, log: pino({ level: 'silent' }) });
    this.scheduler = new Scheduler('coordinator', this.bus, this.nodes, { epoch: 1, holds: () => true });
    this.nodes.start();
    const publish = this.bus.publish.bind(this.bus);
    this.bus.publish = (channel, message) => {
      if (channel !== LEASES || !this.silenced.has((message as { id: string }).id)) publish(channel, message);
    };
  }

  addShuffle(...addresses: string[]) {
    for (const address of addresses) {
      const lease = holdLease(this.bus, address, () => ({ role: 'shuffle', address }));
      this.stores.set(address, new Map());
      this.ends.set(address, () => (lease.release(), this.stores.delete(address)));
    }
    return this;
  }

  addLeaf(id: string, slots = 1) {
    const running = new Map<string, (failure?: Failure) => void>();
    const stops = [
      this.bus.subscribe(tasksFor(id), (order) => {
        const spec = 'object' in order.spec ? JSON.parse(`${this.bytesOf(order.spec)}`) : order.spec;
        const program = JSON.parse(spec.sql) as Program;
        this.started.push({ leaf: id, program, order });
        const fate = this.interfere(program, order, id);
        const elapsedMs = typeof fate === 'number' ? fate : (program.ms ?? 100);
        const end = (failure = typeof fate === 'object' ? fate : undefined) => {
          clearTimeout(timer);
          running.delete(order.id);
          if (this.silenced.has(id)) return;
          const made = failure ?? this.execute(program, spec, order.target);
          const outcome = { id: order.id, elapsedMs, bytesScanned: 0, bytesFromOrigin: 0, extents: [], ...made };
          this.bus.publish(outcomesFor(order.coordinator), outcome);
        };
        const timer = setTimeout(end, elapsedMs);
        running.set(order.id, end);
      }),
      this.bus.subscribe(commandsFor(id), ({ kind, task }) => {
        if (kind === 'stop') running.get(task)?.(mishap({ kind: 'handedBack' }));
      }),
      holdLease(this.bus, id, () => {
        const sizes = { slots, usedSlots: 0, slotMemoryBytes: 1, mirrorBytes: 1 };
        return { role: 'leaf', pool: 'default', epoch: 1, ...sizes, tasks: [...running.keys()] };
      }).release,
    ];
    this.ends.set(id, () => stops.forEach((stop) => stop()));
    return this;
  }

  /** Without a word, so that its lease has to run out. */
  kill(id: string) {
    this.silenced.add(id);
    this.ends.get(id)!();
  }

  newRun(leafSlots = 1) {
    const { bus, nodes, scheduler } = this;
    const shuffle: ShuffleClient = {
      write: async ({ node, name }, _, body) => {
        const bytes = Buffer.concat(await Readable.from(body).toArray());
        if (!this.stores.get(node)?.set(name, bytes)) throw new NunatakError('UNAVAILABLE', `${node} is gone`);
      },
      read: async (object, offset, length) => Readable.from([this.bytesOf({ object, offset, length })]),
    };
    const grants = new Grants('coordinator', bus);
    const cluster = {
      bus,
      nodes,
      scheduler,
      shuffle,
      grants,
      epoch: 1,
      warmth: new Warmth(),
      passFor: () => undefined,
    };
    const claimant = { job: 'job', reservation: 'default', pool: 'default', isBatch: false };
    const [stats, signal] = [emptyStats(), new AbortController().signal];
    return {
      stats,
      run: new RecoverableRun('job_1_0', cluster, { claimant, leafSlots, signal, stats, onTaskStart() {} }),
    };
  }

  rowsOf(parts: readonly Read[]) {
    return parts.flatMap((part) => (JSON.parse(`${this.bytesOf(part)}`) as number[]).slice(...(part.range ?? [])));
  }

  /** How often each program has begun. */
  runsByName() {
    const groups = groupBy(this.started, ({ program }) => program.name);
    return Object.fromEntries([...groups].map(([name, runs]) => [name, runs.length]));
  }

  /** Lets time pass until the work is done. */
  async finish<T>(work: Promise<T>) {
    let isDone = false;
    void Promise.allSettled([work]).then(() => (isDone = true));
    for (let passed = 0; passed < 600_000; passed += STEP_MS) {
      for (let turn = 0; turn < 5; turn++) await this.bus.flush();
      if (isDone) return work;
      vi.advanceTimersByTime(STEP_MS);
    }
    throw new Error('The work never ended');
  }

  private bytesOf({ object: { node, name }, offset, length }: Pick<Part, 'object' | 'offset' | 'length'>) {
    const bytes = this.stores.get(node)?.get(name);
    if (!bytes) throw new NunatakError('UNAVAILABLE', `${node} is gone`);
    return bytes.subarray(offset, offset + length);
  }

  private execute({ rows = [], draws = 0, partitions = 1 }: Program, spec: QuerySpec, target: ObjectRef) {
    const parts = spec.inputs.flatMap(({ read }) => (read.kind === 'parts' ? read.parts : []));
    const gone = parts.find(({ object }) => !this.stores.has(object.node));
    if (gone) return mishap({ kind: 'input', node: gone.object.node });
    const drawn = Array.from({ length: draws }, () => this.random.integer(0, 1e6));
    const groups = groupBy(this.random.shuffle([...rows, ...drawn, ...this.rowsOf(parts)]), (row) => row % partitions);
    let text = '';
    const extents = [...groups].map(([partition, own]) => {
      const offset = text.length;
      text += JSON.stringify(own);
      return { partition, offset, length: text.length - offset, rows: own.length };
    });
    const store = this.stores.get(target.node)?.set(target.name, Buffer.from(text));
    return store ? { extents } : mishap({ kind: 'output', node: target.node });
  }
}

export function mishap(fault: TaskOutcome['fault']): Failure {
  if (fault?.kind === 'memory') return { error: { code: 'LIMIT_EXCEEDED', message: 'Out of memory' }, fault };
  return { error: { code: 'UNAVAILABLE', message: 'Out of reach' }, fault };
}
