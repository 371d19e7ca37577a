import { once } from 'node:events';
import type { Logger } from 'pino';
import { messageOf } from '../../lib/errors.js';
import { LABELS, type OwnPod } from './desired/cluster.js';
import { type KubeApi, MANAGER } from './kube/api.js';
import { Informers } from './kube/informers.js';
import { keyOf, type Kind, type KubeObject } from './kube/objects.js';
import { WorkQueue } from './kube/work-queue.js';
import type { Leading, OperatorMetrics } from './operator-metrics.js';
import { ClusterKeeper, type QueryCluster } from './reconcile/cluster-keeper.js';
import { OWNED_KINDS } from './reconcile/ensure-objects.js';

const CLUSTERS_AT_ONCE = 8;
const LOAD_MS = 1000;
/** This is how a change to a Secret is noticed, and how often a status shows the load anew. */
const REVISIT_MS = 10_000;

interface ControllerOptions {
  readonly api: KubeApi;
  readonly ownPod: OwnPod;
  /** With none, all. */
  readonly namespaces: readonly string[];
  readonly log: Logger;
  readonly metrics: OperatorMetrics;
}

/** Reconciles each QueryCluster whenever it, one of its objects or its load changes, for one term of leadership. */
export class Controller implements Leading {
  private readonly clusters = new Map<string, ClusterKeeper>();
  private readonly queue = new WorkQueue((key) => this.reconcile(key), CLUSTERS_AT_ONCE);
  private readonly informers: Informers;

  constructor(
    private readonly options: ControllerOptions,
    private readonly term: AbortSignal,
  ) {
    const { api, log, metrics } = options;
    this.informers = new Informers(api, {
      signal: term,
      onChange: (kind, object) => this.hear(kind, object),
      onError(kind, namespace, error) {
        metrics.watchErrors.inc();
        log.warn({ kind, namespace }, `cannot watch: ${messageOf(error)}`);
      },
    });
  }

  get queueDepth(): number {
    return this.queue.depth;
  }

  get keepers(): Iterable<ClusterKeeper> {
    return this.clusters.values();
  }

  /** Until the term ends. */
  async run(): Promise<void> {
    const { informers, queue, term } = this;
    const revisit = (): void =>
      informers.list('QueryCluster').forEach(({ metadata }) => queue.revisit(keyOf(metadata)));
    const askForLoads = (): void =>
      this.clusters.forEach((keeper, key) => void keeper.askForLoad().then((isNews) => isNews && queue.add(key)));
    const timers = [setInterval(revisit, REVISIT_MS), setInterval(askForLoads, LOAD_MS)];
    const { namespaces } = this.options;
    // A namespace that cannot be watched, as when it was deleted with its Role, holds up no other.
    const scopes = namespaces.length > 0 ? namespaces : [undefined];
    await Promise.all(scopes.map((namespace) => this.watch(namespace).then(revisit))).catch((error: unknown) => {
      if (!term.aborted) throw error;
    });
    if (!term.aborted) await once(term, 'abort');
    timers.forEach(clearInterval);
    await queue.stop();
    for (const keeper of this.keepers) keeper.close();
  }

  /** Clusters come last, so that none is reconciled before its objects are known. */
  private async watch(namespace: string | undefined): Promise<void> {
    const kinds = [...OWNED_KINDS, 'Pod' as const];
    await Promise.all(kinds.map((kind) => this.informers.watch(kind, namespace, `${LABELS.manager}=${MANAGER}`)));
    await this.informers.watch('QueryCluster', namespace);
  }

  private hear(kind: Kind, { metadata }: KubeObject): void {
    const name = kind === 'QueryCluster' ? metadata.name : metadata.labels?.[LABELS.cluster];
    if (name === undefined) return;
    const key = keyOf({ namespace: metadata.namespace, name });
    const keeper = this.clusters.get(key);
    // Its own writes of a status are no news.
    const isKnown = keeper?.owner.uid === metadata.uid && keeper?.latest?.findings.generation === metadata.generation;
    if (!isKnown || !this.informers.get(kind, metadata)) this.queue.add(key);
  }

  private async reconcile(key: string): Promise<void> {
    const { log, metrics } = this.options;
    const [namespace = '', name = ''] = key.split('/');
    const resource = this.informers.get<QueryCluster>('QueryCluster', { namespace, name });
    // Kubernetes deletes the objects of a cluster that has gone, by their owner references.
    const uid = resource?.metadata.deletionTimestamp ? undefined : resource?.metadata.uid;
    let keeper = this.clusters.get(key);
    if (keeper && keeper.owner.uid !== uid) {
      keeper.close();
      this.clusters.delete(key);
      keeper = undefined;
    }
    if (!resource || uid === undefined) return;
    keeper ??= new ClusterKeeper({ ...this.options, informers: this.informers }, { namespace, name, uid });
    this.clusters.set(key, keeper);
    const stopClock = metrics.seconds.startTimer();
    try {
      metrics.reconciles.inc({ outcome: await keeper.reconcile(resource) });
    } catch (error) {
      metrics.reconciles.inc({ outcome: 'error' });
      log.warn({ namespace, cluster: name }, `cannot reconcile: ${messageOf(error)}`);
      throw error;
    } finally {
      stopClock();
    }
  }
}
