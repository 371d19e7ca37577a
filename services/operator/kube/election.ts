import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { abortable } from '../../../lib/basics/abortable.js';
import { messageOf, NunatakError } from '../../../lib/errors.js';
import { hasStatus, type KubeApi } from './api.js';
import { type KubeObject, type Place, typeOf } from './objects.js';

/** A leader gives up well before another may take over. Each goes by its own clock, so clocks need not agree. */
const [LEASE_SECONDS, HOLD_MS, TRY_MS] = [15, 10_000, 2000];

type Lease = KubeObject<{
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
}>;

/** Elects one operator by a Lease. */
export class Election {
  private lease: Lease | undefined;
  /** When the lease was first seen as it is now. */
  private seenAt = 0;

  constructor(
    private readonly api: Pick<KubeApi, 'get' | 'create' | 'replace'>,
    private readonly place: Place,
    private readonly identity: string,
    private readonly log: Logger,
  ) {}

  /**
   * Waits to be elected, and then runs `work` with a signal that aborts when `stop` does or the lease is lost. It fails in the
   * second case, and otherwise frees the lease, so that the next operator need not wait.
   */
  async lead(stop: AbortSignal, work: (term: AbortSignal) => Promise<void>): Promise<void> {
    while (!stop.aborted && !(await this.claim())) await pause(stop);
    const [lost, over] = [new AbortController(), new AbortController()];
    const expiry = setTimeout(
      () => lost.abort(new NunatakError('UNAVAILABLE', 'Lost the lease, so another operator may lead')),
      HOLD_MS,
    );
    const renew = async (): Promise<void> => {
      while (await pause(over.signal)) if (await this.claim()) expiry.refresh();
    };
    const renewing = renew();
    try {
      if (!stop.aborted) await abortable(work(AbortSignal.any([stop, lost.signal])), lost.signal);
    } finally {
      over.abort();
      if (!lost.signal.aborted) await renewing.then(() => this.release());
      clearTimeout(expiry);
    }
  }

  private async claim(): Promise<boolean> {
    const { api, identity } = this;
    try {
      const began = performance.now();
      const lease = await api.get<Lease>('Lease', this.place);
      if (lease?.metadata.resourceVersion !== this.lease?.metadata.resourceVersion) this.seenAt = performance.now();
      this.lease = lease;
      const { holderIdentity: holder, leaseDurationSeconds: seconds = LEASE_SECONDS, acquireTime } = lease?.spec ?? {};
      if (holder && holder !== identity && performance.now() - this.seenAt < seconds * 1000) return false;
      // Kubernetes insists on microseconds.
      const now = new Date().toISOString().replace('Z', '000Z');
      const times = { acquireTime: holder === identity ? acquireTime : now, renewTime: now };
      const spec = { holderIdentity: identity, leaseDurationSeconds: LEASE_SECONDS, ...times };
      this.lease = await (lease
        ? api.replace<Lease>({ ...lease, spec })
        : api.create<Lease>({ ...typeOf('Lease'), metadata: this.place, spec }));
      // The others count from when they see the write, which may be long before its answer comes.
      return performance.now() - began < LEASE_SECONDS * 1000 - HOLD_MS;
    } catch (error) {
      if (!hasStatus(error, 409)) this.log.warn({ lease: this.place }, `cannot claim the lease: ${messageOf(error)}`);
      return false;
    }
  }

  private async release(): Promise<void> {
    if (this.lease?.spec?.holderIdentity !== this.identity) return;
    await this.api.replace({ ...this.lease, spec: { leaseDurationSeconds: LEASE_SECONDS } }).catch(() => undefined);
  }
}

/** False if the signal cut it short. */
function pause(signal: AbortSignal): Promise<boolean> {
  return sleep(TRY_MS, true, { signal }).catch(() => false);
}
