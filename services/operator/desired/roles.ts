/** The pods that run Nunatak itself. */
import type { V1Probe } from '@kubernetes/client-node';
import { parseSize } from '../../../lib/basics/sizes.js';
import type { KubeObject } from '../kube/objects.js';
import type { Pool } from '../scaling/pools.js';
import { mergeSettings } from '../spec/pod-settings.js';
import { type Cluster, type Component, nameOf, PORTS, secretIn } from './cluster.js';
import { variableOf, Wiring } from './wiring.js';
import { deployment, FOLDERS, memoryBytesOf, resourcesOf, statefulSet, type Workload } from './workload.js';

const MIB = 1024 * 1024;
/** What a leaf takes beside its slots and caches. */
const LEAF_BASE_BYTES = 384 * MIB;
/** Tasks that overlap can take twice what the slots are given. */
const [SLOTS_SHARE, CACHES_SHARE] = [0.45, 0.05];
/** The rest of a cache's volume is for the file system. */
const CACHE_DISK_SHARE = 0.9;

export function coordinators(cluster: Cluster): KubeObject[] {
  const { spec } = cluster;
  const { replicas, drainSeconds, tlsSecretName } = spec.coordinator;
  const settings = mergeSettings(spec.pods, spec.coordinator);
  const wiring = withStores(cluster, withClusterSecret(cluster, wiringOf(cluster, drainSeconds)));
  const catalogs = spec.catalogs?.map(({ name, url, properties, secretName }) => {
    const files = Object.keys(secretIn(cluster, secretName)).map(
      (key) => [key, { file: wiring.file(secretName, key) }] as const,
    );
    return { name, url, properties: { ...properties, ...Object.fromEntries(files) } };
  });
  const tableOptions = (spec.tables ?? []).flatMap(({ name, options = {} }) =>
    Object.entries(options).map(([option, value]) => `${name}.${option}=${value}`),
  );
  wiring.secretFlag('admin-token', nameOf(cluster, 'admin'), 'token').flags({
    managed: true,
    'pg-port': PORTS.postgres,
    lake: spec.lake,
    table: spec.tables?.map(({ name, location }) => `${name}=${location}`).join('\n'),
    'table-option': tableOptions.join('\n') || undefined,
    catalogs,
    // Their slots are left out, so that scaling a pool restarts no coordinator.
    pools: spec.pools?.map(({ name, routeAboveBytes }) => ({ name, routeAboveBytes })),
    reservations: spec.reservations?.map(({ name, weight }) => ({ name, weight: weight.toFixed(3) })),
    'nats-replicas': spec.nats.url === undefined ? Math.min(3, spec.nats.replicas) : undefined,
    'tls-cert': wiring.file(tlsSecretName, 'tls.crt'),
    'tls-key': wiring.file(tlsSecretName, 'tls.key'),
  });
  const container = containerOf('coordinator', tlsSecretName === undefined ? 'http' : 'https');
  const resources = resourcesOf(settings, '100m', [512, 4096]);
  return deployment(cluster, {
    component: 'coordinator',
    replicas,
    drainSeconds,
    settings,
    resources,
    wiring,
    container,
  });
}

export function leaves(cluster: Cluster, { name: pool, slotsPerLeaf: slots, settings: own }: Pool): KubeObject[] {
  const { pods, leaf } = cluster.spec;
  const { drainSeconds } = leaf;
  const settings = mergeSettings(pods, leaf, own);
  const resources = resourcesOf(settings, `${100 * slots}m`, [1024 * slots, 2048 * slots]);
  const bytes = memoryBytesOf(resources);
  const share = (part: number): number | undefined =>
    Math.floor(Math.max(32 * MIB, part * (bytes - LEAF_BASE_BYTES))) || undefined;
  const flags = { pool, slots, memory: share(SLOTS_SHARE), 'cache-memory': share(CACHES_SHARE) };
  const wiring = withStores(cluster, wiringOf(cluster, drainSeconds)).flags(flags);
  const [replicas, container] = [cluster.leaves.get(pool) ?? 0, containerOf('leaf')];
  return deployment(cluster, {
    component: 'leaf',
    pool,
    replicas,
    drainSeconds,
    settings,
    resources,
    wiring,
    container,
  });
}

