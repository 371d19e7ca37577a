/** What a failed request means. Only status and error codes are repeated: a store's own text can hold keys and signatures. */
import { type ErrorCode, hasErrorCode, NunatakError } from '../../errors.js';
import type { Route } from '../store-config.js';

/** What the SDK and Node put on their errors. */
interface RequestError extends Error {
  readonly code?: string;
  readonly Code?: string;
  readonly Region?: string;
  readonly $metadata?: { readonly httpStatusCode?: number; readonly clockSkewCorrected?: boolean };
  readonly $response?: { readonly statusCode?: number; readonly headers?: Record<string, string | undefined> };
}

/** A request is given up when its failures have cost this much: after nine quick ones, or three stalls. */
export const RETRY_BUDGET = 9;
const COSTS = { passing: 1, unreachable: 1.3, stall: 3, final: Infinity };

const BAD_KEYS = /^(InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken(Id)?|TokenRefreshRequired)$/;
const PASSING =
  /^(SlowDown|RequestTimeout|Throttling|RequestLimitExceeded|InternalError|ConditionalRequestConflict|OperationAborted)/;
const BAD_CERTIFICATE = /CERT|UNABLE_TO_VERIFY|^ERR_SSL|^EPROTO$/;

export class S3Fault extends NunatakError {
  readonly cost: number;

  constructor(code: ErrorCode, message: string, kind: keyof typeof COSTS = 'final') {
    super(code, message);
    this.cost = COSTS[kind];
  }
}

/** An answer that is incomplete or is not S3's. The message is ours. */
export class BadAnswer extends Error {}

export type Verb = 'read' | 'write' | 'remove';

interface Attempt {
  readonly verb: Verb;
  readonly location: string;
  readonly store: string;
  readonly route: Route;
}

export function statusOf(error: unknown): number | undefined {
  const { $metadata, $response } = error as RequestError;
  return $metadata?.httpStatusCode ?? $response?.statusCode;
}

/** S3's name for the error, or the system's. The answer to a HEAD request has no body, and so may have none. */
export function codeOf(error: unknown): string | undefined {
  const { Code, code, $response } = error as RequestError;
  const found = Code ?? $response?.headers?.['x-minio-error-code'] ?? code;
  return typeof found === 'string' && /^[A-Za-z_]{1,64}$/.test(found) ? found : undefined;
}

/** Where the bucket is, if the store turned the request away and said so. */
export function regionOf(error: unknown): string | undefined {
  const { Region, $response } = error as RequestError;
  const region = $response?.headers?.['x-amz-bucket-region'] ?? Region;
  return [301, 307, 400].includes(statusOf(error) ?? 0) && /^[\w-]{1,64}$/.test(region ?? '') ? region : undefined;
}

export function isRefusal(error: unknown): error is S3Fault {
  return error instanceof S3Fault && (error.code === 'UNAUTHENTICATED' || error.code === 'FORBIDDEN');
}

export function stalled({ verb, location, store }: Attempt): S3Fault {
  return new S3Fault('UNAVAILABLE', `Cannot ${verb} ${location}: ${store} does not answer in time`, 'stall');
}

export function changed(location: string): S3Fault {
  return new S3Fault('CONFLICT', `${location} was overwritten while the query was reading it. Run the query again.`);
}

export function faultOf(error: unknown, { verb, location, store, route }: Attempt): S3Fault {
  const [status = 0, code = ''] = [statusOf(error), codeOf(error)];
  const detail = [status >= 300 && `HTTP ${status}`, code].filter(Boolean).join(' ');
  const cannot = (errorCode: ErrorCode, why: string, kind?: keyof typeof COSTS): S3Fault =>
    new S3Fault(errorCode, `Cannot ${verb} ${location}: ${why}`, kind);
  const unavailable = (why: string, kind?: keyof typeof COSTS): S3Fault =>
    cannot('UNAVAILABLE', `${store} ${why}`, kind);

  if (error instanceof BadAnswer) return unavailable(error.message, 'passing');
  if (status < 300) {
    if (BAD_CERTIFICATE.test(code))
      return unavailable(
        `cannot be trusted (${code}). Check the endpoint, and give its authority as the store's caFile.`,
      );
    if (hasErrorCode(error, 'ECONNREFUSED', 'ENOTFOUND', 'EHOSTUNREACH', 'ENETUNREACH'))
      return unavailable(`cannot be reached (${code})`, 'unreachable');
    return unavailable(`gave no whole answer (${code || (error as Error).name})`, 'passing');
  }
  const isPassing = (status >= 500 && status !== 501) || status === 429 || status === 408 || PASSING.test(code);
  if (isPassing || (error as RequestError).$metadata?.clockSkewCorrected)
    return unavailable(`is overloaded or failing (${detail})`, 'passing');
  if (status === 412) return changed(location);
  if (code === 'NoSuchBucket') return cannot('BAD_DATA', `${store} has no such bucket`);
  if (status === 404) return cannot('BAD_DATA', `it does not exist in ${store}`);
  if (code === 'InvalidObjectState') return cannot('BAD_DATA', `it is archived in ${store}. Restore it first.`);
  // A bare 400 is how S3 answers a HEAD request whose token has expired.
  if (status === 401 || status === 403 || BAD_KEYS.test(code) || (status === 400 && !code)) {
    const errorCode = status === 401 || BAD_KEYS.test(code) ? 'UNAUTHENTICATED' : 'FORBIDDEN';
    return cannot(errorCode, `${store} refused ${credentialsOf(route)} (${detail})`);
  }
  return cannot(
    'BAD_DATA',
    `${store} rejected the request (${detail}). Check the location, the endpoint and the region.`,
  );
}

function credentialsOf({ keys, vendor, anonymous }: Route): string {
  if (vendor?.gaveKeys) return `the credentials from ${vendor.name}`;
  if (keys) return "the credentials in the config file's stores";
  return anonymous ? 'a request without credentials' : "the credentials from this process's AWS settings";
}

/** The SDK's credential chain has failed. Its message is left out, since it can hold a program's output. */
export function credentialsFault(error: unknown, { verb, location, store, route }: Attempt): S3Fault {
  const [status = 0, code] = [statusOf(error), codeOf(error)];
  const start = `Cannot ${verb} ${location}:`;
  if (status >= 500 || status === 429 || /^(ECONN|ETIMEDOUT|EAI_AGAIN|Throttling)/.test(code ?? '')) {
    const why = `the service that gives AWS credentials for ${store} is failing (${code ?? `HTTP ${status}`})`;
    return new S3Fault('UNAVAILABLE', `${start} ${why}`, 'unreachable');
  }
  const advice =
    'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE with a current login. For a public bucket, give its store anonymous: true.';
  const vended = route.vendor ? `, and ${route.vendor.name} gave none` : '';
  const why = `no AWS credentials were found for ${store}${code ? ` (${code})` : ''}${vended}`;
  return new S3Fault('UNAUTHENTICATED', `${start} ${why}. ${advice}`);
}
