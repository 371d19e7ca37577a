import { hash } from 'node:crypto';
import { LABELS, type Owner } from '../desired/cluster.js';
import { hasStatus, type KubeApi } from '../kube/api.js';
import type { Informers } from '../kube/informers.js';
import type { Kind, KubeObject } from '../kube/objects.js';
import { GROUP } from '../spec/crd.js';
import { Blocked } from './blocked.js';
import { haveSameClaims, isDiscarded } from './ensure-claims.js';

export const OWNED_KINDS = ['Deployment', 'StatefulSet', 'Service', 'PodDisruptionBudget', 'NetworkPolicy'] as const;
const APPLIED = `${GROUP}/applied`;

/** Of the last write of an object. */
interface Written {
  readonly digest: string;
  /** The version that it replaced, which a watch may still show. */
  readonly replaced?: string;
  readonly content: string;
}

/** Makes one cluster's objects what they should be, and writes only those that are not. */
export class ClusterObjects {
  private written = new Map<string, Written>();

  constructor(
    private readonly api: KubeApi,
    private readonly informers: Informers,
    private readonly owner: Owner,
  ) {}

  /** Returns whether any had to be written. One that Kubernetes refuses does not hold up the others. */
  async ensure(desired: readonly KubeObject[]): Promise<boolean> {
    const lives = await Promise.all(desired.map((object) => this.find(object)));
    for (const live of lives) if (live) checkNotTaken(live, this.owner);
    let refusal: Blocked | undefined;
    let hasChanged = false;
    for (const [index, object] of desired.entries()) {
      const isWritten = await this.ensureOne(object, lives[index]).catch((error: unknown) => {
        // A field that a pod's template does not have, or a value of the wrong form, is reported as a fault of the server.
        if (!hasStatus(error, 400, 403, 422) && !(hasStatus(error, 500) && /typed patch|convert/.test(error.message)))
          throw error;
        refusal ??= new Blocked('Refused', `Kubernetes refused the ${idOf(object)}: ${error.message}`);
      });
      hasChanged ||= isWritten === true;
    }
    if (refusal) throw refusal;
    await this.prune(new Set(desired.map(idOf)));
    return hasChanged;
  }

  /** One that has lost its labels is not watched. */
  private async find({ kind, metadata }: KubeObject): Promise<KubeObject | undefined> {
    const live = this.informers.get(kind, metadata) ?? (await this.api.get(kind, metadata));
    return live && { ...live, kind };
  }

  /** Returns whether the object is changing, or has changed and the watch has yet to show it. */
  private async ensureOne(object: KubeObject, live: KubeObject | undefined): Promise<boolean> {
    const { kind, metadata } = object;
    const digest = hash('sha256', JSON.stringify(object)).slice(0, 32);
    const stamped = {
      ...object,
      metadata: { ...metadata, annotations: { ...metadata.annotations, [APPLIED]: digest } },
    };
    const last = this.written.get(idOf(object));
    if (live) {
      if (live.metadata.deletionTimestamp) return true;
      // Kubernetes spells some values anew, so what it made of the last write counts as well as what was asked.
      if (last?.digest === digest && last.content === contentOf(live)) return false;
      if (last?.digest === digest && last.replaced === live.metadata.resourceVersion) return true;
      if ((last?.digest ?? digest) === digest && isWithin({ ...stamped, apiVersion: undefined }, live)) return false;
    }
    if (live && !haveSameClaims(live, object)) {
      // A StatefulSet's claims cannot be changed. Its pods and volumes stay, and its successor takes them over.
      await this.api.check(stamped);
      await this.api.delete(kind, live.metadata, isDiscarded(live, object) ? 'Background' : 'Orphan');
      return true;
    }
    // An earlier operator may have written just this, and Kubernetes spelt it anew.
    const mayBeCurrent = live && !last && live.metadata.annotations?.[APPLIED] === digest;
    const isCurrent = mayBeCurrent && contentOf(await this.api.preview(stamped)) === contentOf(live);
    const applied = isCurrent ? live : await this.api.apply(stamped);
    this.written.set(idOf(object), { digest, replaced: live?.metadata.resourceVersion, content: contentOf(applied) });
    return applied.metadata.resourceVersion !== live?.metadata.resourceVersion;
  }

  private async prune(wanted: ReadonlySet<string>): Promise<void> {
    const { namespace, uid } = this.owner;
    for (const kind of OWNED_KINDS) {
      for (const { metadata } of this.informers.list(kind, namespace)) {
        if (controllerOf(metadata) !== uid || metadata.deletionTimestamp || wanted.has(idOf({ kind, metadata })))
          continue;
        await this.api.delete(kind, metadata, 'Background');
      }
    }
    this.written = new Map([...this.written].filter(([id]) => wanted.has(id)));
  }
}

/** An object without a controller is taken over only if it has the cluster's label, as after a deletion that left orphans. */
export function checkNotTaken(live: KubeObject, owner: Owner): void {
  const controller = controllerOf(live.metadata);
  if (controller ? controller === owner.uid : live.metadata.labels?.[LABELS.cluster] === owner.name) return;
  throw new Blocked(
    'NameTaken',
    `The ${idOf(live)} exists and is not this cluster's. Remove it, or give the cluster another name.`,
  );
}

function controllerOf({ ownerReferences = [] }: KubeObject['metadata']): string | undefined {
  return ownerReferences.find(({ controller }) => controller)?.uid;
}

function idOf({ kind, metadata }: { kind: Kind; metadata: { name: string } }): string {
  return `${kind} ${metadata.name}`;
}

function contentOf({ metadata: { labels, annotations, ownerReferences }, spec, data }: KubeObject): string {
  return hash('sha256', JSON.stringify([labels, annotations, ownerReferences, spec, data]));
}

/** Whether `whole` has every field of `part`, as it has when Kubernetes has only added its defaults. */
function isWithin(part: unknown, whole: unknown): boolean {
  if (part === undefined) return true;
  if (typeof part !== 'object' || part === null) return part === whole;
  if (Array.isArray(part) && part.length !== ((whole as unknown[] | undefined)?.length ?? 0)) return false;
  return Object.entries(part).every(([key, value]) =>
    isWithin(value, (whole as Record<string, unknown> | undefined)?.[key]),
  );
}
