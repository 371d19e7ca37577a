/** `nunatak operator`. */
import { collectDefaultMetrics, Registry } from 'prom-client';
import { listen } from '../../../lib/service/http-server.js';
import { Operator } from '../../operator/operator.js';
import type { Options } from '../options/options.js';
import { stopSignal } from '../processes/stop-signals.js';
import { openLog } from '../roles/host.js';

export async function runOperator({ image, watchNamespaces, leaseName, host, port, logLevel }: Options): Promise<void> {
  const [stop, log, metrics] = [stopSignal(), openLog(logLevel).child({ role: 'operator' }), new Registry()];
  collectDefaultMetrics({ register: metrics, prefix: 'nunatak_' });
  const podName = process.env.POD_NAME || undefined;
  const operator = await Operator.connect({ image, namespaces: watchNamespaces, leaseName, podName, log, metrics });
  // One that waits to be elected is ready too, or a rollout could never replace the leader.
  const server = await listen({ host, port, log, metrics, isReady: () => true });
  log.info({ url: server.url }, 'listening');
  await operator.run(stop).finally(() => server.close());
}
