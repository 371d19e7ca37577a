import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { messageOf } from '../../../lib/errors.js';
import { type Cluster, nameOf, type Owner, type OwnPod, PORTS, secretIn } from '../desired/cluster.js';
import { desiredObjects } from '../desired/desired-objects.js';
import { hasStatus, type KubeApi } from '../kube/api.js';
import type { Informers } from '../kube/informers.js';
import { type KubeObject, typeOf } from '../kube/objects.js';
import { LoadWatch } from '../scaling/load-watch.js';
import { poolsOf } from '../scaling/pools.js';
import { type ClusterSpec, clusterSpecSchema } from '../spec/cluster-spec.js';
import type { Status } from '../spec/status.js';
import { Blocked } from './blocked.js';
import { ensureClaims, moveOntoClaims, natsSizeOf, releaseKeptClaims } from './ensure-claims.js';
import { ClusterObjects } from './ensure-objects.js';
import { ensureSecrets } from './ensure-secrets.js';
import { eventOf, noticesOf } from './events.js';
import { coordinatorAddresses, observe } from './observe.js';
import { type Findings, heardIn, statusOf } from './status-of.js';

/** A watch has shown a write by then, so a status that still differs was changed by someone else. */
const WATCH_LAG_MS = 5000;
/** A conflict or a lost connection is over by then, and not worth a condition. */
const QUIET_FAILURES = 3;

export type QueryCluster = KubeObject<unknown, Status>;

interface KeeperTools {
  readonly api: KubeApi;
  readonly informers: Informers;
  readonly ownPod: OwnPod;
  readonly log: Logger;
}

/** Keeps one QueryCluster as its spec says. What it remembers only saves writes, or is learnt again within a quiet period. */
export class ClusterKeeper {
  /** From the last time that it was reconciled. */
  latest: { readonly findings: Findings; readonly status: Status } | undefined;
  private readonly objects: ClusterObjects;
  private readonly load = new LoadWatch();
  private isDurable: boolean | undefined;
  private writtenAt = -Infinity;
  private failures = 0;

  constructor(
    private readonly tools: KeeperTools,
    readonly owner: Owner,
  ) {
    this.objects = new ClusterObjects(tools.api, tools.informers, owner);
  }

  /** It fails when trying again soon may help. */
  async reconcile(resource: QueryCluster): Promise<'ok' | 'blocked'> {
    const { data: spec, error } = clusterSpecSchema.safeParse(resource.spec);
    const faults = error?.issues.map(({ path, message }) => `spec.${path.join('.')}: ${message}`);
    const outcome = spec
      ? await this.ensure(spec).catch((cause: unknown) => this.problemOf(cause))
      : new Blocked('InvalidSpec', faults?.join('; ') ?? '');
    await this.report(resource, {
      place: this.owner,
      generation: resource.metadata.generation ?? 0,
      problem: outcome instanceof Blocked ? outcome : undefined,
      pools: spec ? poolsOf(spec) : [],
      workloads: observe(this.tools.informers, this.owner),
      hasChanged: outcome === true,
      heard: this.load.isNew ? heardIn(resource.status ?? {}) : this.load.status,
      isDurable: this.isDurable,
    });
    if (outcome instanceof Blocked && outcome.reason === 'Failing') throw outcome;
    this.failures = 0;
    return outcome instanceof Blocked ? 'blocked' : 'ok';
  }

  /** Returns whether it should be reconciled at once. */
  askForLoad(): Promise<boolean> {
    return this.load.ask(coordinatorAddresses(this.tools.informers, this.owner), PORTS.http);
  }

  close(): void {
    this.load.close();
  }

  /** Returns whether it had anything to write. */
  private async ensure(spec: ClusterSpec): Promise<boolean> {
    const { owner, load } = this;
    const { api, informers, ownPod: operator } = this.tools;
    const workloads = observe(informers, owner);
    load.follow(poolsOf(spec), ({ name }) => workloads.find(({ pool }) => pool === name)?.wanted ?? 0);
    await releaseKeptClaims(api, owner, spec);
    const secrets = await ensureSecrets(api, owner, spec);
    const { token = '' } = secretIn({ secrets }, nameOf(owner, 'admin'));
    load.useCredentials(token.trim(), secretIn({ secrets }, spec.coordinator.tlsSecretName)['tls.crt']);
    const natsSize = await natsSizeOf(
      api,
      owner,
      spec,
      informers.get('StatefulSet', { ...owner, name: nameOf(owner, 'nats') }),
      workloads.some(({ component, isSettled }) => component === 'nats' && isSettled),
    );
    const own = spec.nats.volumes?.find(({ name }) => name === 'data');
    this.isDurable = spec.nats.url !== undefined || (own ? !own.emptyDir && !own.ephemeral : natsSize !== undefined);
    const cluster: Cluster = { ...owner, spec, operator, secrets, natsSize, leaves: load.leaves };
    const desired = desiredObjects(cluster);
    const hasChanged = await this.objects.ensure(desired);
    await ensureClaims(api, cluster, desired);
    for (const object of desired) await moveOntoClaims(api, informers, object);
    return hasChanged;
  }

  private problemOf(error: unknown): Blocked {
    if (error instanceof Blocked) return error;
    if (hasStatus(error, 403)) return new Blocked('Refused', error.message);
    if (++this.failures <= QUIET_FAILURES) throw error;
    return new Blocked('Failing', messageOf(error));
  }

  private async report(resource: QueryCluster, findings: Findings): Promise<void> {
    const { api, log } = this.tools;
    const { namespace, name, uid } = this.owner;
    const [stored, now] = [resource.status ?? {}, new Date()];
    const previous = this.latest?.status ?? stored;
    const status = statusOf(findings, previous, now);
    const isSpoilt = performance.now() - this.writtenAt > WATCH_LAG_MS && !isDeepStrictEqual(status, stored);
    if (isSpoilt || !isDeepStrictEqual(status, previous)) {
      await api.apply({ ...typeOf('QueryCluster'), metadata: { namespace, name, uid }, status }, '/status');
      this.writtenAt = performance.now();
    }
    this.latest = { findings, status };
    for (const notice of noticesOf(previous, status)) {
      log[notice.type === 'Warning' ? 'warn' : 'info'](
        { namespace, cluster: name, reason: notice.reason },
        notice.message,
      );
      await api
        .create(eventOf(this.owner, notice, now))
        .catch((error: unknown) => log.warn(`cannot record an Event: ${messageOf(error)}`));
    }
  }
}
