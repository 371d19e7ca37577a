import { setTimeout as sleep } from 'node:timers/promises';
import { type Informer, makeInformer, type ObjectCache } from '@kubernetes/client-node';
import type { KubeApi } from './api.js';
import { type Kind, type KubeObject, pathOf, type Place } from './objects.js';

const RETRY_MS = 2000;

interface InformerOptions {
  readonly signal: AbortSignal;
  onChange(kind: Kind, object: KubeObject): void;
  onError(kind: Kind, namespace: string | undefined, error: unknown): void;
}

/** Copies of the objects of some kinds, kept up to date by watches. A copy may be a moment behind. */
export class Informers {
  private readonly caches = new Map<Kind, ObjectCache<KubeObject>[]>();

  constructor(
    private readonly api: KubeApi,
    private readonly options: InformerOptions,
  ) {}

  /** Resolves once all that exist are known, however often that has to be tried. Until then it shows none of them. */
  async watch(kind: Kind, namespace?: string, labelSelector?: string): Promise<void> {
    const cache = await this.start(kind, namespace, labelSelector);
    this.caches.set(kind, [...(this.caches.get(kind) ?? []), cache]);
  }

  get<T extends KubeObject>(kind: Kind, { namespace, name }: Place): T | undefined {
    return this.caches.get(kind)?.flatMap((cache) => cache.get(name, namespace) ?? [])[0] as T | undefined;
  }

  list<T extends KubeObject>(kind: Kind, namespace?: string): T[] {
    return (this.caches.get(kind) ?? []).flatMap((cache) => cache.list(namespace)) as T[];
  }

  private async start(kind: Kind, namespace?: string, labelSelector?: string): Promise<ObjectCache<KubeObject>> {
    const { api, options } = this;
    const { signal } = options;
    signal.throwIfAborted();
    let isListed = false;
    const list = async (): Promise<{ items: KubeObject[] }> => {
      const all = await api.list(kind, namespace, labelSelector);
      isListed = true;
      return all;
    };
    const path = pathOf(kind, { namespace });
    const informer: Informer<KubeObject> & ObjectCache<KubeObject> = makeInformer(
      api.config,
      path,
      list,
      labelSelector,
    );
    informer.on('change', (object: KubeObject) => options.onChange(kind, object));
    // An informer gives up at its first error.
    informer.on('error', (error: unknown) => {
      if (signal.aborted) return;
      options.onError(kind, namespace, error);
      setTimeout(() => void (signal.aborted || informer.start()), RETRY_MS).unref();
    });
    signal.addEventListener('abort', () => void informer.stop());
    await informer.start();
    while (!isListed) await sleep(RETRY_MS / 10, undefined, { signal });
    return informer;
  }
}
