/** The Deployment or StatefulSet of any role, with its disruption budget. */
import type { V1Container, V1PersistentVolumeClaim, V1PodTemplateSpec } from '@kubernetes/client-node';
import { parseSize } from '../../../lib/basics/sizes.js';
import type { KubeObject } from '../kube/objects.js';
import { mergeSettings, type PodSettings } from '../spec/pod-settings.js';
import { type Cluster, type Component, labelsOf, nameOf, owned, selectorOf } from './cluster.js';
import { needsOfPod } from './referred-secrets.js';
import type { Wiring } from './wiring.js';

export const FOLDERS = { scratch: '/var/lib/nunatak', data: '/var/lib/nunatak-data' };
/** For a process to end once it has drained. */
const STOP_SECONDS = 15;

type Resources = NonNullable<PodSettings['resources']>;

export interface Workload {
  readonly component: Component;
  readonly pool?: string;
  readonly replicas: number;
  readonly drainSeconds: number;
  /** The user's, merged. */
  readonly settings: PodSettings;
  readonly resources: Resources;
  readonly wiring: Wiring;
  readonly container: Omit<V1Container, 'name'>;
}

/** A role whose pods have a folder of their own: on a claimed volume if there is a size, and else on their node. */
interface Storage {
  readonly serviceName: string;
  readonly size?: string;
  readonly storageClassName?: string;
  readonly retention: { readonly whenDeleted: 'Retain' | 'Delete'; readonly whenScaled: 'Retain' | 'Delete' };
}

/** A default request beside the user's limit could be above it, so each resource is all the user's or all the default. */
export function resourcesOf(
  { resources: own = {} }: PodSettings,
  cpu: string,
  memoryMib: readonly [request: number, limit: number],
): Resources {
  const isGiven = (name: string): boolean => (own.requests?.[name] ?? own.limits?.[name]) !== undefined;
  const memory = (mib: number): object => (isGiven('memory') ? {} : { memory: `${Math.ceil(mib)}Mi` });
  return {
    requests: { ...(!isGiven('cpu') && { cpu }), ...memory(memoryMib[0]), ...own.requests },
    limits: { ...memory(memoryMib[1]), ...own.limits },
  };
}

/** NaN for a spelling that only Kubernetes knows. */
export function memoryBytesOf({ limits, requests }: Resources): number {
  return parseSize(String(limits?.memory ?? requests?.memory));
}

/** A new pod is ready before an old one is told to stop. */
export function deployment(cluster: Cluster, workload: Workload): KubeObject[] {
  const strategy = { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 0, maxSurge: '25%' } };
  return objectsOf(cluster, workload, 'Deployment', { strategy }, ['scratch']);
}

export function statefulSet(cluster: Cluster, workload: Workload, storage: Storage): KubeObject[] {
  const { serviceName, size, storageClassName, retention } = storage;
  const isClaimed = size !== undefined && !workload.settings.volumes?.some(({ name }) => name === 'data');
  const claim: V1PersistentVolumeClaim = {
    metadata: { name: 'data' },
    spec: { accessModes: ['ReadWriteOnce'], storageClassName, resources: { requests: { storage: size ?? '' } } },
  };
  const spec = {
    serviceName,
    // NATS servers become ready only together, and a pod that cannot start must not hold up its own repair.
    podManagementPolicy: 'Parallel',
    minReadySeconds: 5,
    persistentVolumeClaimRetentionPolicy: retention,
    volumeClaimTemplates: isClaimed ? [claim] : undefined,
  };
  return objectsOf(cluster, workload, 'StatefulSet', spec, ['scratch', 'data'], isClaimed ? 'data' : undefined);
}

function objectsOf(
  cluster: Cluster,
  workload: Workload,
  kind: 'Deployment' | 'StatefulSet',
  spec: object,
  folders: readonly (keyof typeof FOLDERS)[],
  claimed?: string,
): KubeObject[] {
  const { component, pool, replicas } = workload;
  const [name, labels] = [nameOf(cluster, component, pool), labelsOf(cluster, component, pool)];
  const selector = { matchLabels: selectorOf(cluster, component, pool) };
  const mounts = Object.entries({ tmp: '/tmp', ...Object.fromEntries(folders.map((it) => [it, FOLDERS[it]])) });
  const template = templateOf(cluster, workload, {
    volumes: mounts.flatMap(([volume]) => (volume === claimed ? [] : [{ name: volume, emptyDir: {} }])),
    volumeMounts: mounts.map(([volume, mountPath]) => ({ name: volume, mountPath })),
  });
  const budget = {
    selector,
    maxUnavailable: component === 'leaf' ? '25%' : 1,
    unhealthyPodEvictionPolicy: 'AlwaysAllow',
  };
  return [
    { ...owned(cluster, kind, name, labels), spec: { replicas, selector, revisionHistoryLimit: 2, ...spec, template } },
    { ...owned(cluster, 'PodDisruptionBudget', name, labels), spec: budget },
  ];
}

function templateOf(cluster: Cluster, workload: Workload, folders: PodSettings): V1PodTemplateSpec {
  const { component, pool, wiring, settings } = workload;
  const { spec, operator } = cluster;
  const referred = needsOfPod(settings).map(({ name }) => name);
  const all = mergeSettings(folders, wiring.settings(referred), settings);
  const spread = {
    maxSkew: 1,
    topologyKey: 'kubernetes.io/hostname',
    whenUnsatisfiable: 'ScheduleAnyway',
    labelSelector: { matchLabels: selectorOf(cluster, component, pool) },
  };
  const container = {
    name: component,
    image: spec.image ?? operator.image,
    imagePullPolicy: spec.imagePullPolicy ?? (spec.image === undefined ? operator.imagePullPolicy : undefined),
    env: all.env,
    envFrom: all.envFrom,
    volumeMounts: all.volumeMounts,
    resources: workload.resources,
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    ...workload.container,
  };
  const identity = all.securityContext ?? {
    runAsUser: 1000,
    runAsGroup: 1000,
    fsGroup: 1000,
    fsGroupChangePolicy: 'OnRootMismatch',
  };
  return {
    metadata: { labels: { ...all.labels, ...labelsOf(cluster, component, pool) }, annotations: all.annotations },
    spec: {
      containers: [container as V1Container],
      volumes: all.volumes,
      terminationGracePeriodSeconds: workload.drainSeconds + STOP_SECONDS,
      // The first process of a namespace ignores SIGTERM while it loads, so it would take tasks and be killed without draining.
      shareProcessNamespace: true,
      // A Service named nunatak would set NUNATAK_PORT.
      enableServiceLinks: false,
      automountServiceAccountToken: false,
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' }, ...identity },
      serviceAccountName: all.serviceAccountName,
      priorityClassName: all.priorityClassName,
      imagePullSecrets: all.imagePullSecrets ?? operator.imagePullSecrets,
      nodeSelector: Object.keys(all.nodeSelector ?? {}).length > 0 ? all.nodeSelector : undefined,
      tolerations: all.tolerations,
      affinity: all.affinity,
      topologySpreadConstraints: (all.topologySpreadConstraints as (typeof spread)[] | undefined) ?? [spread],
    },
  };
}
