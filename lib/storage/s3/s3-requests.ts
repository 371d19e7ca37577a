import { setMaxListeners } from 'node:events';
import type { S3Client } from '@aws-sdk/client-s3';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import pRetry from 'p-retry';
import { abortable } from '../../basics/abortable.js';
import { NunatakError } from '../../errors.js';
import { splitLocation } from '../locations.js';
import type { Route, Router, Tuning } from '../store-config.js';
import { S3Clients } from './s3-clients.js';
import {
  codeOf,
  credentialsFault,
  faultOf,
  isRefusal,
  regionOf,
  RETRY_BUDGET,
  S3Fault,
  stalled,
  type Verb,
} from './s3-faults.js';

const REQUESTS_PER_BUCKET = 64;
const KEPT_BUCKETS = 1000;
const LONGEST_BACKOFF = 64;
/** The sending of a body shows no progress, so each so many bytes of it get the time of a stall. */
const BYTES_PER_STALL = 4 * 1024 ** 2;

export interface Exchange {
  readonly client: S3Client;
  readonly abortSignal: AbortSignal;
  /** Puts off the attempt's deadline. */
  readonly onProgress: () => void;
}

interface Bucket {
  readonly limit: LimitFunction;
  /** By endpoint: the region that the store said it is in. */
  readonly regions: Map<string | undefined, string>;
}

type Work<T> = (exchange: Exchange) => Promise<T>;

interface Effect {
  readonly verb: Verb;
  readonly sentBytes?: number;
}

interface Call<T> {
  readonly verb: Verb;
  readonly location: string;
  readonly bucket: Bucket;
  readonly signal: AbortSignal | undefined;
  readonly work: Work<T>;
  stallMs: number;
}

/** All of a process's requests to S3: a bounded number at once, each with a deadline, and repeated if a fault may pass. */
export class S3Requests {
  /** The buckets, each with its endpoint, that have been seen to refuse a conditional write. */
  readonly exclusiveBuckets = new LRUCache<string, true>({ max: KEPT_BUCKETS });
  private readonly clients = new S3Clients();
  private readonly buckets = new LRUCache<string, Bucket>({
    max: KEPT_BUCKETS,
    memoMethod: () => ({ limit: pLimit(REQUESTS_PER_BUCKET), regions: new Map() }),
  });

  constructor(readonly tuning: Tuning) {}

  /** Fails with a `NunatakError` that holds no secret, or with the signal's reason. */
  async send<T>(
    router: Router,
    location: string,
    signal: AbortSignal | undefined,
    work: Work<T>,
    { verb, sentBytes = 0 }: Effect = { verb: 'read' },
  ): Promise<T> {
    const bucket = this.buckets.memo(splitLocation(location).bucket);
    const stallMs = this.tuning.stallMs * (1 + Math.floor(sentBytes / BYTES_PER_STALL));
    const call = { verb, location, bucket, signal, work, stallMs };
    let [spent, isRenewed] = [0, false];
    // The route is found after the wait for a turn, during which keys may expire.
    const attempt = async (): Promise<T> => {
      signal?.throwIfAborted();
      const route = await router(location, signal);
      try {
        return await this.attempt(call, route);
      } catch (error) {
        if (!isRefusal(error) || !route.vendor || isRenewed) throw error;
        isRenewed = true;
        await route.vendor.renew();
        return attempt();
      }
    };
    if (signal) setMaxListeners(0, signal);
    return pRetry(() => bucket.limit(attempt), {
      signal,
      retries: RETRY_BUDGET,
      minTimeout: this.tuning.backoffMs,
      maxTimeout: this.tuning.backoffMs * LONGEST_BACKOFF,
      randomize: true,
      onFailedAttempt: (error) => {
        if (!(error instanceof S3Fault) || (spent += error.cost) >= RETRY_BUDGET) throw error;
      },
    }).catch((error: unknown) => {
      signal?.throwIfAborted();
      throw error;
    });
  }

  private async attempt<T>(call: Call<T>, route: Route, isRepeat = false): Promise<T> {
    const { verb, location, bucket, signal, work } = call;
    const { client, region, name } = await this.clients.for({
      ...route,
      vendor: undefined,
      region: bucket.regions.get(route.endpoint) ?? route.region,
    });
    signal?.throwIfAborted();
    const attempt = { verb, location, store: name, route };
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    const timer = setTimeout(abort, call.stallMs);
    signal?.addEventListener('abort', abort);
    const run = async (): Promise<T> => {
      await client.config.credentials().catch((error: unknown) => Promise.reject(credentialsFault(error, attempt)));
      return work({ client, abortSignal: controller.signal, onProgress: () => timer.refresh() });
    };
    try {
      return await abortable(run(), controller.signal);
    } catch (error) {
      signal?.throwIfAborted();
      if (controller.signal.aborted) {
        call.stallMs *= 2;
        throw stalled(attempt);
      }
      if (error instanceof NunatakError) throw error;
      const rightRegion = regionOf(error) ?? region;
      if (rightRegion !== region) bucket.regions.set(route.endpoint, rightRegion);
      // The SDK drops its own credentials when it hears that they have expired.
      const isMended = rightRegion !== region || (!route.keys && codeOf(error) === 'ExpiredToken');
      if (isRepeat || !isMended) throw faultOf(error, attempt);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    }
    return this.attempt(call, route, true);
  }
}
