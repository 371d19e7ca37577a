import { Counter, Gauge, type Registry } from 'prom-client';
import { unique } from '../../../lib/basics/collections.js';
import type { Usage } from './ledger.js';
import type { Nodes } from './nodes.js';
import type { Scheduler } from './scheduler.js';

type Sample = [labels: Record<string, string>, value: number];

/** `current` gives the scheduler while this coordinator leads. On any other, only the figures from leases are above zero. */
export function registerSchedulingMetrics(metrics: Registry, nodes: Nodes, current: () => Scheduler | undefined): void {
  /** Samples with the same labels add up. */
  const register = (name: string, help: string, labelNames: string[], read: () => Sample[]): void => {
    const collect = (): void => {
      metric.reset();
      for (const [labels, value] of read()) metric.inc(labels, value);
    };
    const options = { name: `nunatak_${name}`, help, labelNames, registers: [metrics], collect };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
  };
  const total = (name: string, help: string, read: () => number): void =>
    register(name, help, [], () => [[{}, read()]]);

  const loads = (): Scheduler['poolLoads'] => current()?.poolLoads ?? [];
  // A pool without leaves reads zero, and not nothing, for whatever scales it.
  const pools = (): string[] =>
    unique(['default', ...(current()?.sharing.pools ?? []).map(({ name }) => name), ...nodes.poolNames]);
  const byPool = (read: (pool: string) => number): Sample[] => pools().map((pool) => [{ pool }, read(pool)]);
  const usage = (field: Exclude<keyof Usage, 'reservation'>, by: 'pool' | 'both'): Sample[] =>
    loads().flatMap(({ pool, usage: all }) =>
      all.map((each): Sample => [by === 'pool' ? { pool } : { pool, reservation: each.reservation }, each[field]]),
    );
  const queries = (field: 'running' | 'queued'): Sample[] => [
    [{ reservation: 'default' }, 0],
    ...(current()?.admission.load ?? []).map((lane): Sample => [{ reservation: lane.reservation }, lane[field]]),
  ];
  const byReservation = (field: 'usedSlots' | 'queuedTasks'): Sample[] => [
    ...pools().map((pool): Sample => [{ pool, reservation: 'default' }, 0]),
    ...usage(field, 'both'),
  ];

  total('leaves', 'Leaves that hold a lease', () => nodes.leaves.size);
  total('shuffle_nodes', 'Shuffle nodes that hold a lease', () => nodes.shuffles.size);
  total('cache_nodes', 'Cache nodes that hold a lease', () => nodes.caches.size);
  total('slots', 'Slots of the leaves that are not draining', () => nodes.slots);
  total('slots_used', 'Slots that tasks hold', () => current()?.load.usedSlots ?? 0);
  total(
    'tasks_queued',
    'Tasks that wait for a slot, and queries that wait for a first leaf',
    () => (current()?.load.queuedTasks ?? 0) + nodes.awaitedPools.length,
  );

  register('pool_slots', "Slots of a pool's leaves that are not draining", ['pool'], () =>
    byPool((pool) => nodes.capacityNow(pool)?.slots ?? 0),
  );
  register('pool_slots_used', 'Slots that tasks hold', ['pool'], () => [
    ...byPool(() => 0),
    ...usage('usedSlots', 'pool'),
  ]);
  register('pool_tasks_running', 'Tasks that run', ['pool'], () => [
    ...byPool(() => 0),
    ...usage('runningTasks', 'pool'),
  ]);
  register('pool_tasks_queued', 'Tasks that wait for a slot, and queries that wait for a first leaf', ['pool'], () => [
    ...byPool(() => 0),
    ...usage('queuedTasks', 'pool'),
    ...nodes.awaitedPools.map((pool): Sample => [{ pool }, 1]),
  ]);
  register('pool_take_backs_total', 'Tasks started beside another, and stopped for another', ['pool', 'how'], () => [
    ...pools().flatMap((pool) => ['beside', 'stopped'].map((how): Sample => [{ pool, how }, 0])),
    ...loads().flatMap(({ pool, takeBacks }) =>
      Object.entries(takeBacks).map(([how, n]): Sample => [{ pool, how }, n]),
    ),
  ]);
  register(
    'pool_hints_total',
    'Tasks that a leaf was told of ahead, and those that then ran there',
    ['pool', 'how'],
    () => loads().flatMap(({ pool, hints }) => Object.entries(hints).map(([how, n]): Sample => [{ pool, how }, n])),
  );

  const both = ['pool', 'reservation'];
  register('reservation_slots_used', 'Slots that tasks hold', both, () => byReservation('usedSlots'));
  register('reservation_tasks_queued', 'Tasks that wait for a slot', both, () => byReservation('queuedTasks'));
  register('reservation_queries_running', 'Queries that were let in', ['reservation'], () => queries('running'));
  register('reservation_queries_queued', 'Queries that wait to be let in', ['reservation'], () => queries('queued'));
}
