import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Agent, request, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { present } from '../../../lib/basics/collections.js';
import { type Kind, type KubeObject, pathOf, type Place } from './objects.js';

export const MANAGER = 'nunatak-operator';
const REQUEST_MS = 20_000;
const APPLY = {
  query: `?fieldManager=${MANAGER}&force=true&fieldValidation=Strict`,
  type: 'application/apply-patch+yaml',
};

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

interface List<T> {
  readonly metadata: { readonly resourceVersion?: string };
  readonly items: T[];
}

/**
 * Requests in plain JSON, as watches deliver it: the library's generated clients rename fields and turn times into dates.
 * Each has a deadline, and none is repeated here.
 */
export class KubeApi {
  private readonly agent = new Agent({ keepAlive: true });

  constructor(
    readonly config: KubeConfig,
    private readonly onWrite: (kind: Kind) => void = () => undefined,
  ) {}

  get<T extends KubeObject>(kind: Kind, place: Place): Promise<T | undefined> {
    return this.send<T>('GET', pathOf(kind, place)).catch(unless(404));
  }

  list<T extends KubeObject>(kind: Kind, namespace?: string, labelSelector = ''): Promise<List<T>> {
    return this.send('GET', `${pathOf(kind, { namespace })}?labelSelector=${encodeURIComponent(labelSelector)}`);
  }

  /** Fails with 409 if it exists. */
  create<T extends KubeObject>(object: T): Promise<T> {
    const { namespace } = object.metadata;
    return this.write('POST', object, `${pathOf(object.kind, { namespace })}?fieldManager=${MANAGER}`);
  }

  /** Fails with 409 unless it is still at the object's `resourceVersion`. */
  replace<T extends KubeObject>(object: T): Promise<T> {
    return this.write('PUT', object, pathOf(object.kind, object.metadata));
  }

  /** Takes the fields that the object has from whoever set them, and gives up those that it no longer has. */
  apply<T extends KubeObject>(object: T, subresource: '' | '/status' = ''): Promise<T> {
    return this.write('PATCH', object, pathOf(object.kind, object.metadata) + subresource + APPLY.query, APPLY.type);
  }

  /** What `apply` would make of the object. It changes nothing. */
  preview<T extends KubeObject>(object: T): Promise<T> {
    return this.send('PATCH', `${pathOf(object.kind, object.metadata)}${APPLY.query}&dryRun=All`, object, APPLY.type);
  }

  /** Leaves a later object of the same name alone. */
  async delete(kind: Kind, place: KubeObject['metadata'], propagationPolicy: 'Background' | 'Orphan'): Promise<void> {
    this.onWrite(kind);
    const options = { propagationPolicy, preconditions: { uid: place.uid } };
    await this.send('DELETE', pathOf(kind, place), options).catch(unless(404));
  }

  /** Fails as `create` would if the name were free, and changes nothing. */
  async check(object: KubeObject): Promise<void> {
    const path = pathOf(object.kind, { namespace: object.metadata.namespace });
    await this.send('POST', `${path}?dryRun=All&fieldValidation=Strict`, object).catch(unless(409));
  }

  /** Does nothing while the pod's disruption budget forbids it. */
  async evict({ namespace, name, uid }: KubeObject['metadata']): Promise<void> {
    this.onWrite('Pod');
    const [metadata, deleteOptions] = [{ namespace, name }, { preconditions: { uid } }];
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata, deleteOptions };
    await this.send('POST', `${pathOf('Pod', metadata)}/eviction`, eviction).catch(unless(404, 409, 429));
  }

  close(): void {
    this.agent.destroy();
  }

  private write<T extends KubeObject>(method: string, object: T, path: string, type?: string): Promise<T> {
    this.onWrite(object.kind);
    return this.send(method, path, object, type);
  }

  private async send<T>(method: string, path: string, body?: object, type = 'application/json'): Promise<T> {
    const { server, proxyUrl } = present(this.config.getCurrentCluster(), 'a Kubernetes cluster');
    const headers = { accept: 'application/json', 'content-type': type, 'user-agent': MANAGER };
    const options: RequestOptions = { method, headers, signal: AbortSignal.timeout(REQUEST_MS) };
    await this.config.applyToHTTPSOptions(options);
    // The library's agent would make a new connection each time.
    const sent = request(server + path, proxyUrl ? options : { ...options, agent: this.agent });
    const payload = body && JSON.stringify(body);
    if (payload) sent.setHeader('content-length', Buffer.byteLength(payload));
    const [reply] = (await once(sent.end(payload), 'response')) as [IncomingMessage];
    const [status, answer] = [reply.statusCode ?? 0, await text(reply)];
    if (status < 300) return JSON.parse(answer) as T;
    const isJson = reply.headers['content-type']?.includes('json');
    throw new ApiError(status, isJson ? (JSON.parse(answer) as { message: string }).message : answer.slice(0, 500));
  }
}

function unless(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
    return undefined;
  };
}
