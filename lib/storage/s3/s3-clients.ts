import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { S3Client } from '@aws-sdk/client-s3';
import { loadConfig, NODE_REGION_CONFIG_FILE_OPTIONS, NODE_REGION_CONFIG_OPTIONS } from '@smithy/core/config';
import { LRUCache } from 'lru-cache';
import { messageOf, NunatakError } from '../../errors.js';
import type { Route } from '../store-config.js';

const KEPT_CLIENTS = 256;
/** S3 closes a connection that has been idle for 20 seconds. */
const KEEP_ALIVE = { keepAlive: true, timeout: 15_000 };
const ignore = (): void => undefined;
const SILENT = { debug: ignore, info: ignore, warn: ignore, error: ignore };

// The SDK is pinned to a release that supports our oldest Node, so its notice about later releases is not for our users.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ||= 'true';

interface Connection {
  readonly client: S3Client;
  readonly region: string;
  /** For messages. */
  readonly name: string;
}

/** A client for each route. They share their sockets, and idle ones do not keep the process alive. */
export class S3Clients {
  private readonly connections = new LRUCache<string, Connection, Route>({
    max: KEPT_CLIENTS,
    ignoreFetchAbort: true,
    fetchMethod: (_key, _stale, { context }) => this.connect(context),
  });
  private readonly httpAgent = new HttpAgent(KEEP_ALIVE);
  private readonly httpsAgents = new Map<string | undefined, HttpsAgent>();

  for(route: Route): Promise<Connection> {
    return this.connections.forceFetch(JSON.stringify(route), { context: route });
  }

  private async connect(route: Route): Promise<Connection> {
    const region = route.region ?? (await defaultRegion());
    const endpoint = route.endpoint ?? (await new S3Client({ region }).config.serviceConfiguredEndpoint?.());
    const url = endpoint === undefined ? undefined : parseEndpoint(endpoint);
    const caFile = url?.protocol === 'http:' ? undefined : (route.caFile ?? (process.env.AWS_CA_BUNDLE || undefined));
    const isUnsigned = route.anonymous && !route.keys;
    const client = new S3Client({
      endpoint,
      region,
      forcePathStyle: route.pathStyle ?? (url !== undefined && !/\.amazonaws\.com(\.cn)?$/.test(url.hostname)),
      // The SDK writes to the object that it is given.
      credentials: isUnsigned ? { accessKeyId: '', secretAccessKey: '' } : route.keys && { ...route.keys },
      ...(isUnsigned && { signer: { sign: (request) => Promise.resolve(request) } }),
      // Its own retries end where a body begins.
      maxAttempts: 1,
      cacheMiddleware: true,
      // Many stores reject the SDK's newer checksums.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: { httpAgent: this.httpAgent, httpsAgent: await this.httpsAgent(caFile), logger: SILENT },
      logger: SILENT,
    });
    // It would copy every listing for the logger.
    client.middlewareStack.remove('loggerMiddleware');
    return { client, region, name: url ? `the store at ${url.origin}` : `Amazon S3 in ${region}` };
  }

  private async httpsAgent(caFile: string | undefined): Promise<HttpsAgent> {
    const ca = caFile === undefined ? undefined : await readCertificates(caFile);
    const agent = this.httpsAgents.get(ca) ?? new HttpsAgent({ ...KEEP_ALIVE, ca });
    this.httpsAgents.set(ca, agent);
    return agent;
  }
}

function parseEndpoint(endpoint: string): URL {
  if (/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint)) return new URL(endpoint);
  const advice = "Check AWS_ENDPOINT_URL, the config file's stores, and the catalog's s3.endpoint.";
  throw new NunatakError(
    'INVALID_QUERY',
    `An S3 endpoint must be a URL that begins with http:// or https://. ${advice}`,
  );
}

/** Any region will do to begin with, since a store names the right one. That spares the SDK's slow search for EC2's. */
export function defaultRegion(): Promise<string> {
  const environmentVariableSelector = (env: NodeJS.ProcessEnv): string | undefined =>
    env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined;
  return loadConfig(
    { ...NODE_REGION_CONFIG_OPTIONS, environmentVariableSelector, default: 'us-east-1' },
    NODE_REGION_CONFIG_FILE_OPTIONS,
  )();
}

async function readCertificates(file: string): Promise<string> {
  try {
    const text = await readFile(file, 'utf8');
    // Node would take any other text for an empty list.
    new X509Certificate(text);
    return text;
  } catch (error) {
    throw new NunatakError('INVALID_QUERY', `Cannot read PEM certificates from ${file}: ${messageOf(error)}`);
  }
}
