import { setMaxListeners } from 'node:events';
import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { Passes } from '../access/passes.js';
import { jsonIn } from '../basics/json.js';
import type { Range } from '../basics/ranges.js';
import { watchForSilence } from '../basics/silence.js';
import { messageOf, NunatakError } from '../errors.js';
import { bodyOf, NodeConnections, refusalIn } from '../protocol/node-connections.js';
import { type BytesBySource, bytesBySourceSchema } from './blocks.js';
import { type CachedFile, type CategoryReport, categoryReportSchema, REPORTS } from './cache-tier.js';
import {
  type Answer,
  type Ask,
  bytesIn,
  checkedAtOrigin,
  decodeFrame,
  encodeFile,
  encodeFrame,
  FILE_HEADER,
  FRAME_TYPE,
  longestFrame,
  type Operation,
  readWhole,
  resourceOf,
} from './wire.js';

export interface HttpCacheOptions {
  /** Who signs the certificates of `https` nodes, as PEM. It defaults to Node's own roots. */
  readonly ca?: string | Buffer;
  /** Issues the pass for a report, and for a file that comes without one. */
  readonly passes?: Passes;
  /** How long a request may go without a heartbeat or a fair amount of its reply. */
  readonly silenceMs?: number;
}

/** The node is dead, frozen or slow, or makes no sense. Any other `NunatakError` is the answer of a node that works. */
export class NodeFault extends NunatakError {
  constructor(node: string, cause: unknown) {
    super('UNAVAILABLE', `Cannot use the cache node at ${node}: ${messageOf(cause)}`);
  }
}

const SILENCE_MS = 3000;
/** Less than this in a whole period of silence is no progress, or a trickle would hold a reader for minutes. */
const PROGRESS_BYTES = 256 * 1024;
const LONGEST_JSON_BYTES = 64 * 1024 * 1024;
/** For a node that sends heartbeats and nothing else. One that works gives up sooner, and says so. */
const DEADLINES_MS: Readonly<Record<Operation | 'report', number>> = {
  read: 60_000,
  peek: 15_000,
  load: 180_000,
  offer: 15_000,
  forget: 15_000,
  report: 15_000,
};

interface Call<Result> {
  readonly node: string;
  readonly operation: Operation | 'report';
  readonly file?: CachedFile;
  readonly body: readonly Uint8Array[];
  readonly signal?: AbortSignal;
  take(this: void, response: IncomingMessage): Promise<Result>;
}

/** Speaks to one cache node at a time, by its address. Every call is safe to repeat. */
export class HttpCacheClient {
  private readonly connections: NodeConnections;
  /** When each node last began a reply. */
  private readonly repliedAt = new LRUCache<string, number>({ max: 1024 });

  constructor(private readonly options: HttpCacheOptions = {}) {
    this.connections = new NodeConnections(options.ca);
  }

  read(node: string, file: CachedFile, ask: Ask, signal: AbortSignal): Promise<Answer> {
    return this.call({ node, operation: 'read', file, body: [lineOf(ask)], signal, take: frameOf(ask.blocks) });
  }

