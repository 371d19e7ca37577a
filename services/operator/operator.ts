import { hostname } from 'node:os';
import { KubeConfig, type V1PodSpec } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { messageOf, NunatakError } from '../../lib/errors.js';
import { Controller } from './controller.js';
import type { OwnPod } from './desired/cluster.js';
import { KubeApi, MANAGER } from './kube/api.js';
import { Election } from './kube/election.js';
import type { KubeObject } from './kube/objects.js';
import { OperatorMetrics } from './operator-metrics.js';

interface OperatorOptions {
  readonly image?: string;
  readonly namespaces?: readonly string[];
  readonly leaseName?: string;
  /** Its own, when it runs in one. */
  readonly podName?: string;
  readonly log: Logger;
  readonly metrics: Registry;
}

/** Runs QueryClusters while it is the elected one among its peers. */
export class Operator {
  private constructor(
    private readonly options: OperatorOptions,
    private readonly api: KubeApi,
    private readonly metrics: OperatorMetrics,
    private readonly ownPod: OwnPod,
  ) {}

  /** It finds Kubernetes as kubectl does. */
  static async connect(options: OperatorOptions): Promise<Operator> {
    const config = new KubeConfig();
    config.loadFromDefault();
    if (!config.getCurrentCluster()?.server.startsWith('https:'))
      throw new NunatakError(
        'UNAVAILABLE',
        'The operator needs a Kubernetes cluster. Run it in a pod, or set KUBECONFIG.',
      );
    const metrics = new OperatorMetrics(options.metrics);
    const api = new KubeApi(config, (kind) => kind !== 'Lease' && metrics.writes.inc({ kind }));
    return new Operator(options, api, metrics, await findOwnPod(api, options));
  }

  /** Until `stop` aborts. It fails if it loses its lease, and the process must then end. */
  async run(stop: AbortSignal): Promise<void> {
    const { api, metrics, ownPod } = this;
    const { log, namespaces = [], leaseName: name = MANAGER, podName } = this.options;
    // A container that restarts in its pod knows that its forerunner is gone, and takes the lease at once.
    const election = new Election(
      api,
      { namespace: ownPod.namespace, name },
      podName ?? `${hostname()}-${process.pid}`,
      log,
    );
    const lead = async (term: AbortSignal): Promise<void> => {
      log.info({ image: ownPod.image }, 'leading');
      const controller = new Controller({ api, ownPod, namespaces, log, metrics }, term);
      metrics.leading = controller;
      await controller.run();
    };
    await election.lead(stop, lead).finally(() => api.close());
  }
}

async function findOwnPod(api: KubeApi, { image, podName }: OperatorOptions): Promise<OwnPod> {
  const namespace = api.config.getContextObject(api.config.getCurrentContext())?.namespace ?? 'default';
  if (image !== undefined) return { namespace, image };
  const unknown = (why: string): never => {
    throw new NunatakError('UNAVAILABLE', `The operator cannot find its own image: ${why}. Give --image.`);
  };
  const pod = await api
    .get<KubeObject<V1PodSpec>>('Pod', { namespace, name: podName ?? unknown('POD_NAME is not set') })
    .catch((error: unknown) => unknown(messageOf(error)));
  const container = pod?.spec?.containers.find(({ args }) => args?.includes('operator'));
  const imagePullSecrets = pod?.spec?.imagePullSecrets?.map(({ name = '' }) => ({ name }));
  const own = container?.image ?? unknown(`there is no pod ${podName} that runs it`);
  return { namespace, image: own, imagePullPolicy: container?.imagePullPolicy, imagePullSecrets };
}
