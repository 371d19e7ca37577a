import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { groupBy, sum } from '../../lib/basics/collections.js';
import type { ClusterKeeper } from './reconcile/cluster-keeper.js';
import { figuresOf } from './reconcile/status-of.js';

type Sample = [labels: Record<string, string>, value: number];
type Latest = NonNullable<ClusterKeeper['latest']>;

/** What the operator shows while it leads. */
export interface Leading {
  readonly queueDepth: number;
  readonly keepers: Iterable<ClusterKeeper>;
}

export class OperatorMetrics {
  leading: Leading | undefined;
  readonly reconciles: Counter<'outcome'>;
  readonly seconds: Histogram;
  readonly writes: Counter<'kind'>;
  readonly watchErrors: Counter;

  constructor(private readonly registry: Registry) {
    const named = (name: string, help: string): { name: string; help: string; registers: Registry[] } => ({
      name: `nunatak_operator_${name}`,
      help,
      registers: [registry],
    });
    this.reconciles = new Counter({
      ...named('reconciles_total', 'Times that a cluster was reconciled'),
      labelNames: ['outcome'],
    });
    this.seconds = new Histogram(named('reconcile_seconds', 'How long that took'));
    this.writes = new Counter({
      ...named('writes_total', 'Writes to Kubernetes, apart from the lease'),
      labelNames: ['kind'],
    });
    this.watchErrors = new Counter(named('watch_errors_total', 'Watches that failed and were begun again'));
    for (const outcome of ['ok', 'blocked', 'error']) this.reconciles.inc({ outcome }, 0);
    this.writes.inc({ kind: 'QueryCluster' }, 0);

    this.gauge('leader', 'Whether this operator leads', [], () => [[{}, Number(this.leading !== undefined)]]);
    this.gauge('queue_depth', 'Clusters that wait to be reconciled', [], () => [[{}, this.leading?.queueDepth ?? 0]]);
    this.byCluster('cluster_condition', 'Whether a condition holds', ['condition'], conditionSamples);
    this.byCluster('pool_slots', "A pool's slots, and their bounds", ['pool', 'state'], slotSamples);
    this.byCluster('replicas', "A component's pods", ['component', 'state'], replicaSamples);
  }

  private byCluster(name: string, help: string, labelNames: string[], read: (latest: Latest) => Sample[]): void {
    this.gauge(name, help, ['namespace', 'query_cluster', ...labelNames], () =>
      [...(this.leading?.keepers ?? [])].flatMap(({ owner, latest }) =>
        (latest ? read(latest) : []).map(([labels, value]): Sample => [
          { namespace: owner.namespace, query_cluster: owner.name, ...labels },
          value,
        ]),
      ),
    );
  }

  private gauge(name: string, help: string, labelNames: string[], read: () => Sample[]): void {
    const collect = (): void => {
      gauge.reset();
      for (const [labels, value] of read()) gauge.set(labels, value);
    };
    const gauge = new Gauge({
      name: `nunatak_operator_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect,
    });
  }
}

function conditionSamples({ status: { conditions = [] } }: Latest): Sample[] {
  return conditions
    .filter(({ status }) => status !== 'Unknown')
    .map(({ type, status }) => [{ condition: type }, Number(status === 'True')]);
}

function slotSamples({ findings }: Latest): Sample[] {
  return findings.pools.flatMap((pool) => {
    const { slots: wanted, readySlots: ready } = figuresOf(pool, findings);
    const [min, max] = [pool.leastLeaves * pool.slotsPerLeaf, pool.mostLeaves * pool.slotsPerLeaf];
    return Object.entries({ wanted, ready, min, max }).map(([state, slots]): Sample => [
      { pool: pool.name, state },
      slots,
    ]);
  });
}

function replicaSamples({ findings }: Latest): Sample[] {
  return [...groupBy(findings.workloads, ({ component }) => component)].flatMap(([component, all]) =>
    (['wanted', 'ready'] as const).map((state): Sample => [{ component, state }, sum(all, (it) => it[state])]),
  );
}