  peek(node: string, file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<Answer> {
    return this.call({ node, operation: 'peek', file, body: [lineOf({ blocks })], signal, take: frameOf(blocks) });
  }

  load(node: string, file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<BytesBySource> {
    const take = jsonOf(bytesBySourceSchema);
    return this.call({ node, operation: 'load', file, body: [lineOf({ blocks })], signal, take });
  }

  async offer(
    node: string,
    file: CachedFile,
    blocks: readonly Range[],
    contents: readonly Uint8Array[],
    signal: AbortSignal,
  ): Promise<void> {
    const frame = encodeFrame(
      contents.map((each) => checkedAtOrigin(Buffer.from(each.buffer, each.byteOffset, each.length))),
    );
    const body = [lineOf({ blocks }), ...frame];
    await this.call({ node, operation: 'offer', file, body, signal, take: jsonOf(z.object({})) });
  }

  async forget(node: string, file: CachedFile): Promise<void> {
    await this.call({ node, operation: 'forget', file, body: [lineOf({ blocks: [] })], take: jsonOf(z.object({})) });
  }

  report(node: string, signal: AbortSignal): Promise<CategoryReport[]> {
    return this.call({ node, operation: 'report', body: [], signal, take: jsonOf(z.array(categoryReportSchema)) });
  }

  close(): void {
    this.connections.close();
  }

  private async call<Result>(call: Call<Result>): Promise<Result> {
    const { node, operation, signal, take } = call;
    signal?.throwIfAborted();
    let outgoing: ClientRequest | undefined;
    let fault: string | undefined;
    let heartbeats = 0;
    const giveUp = (why: string): void => void outgoing?.destroy(new Error((fault ??= why)));
    const abort = (): void => giveUp('the caller has left');
    const deadline = setTimeout(giveUp, DEADLINES_MS[operation], 'it took too long');
    const progress = (): number => {
      const bytes = outgoing?.socket?.bytesRead;
      // A busy node accepts one connection in each turn of its loop, so a new one waits for as long as others are answered.
      return bytes ? heartbeats + Math.floor(bytes / PROGRESS_BYTES) : (this.repliedAt.get(node) ?? 0);
    };
    const { silenceMs = SILENCE_MS } = this.options;
    const stopWatching = watchForSilence(silenceMs, progress, () => giveUp('it stopped answering'));
    if (signal) setMaxListeners(0, signal);
    signal?.addEventListener('abort', abort);
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        outgoing = this.send(call).on('response', resolve).on('error', reject);
        outgoing.on('information', () => heartbeats++);
      });
      this.repliedAt.set(node, performance.now());
      if (response.statusCode === 200) return await take(response);
      const refusal = await refusalIn(response);
      if (refusal && refusal.code !== 'INTERNAL') throw new NunatakError(refusal.code, refusal.message);
      throw new Error(refusal?.message ?? `HTTP ${response.statusCode}`);
    } catch (error) {
      outgoing?.destroy();
      signal?.throwIfAborted();
      throw error instanceof NunatakError ? error : new NodeFault(node, fault ?? error);
    } finally {
      clearTimeout(deadline);
      stopWatching();
      signal?.removeEventListener('abort', abort);
    }
  }

  private send({ node, operation, file, body }: Call<unknown>): ClientRequest {
    const pass = file?.pass ?? this.options.passes?.issue(file ? resourceOf(operation, file) : REPORTS);
    const outgoing = request(file ? `${node}/v1/blocks/${operation}` : `${node}/v1/report`, {
      method: file ? 'POST' : 'GET',
      headers: {
        ...(file && { [FILE_HEADER]: encodeFile(file), 'content-length': bytesIn(body) }),
        ...(pass && { authorization: `Bearer ${pass}` }),
      },
      agent: this.connections.agentFor(node),
    });
    for (const piece of body) outgoing.write(piece);
    return outgoing.end();
  }
}

function lineOf(ask: Ask): Buffer {
  return Buffer.from(`${JSON.stringify(ask)}\n`);
}

function frameOf(blocks: readonly Range[]): (response: IncomingMessage) => Promise<Answer> {
  return async (response) => {
    const length = Number(response.headers['content-length']);
    const isFrame = response.headers['content-type'] === FRAME_TYPE && length <= longestFrame(blocks);
    if (!isFrame) throw new Error('its reply is not the blocks that were asked for');
    return decodeFrame(await readWhole(response, length), blocks);
  };
}

function jsonOf<Result>(schema: z.ZodType<Result>): (response: IncomingMessage) => Promise<Result> {
  return async (response) => {
    const { success, data } = schema.safeParse(jsonIn(await bodyOf(response, LONGEST_JSON_BYTES)));
    if (!success) throw new Error('its reply makes no sense');
    return data;
  };
}
