import { type ClientRequest, type IncomingMessage, request } from 'node:http';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { objectsOf, type Passes } from '../access/passes.js';
import { watchForSilence } from '../basics/silence.js';
import { type ErrorCode, messageOf, NunatakError } from '../errors.js';
import { writeStreamTo } from '../service/scratch.js';
import { NodeConnections, refusalIn } from './node-connections.js';
import type { ObjectRef, Part } from './task-spec.js';

export interface ObjectRequest extends ObjectRef {
  /** Shown in place of one that the client issues itself. */
  readonly pass?: string;
  /** For a write: the object is the result of a run that has ended, and has this long left. */
  readonly keepMs?: number;
}

/**
 * Reaches the shuffle service. An object is written once, and can be read only when it is whole. Each attempt of a task
 * writes an object of its own, and the coordinator names just one attempt's to consumers, so a repeated or abandoned write
 * does no harm. A node that cannot be reached, falls silent or no longer has the object gives `UNAVAILABLE`.
 */
export interface ShuffleClient {
  write(object: ObjectRequest, length: number, body: AsyncIterable<Uint8Array>, signal?: AbortSignal): Promise<void>;
  read(object: ObjectRequest, offset: number, length: number, signal?: AbortSignal): Promise<Readable>;
  /** In the same process: as `write`, but it may take the file itself. False if it has not, and nothing was written. */
  adopt?(object: ObjectRequest, length: number, path: string): Promise<boolean>;
}

export type ShuffleReader = Pick<ShuffleClient, 'read'>;

/** A failure that is a shuffle node's doing, or the network's, and not the caller's. */
export class ShuffleError extends NunatakError {
  constructor(
    code: ErrorCode,
    message: string,
    readonly node: string,
  ) {
    super(code, message);
  }
}

export interface HttpShuffleOptions {
  /** Who signs the certificates of `https` nodes, as PEM. It defaults to Node's own roots. */
  readonly ca?: string | Buffer;
  readonly passes?: Passes;
  /** How long a request may go without a byte in either direction. */
  readonly silenceMs?: number;
}

/** A larger part of a result is kept on one node only. */
export const LARGEST_COPY_BYTES = 256 * 1024 * 1024;

const SILENCE_MS = 10_000;

export class HttpShuffleClient implements ShuffleClient {
  private readonly connections: NodeConnections;

  constructor(private readonly options: HttpShuffleOptions = {}) {
    this.connections = new NodeConnections(options.ca);
  }

  async write(
    object: ObjectRequest,
    length: number,
    body: AsyncIterable<Uint8Array>,
    signal?: AbortSignal,
  ): Promise<void> {
    const query = object.keepMs === undefined ? '' : `?keepMs=${Math.ceil(object.keepMs)}`;
    (await this.call(object, query, signal, { length, body })).resume();
  }

  read(object: ObjectRequest, offset: number, length: number, signal?: AbortSignal): Promise<Readable> {
    return this.call(object, `?offset=${offset}&length=${length}`, signal);
  }

  close(): void {
    this.connections.close();
  }

  private async call(
    { node, run, name, pass = this.options.passes?.issue(objectsOf(run)) }: ObjectRequest,
    query: string,
    signal: AbortSignal | undefined,
    upload?: { length: number; body: AsyncIterable<Uint8Array> },
  ): Promise<IncomingMessage> {
    let outgoing: ClientRequest | undefined;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing = request(`${node}/v1/objects/${run}/${name}${query}`, {
        method: upload ? 'PUT' : 'GET',
        headers: {
          ...(upload && { 'content-length': upload.length }),
          ...(pass && { authorization: `Bearer ${pass}` }),
        },
        agent: this.connections.agentFor(node),
        signal,
      });
      outgoing.on('response', resolve).on('error', reject);
      this.endOnSilence(outgoing, node);
      if (upload) pipeline(upload.body, outgoing).catch(reject);
      else outgoing.end();
    }).catch((error: unknown) => {
      signal?.throwIfAborted();
      throw unreachable(node, error);
    });
    if (response.statusCode === 200) return response;
    const error = await refusalIn(response);
    // A node may refuse an upload before it has all of it.
    if (!outgoing?.writableFinished) outgoing?.destroy();
    throw error ? new ShuffleError(error.code, error.message, node) : unreachable(node, `HTTP ${response.statusCode}`);
  }

  private endOnSilence(outgoing: ClientRequest, node: string): void {
    let response: IncomingMessage | undefined;
    const stop = watchForSilence(
      this.options.silenceMs ?? SILENCE_MS,
      // Bytes that wait for our own reader are no fault of the node's.
      () => (response?.readableLength ? NaN : (outgoing.socket?.bytesRead ?? 0) + (outgoing.socket?.bytesWritten ?? 0)),
      () => (response ?? outgoing).destroy(unreachable(node, 'it stopped answering')),
    );
    outgoing.once('response', (reply) => (response = reply)).once('close', stop);
  }
}

export function unreachable(node: string, cause: unknown): ShuffleError {
  if (cause instanceof ShuffleError) return cause;
  return new ShuffleError('UNAVAILABLE', `Cannot reach the shuffle node at ${node}: ${messageOf(cause)}`, node);
}

/** A range of a part. It defaults to all of it. */
type Range = { readonly offset: number; readonly length: number };

export function readPart(client: ShuffleReader, part: Part, range?: Range, signal?: AbortSignal): Promise<Buffer> {
  return transfer(client, part, range, signal, buffer);
}

/** Writes a part, or a range of it, to the same offsets of a local file. */
export async function savePart(
  client: ShuffleReader,
  part: Part,
  path: string,
  range?: Range,
  signal?: AbortSignal,
): Promise<void> {
  await transfer(client, part, range, signal, (body) =>
    writeStreamTo(path, body, { start: range?.offset, highWaterMark: 1024 * 1024, signal }),
  );
}

/** Whatever goes wrong with the bytes' source is a `ShuffleError`. The errors of `consume`, such as a full disk, stay its own. */
async function transfer<T>(
  client: ShuffleReader,
  { object, offset, length }: Part,
  range: Range | undefined,
  signal: AbortSignal | undefined,
  consume: (body: AsyncIterable<Uint8Array>) => Promise<T>,
): Promise<T> {
  async function* bytes(): AsyncGenerator<Uint8Array> {
    let left = range?.length ?? length;
    try {
      const body = await client.read(object, offset + (range?.offset ?? 0), left, signal);
      for await (const chunk of body as AsyncIterable<Buffer>) {
        left -= chunk.length;
        yield chunk;
      }
    } catch (error) {
      throw blame(object.node, error);
    }
    if (left !== 0) throw unreachable(object.node, 'its reply was cut short');
  }
  return consume(bytes()).catch((error: unknown) => {
    signal?.throwIfAborted();
    throw error;
  });
}

/** Lays a failure at a node's door. */
export function blame(node: string, error: unknown): ShuffleError {
  if (error instanceof ShuffleError || !(error instanceof NunatakError)) return unreachable(node, error);
  return new ShuffleError(error.code, error.message, node);
}
