/** The volumes of cache nodes and NATS servers. */
import type { V1PersistentVolumeClaimSpec, V1PodSpec, V1PodStatus, V1StatefulSetSpec } from '@kubernetes/client-node';
import { parseSize } from '../../../lib/basics/sizes.js';
import { type Cluster, LABELS, nameOf, type Owner, referenceTo } from '../desired/cluster.js';
import { hasStatus, type KubeApi } from '../kube/api.js';
import type { Informers } from '../kube/informers.js';
import { type KubeObject, typeOf } from '../kube/objects.js';
import type { ClusterSpec } from '../spec/cluster-spec.js';
import { Blocked } from './blocked.js';
import { isReady } from './observe.js';

const USUAL_NATS_SIZE = '1Gi';
const DEFAULT_CLASS = 'storageclass.kubernetes.io/is-default-class';

type Claim = KubeObject<V1PersistentVolumeClaimSpec>;

function claimOf(set: KubeObject | undefined): V1PersistentVolumeClaimSpec | undefined {
  return (set?.spec as V1StatefulSetSpec | undefined)?.volumeClaimTemplates?.[0]?.spec;
}

function sizeOf(claim: V1PersistentVolumeClaimSpec | undefined): string | undefined {
  return claim?.resources?.requests?.storage;
}

function bytesOf(claim: V1PersistentVolumeClaimSpec | undefined): number {
  const size = sizeOf(claim) ?? '0';
  // Kubernetes spells 1.1Gi in thousandths of a byte.
  return size.endsWith('m') ? Math.round(Number(size.slice(0, -1)) / 1000) : parseSize(size);
}

async function findClaim(api: KubeApi, { namespace }: Owner, set: string, index: number): Promise<Claim | undefined> {
  const claim = await api.get<Claim>('PersistentVolumeClaim', { namespace, name: `data-${set}-${index}` });
  return claim?.metadata.deletionTimestamp ? undefined : claim;
}

export function haveSameClaims(a: KubeObject, b: KubeObject): boolean {
  return bytesOf(claimOf(a)) === bytesOf(claimOf(b)) && claimOf(a)?.storageClassName === claimOf(b)?.storageClassName;
}

/**
 * Whether a StatefulSet's pods and claims are to go with it. Claims that no successor takes over would stay for ever as orphans,
 * and cache nodes that get their first claims have nothing to keep.
 */
export function isDiscarded(set: KubeObject, successor: KubeObject): boolean {
  if (!claimOf(set)) return set.metadata.labels?.[LABELS.component] === 'cache';
  const { persistentVolumeClaimRetentionPolicy: policy } = successor.spec as V1StatefulSetSpec;
  const { persistentVolumeClaimRetentionPolicy: livePolicy } = set.spec as V1StatefulSetSpec;
  return !claimOf(successor) && policy?.whenDeleted === 'Delete' && livePolicy?.whenDeleted === 'Delete';
}

/** Without a size, servers get volumes only where a claim would be met, and keep what they have from then on. */
export async function natsSizeOf(
  api: KubeApi,
  owner: Owner,
  { nats }: ClusterSpec,
  live: KubeObject | undefined,
  isSettled: boolean,
): Promise<string | undefined> {
  // Once it has claims, a server that is missing is not made again until those before it have moved, which they then may not.
  if (live && !claimOf(live) && !live.metadata.deletionTimestamp && !isSettled) return undefined;
  const size = nats.size ?? sizeOf(claimOf(live));
  if (size !== undefined || nats.url !== undefined) return size;
  // Claims outlast a StatefulSet that was deleted or is being replaced, and those that were kept outlast their cluster.
  const earlier = live ? undefined : await findClaim(api, owner, nameOf(owner, 'nats'), 0);
  if (earlier) return sizeOf(earlier.spec);
  if (nats.storageClassName !== undefined) return USUAL_NATS_SIZE;
  if (live) return undefined;
  const { items } = await api.list('StorageClass').catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    return { items: [] };
  });
  return items.some(({ metadata }) => metadata.annotations?.[DEFAULT_CLASS] === 'true') ? USUAL_NATS_SIZE : undefined;
}

/** Grows the claims that exist to their StatefulSet's size, and has those of NATS deleted with the cluster or kept. */
export async function ensureClaims(api: KubeApi, cluster: Cluster, desired: readonly KubeObject[]): Promise<void> {
  for (const set of desired) {
    const wanted = claimOf(set);
    if (!wanted) continue;
    const owners = set.metadata.name === nameOf(cluster, 'nats') && !cluster.spec.nats.keepVolumes ? [cluster] : [];
    const { replicas = 0 } = set.spec as V1StatefulSetSpec;
    for (let index = 0; index < replicas; index++) {
      const claim = await findClaim(api, cluster, set.metadata.name, index);
      if (claim) await ensureClaim(api, claim, wanted, owners);
    }
  }
}

/** It needs nothing else to be in order, since a cluster that is blocked is the likeliest to be deleted and made anew. */
export async function releaseKeptClaims(api: KubeApi, owner: Owner, { nats }: ClusterSpec): Promise<void> {
  for (let index = 0; nats.keepVolumes && index < nats.replicas; index++) {
    const claim = await findClaim(api, owner, nameOf(owner, 'nats'), index);
    if (claim) await ensureClaim(api, claim, {}, []);
  }
}

/**
 * Replaces the next pod that is from before its StatefulSet had claims. Kubernetes would try for ever to add the volume to the
 * pod as it runs, and makes no later pod until that works. So they go from the first on, each when those before it are ready.
 */
export async function moveOntoClaims(api: KubeApi, informers: Informers, desired: KubeObject): Promise<void> {
  const set = claimOf(desired) && informers.get<KubeObject<V1StatefulSetSpec>>('StatefulSet', desired.metadata);
  if (!set || !claimOf(set) || set.metadata.deletionTimestamp) return;
  const { namespace, name } = set.metadata;
  for (let index = 0; index < (set.spec?.replicas ?? 0); index++) {
    const pod = informers.get<KubeObject<V1PodSpec, V1PodStatus>>('Pod', { namespace, name: `${name}-${index}` });
    if (!pod || pod.metadata.deletionTimestamp) return;
    const claimName = pod.spec?.volumes?.find((it) => it.name === 'data')?.persistentVolumeClaim?.claimName;
    if (claimName !== `data-${pod.metadata.name}`) return api.evict(pod.metadata);
    if (!isReady(pod)) return;
  }
}

async function ensureClaim(
  api: KubeApi,
  claim: Claim,
  wanted: V1PersistentVolumeClaimSpec,
  owners: readonly Owner[],
): Promise<void> {
  const { namespace, name, ownerReferences = [] } = claim.metadata;
  const write = (storage: string | undefined): Promise<unknown> =>
    api.apply({
      ...typeOf('PersistentVolumeClaim'),
      metadata: { namespace, name, ownerReferences: owners.map(referenceTo) },
      spec: { resources: { requests: { storage } } },
    });
  if (ownerReferences.filter(({ kind }) => kind === 'QueryCluster').length !== owners.length)
    await write(sizeOf(claim.spec));
  if (bytesOf(wanted) <= bytesOf(claim.spec)) return;
  await write(sizeOf(wanted)).catch((error: unknown) => {
    if (!hasStatus(error, 403, 422)) throw error;
    throw new Blocked('Refused', `The claim ${name} cannot grow to ${sizeOf(wanted)}: ${error.message}`);
  });
}