export function shuffleNodes(cluster: Cluster): KubeObject[] {
  const { pods, shuffle } = cluster.spec;
  const { replicas, drainSeconds, memory } = shuffle;
  const [settings, mib] = [mergeSettings(pods, shuffle), parseSize(memory) / MIB];
  const resources = resourcesOf(settings, '50m', [mib + 128, 1.25 * mib + 1024]);
  const wiring = innerWiring(cluster, drainSeconds).flags({ 'shuffle-memory': memory });
  const container = containerOf('shuffle');
  return deployment(cluster, { component: 'shuffle', replicas, drainSeconds, settings, resources, wiring, container });
}

export function cacheNodes(cluster: Cluster): KubeObject[] {
  const { pods, cache } = cluster.spec;
  const { replicas, drainSeconds, size, storageClassName, keepVolumes } = cache;
  const settings = mergeSettings(pods, cache);
  const wiring = withStores(cluster, innerWiring(cluster, drainSeconds)).flags({
    'cache-dir': `${FOLDERS.data}/blocks`,
    'cache-disk': size && Math.floor(CACHE_DISK_SHARE * parseSize(size)),
  });
  const [resources, container] = [resourcesOf(settings, '50m', [512, 4096]), containerOf('cache')];
  const policy = keepVolumes ? 'Retain' : 'Delete';
  return statefulSet(
    cluster,
    { component: 'cache', replicas, drainSeconds, settings, resources, wiring, container },
    {
      serviceName: nameOf(cluster, 'nodes'),
      size,
      storageClassName,
      retention: { whenDeleted: policy, whenScaled: policy },
    },
  );
}

function wiringOf(cluster: Cluster, drainSeconds: number): Wiring {
  const wiring = new Wiring(cluster);
  const file = (key: string): string | undefined => wiring.file(cluster.spec.nats.secretName, key);
  return wiring.secretFlag('nats', nameOf(cluster, 'nats'), 'url').flags({
    host: '0.0.0.0',
    port: PORTS.http,
    'state-dir': FOLDERS.scratch,
    'drain-seconds': drainSeconds,
    'nats-creds': file('creds'),
    'nats-cert': file('tls.crt'),
    'nats-key': file('tls.key'),
    'tls-ca': file('ca.crt'),
  });
}

function withClusterSecret(cluster: Cluster, wiring: Wiring): Wiring {
  return wiring.secretFlag('cluster-secret', nameOf(cluster, 'internal'), 'cluster-secret');
}

/** For a node that the others call. */
function innerWiring(cluster: Cluster, drainSeconds: number): Wiring {
  return withClusterSecret(cluster, wiringOf(cluster, drainSeconds)).podField(variableOf('advertise'), 'status.podIP');
}

function withStores(cluster: Cluster, wiring: Wiring): Wiring {
  const stores = cluster.spec.stores?.map(({ secretName, ...store }) => {
    const [accessKeyId, secretAccessKey, sessionToken] = ['ACCESS_KEY_ID', 'SECRET_ACCESS_KEY', 'SESSION_TOKEN']
      .map((key) => wiring.file(secretName, `AWS_${key}`))
      .map((file) => file && { file });
    const caFile = store.caFile ?? wiring.file(secretName, 'ca.crt');
    return { ...store, caFile, keys: accessKeyId && { accessKeyId, secretAccessKey, sessionToken } };
  });
  return wiring.flags({ stores });
}

function containerOf(role: Component, scheme: 'http' | 'https' = 'http'): Workload['container'] {
  const probe = (path: string, periodSeconds: number, failureThreshold: number): V1Probe => ({
    httpGet: { path, port: PORTS.http, scheme: scheme.toUpperCase() },
    periodSeconds,
    failureThreshold,
    timeoutSeconds: 5,
  });
  return {
    args: [role],
    ports: [
      { name: scheme, containerPort: PORTS.http, protocol: 'TCP' },
      ...(role === 'coordinator' ? [{ name: 'postgres', containerPort: PORTS.postgres, protocol: 'TCP' }] : []),
    ],
    startupProbe: probe('/healthz', 1, 300),
    // A coordinator's clients wait through a restart of NATS, and must not find the Service empty meanwhile.
    readinessProbe: probe('/readyz', 2, 10),
    livenessProbe: probe('/healthz', 10, 6),
  };
}
