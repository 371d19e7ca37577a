import { Readable } from 'node:stream';
import { LRUCache } from 'lru-cache';
import { unique } from '../../../lib/basics/collections.js';
import { watchForSilence } from '../../../lib/basics/silence.js';
import { within } from '../../../lib/basics/within.js';
import { NunatakError } from '../../../lib/errors.js';
import { blame, type ShuffleReader, unreachable } from '../../../lib/protocol/shuffle-client.js';
import type { ObjectRef } from '../../../lib/protocol/task-spec.js';

/** How long the likeliest node has to answer before the others are asked too. */
const HEAD_START_MS = 500;
/** How long a reply may stand still before the rest of it is asked of every node. */
const STALL_MS = 2000;
/** How often in a row a reply may break off without giving a byte. */
const MOST_BREAKS = 3;
const REMEMBERED_NODES = 1000;

interface Reply {
  readonly node: string;
  readonly body: Readable;
}

/**
 * Reads an object from whichever shuffle node has it. Names are unique in the cluster and objects never change, so a reply
 * that breaks off is taken up at the same byte on another node.
 */
export class AnyNodeReader implements ShuffleReader {
  /** For a node that has let a reader down, the one that answered in its place. */
  private readonly standIns = new LRUCache<string, string>({ maxSize: REMEMBERED_NODES, sizeCalculation: () => 1 });

  constructor(
    private readonly client: ShuffleReader,
    private readonly liveNodes: () => Iterable<string>,
  ) {}

  read(object: ObjectRef, offset: number, length: number, signal?: AbortSignal): Promise<Readable> {
    return Promise.resolve(Readable.from(this.bytes(object, offset, offset + length, signal), { objectMode: false }));
  }

  private async *bytes(object: ObjectRef, start: number, end: number, signal?: AbortSignal): AsyncGenerator<Buffer> {
    let [offset, breaks, failed] = [start, 0, ''];
    while (offset < end) {
      const { node, body } = await this.find(object, offset, end - offset, failed, signal);
      let isWaiting = true;
      const stopWatching = watchForSilence(
        STALL_MS,
        // With no other node to turn to, the client's own patience applies.
        () => (isWaiting && this.nodesFor(object).length > 1 ? offset : NaN),
        () => body.destroy(unreachable(node, 'it stopped answering')),
      );
      try {
        for await (const chunk of body as AsyncIterable<Buffer>) {
          [offset, breaks, isWaiting] = [offset + chunk.length, 0, false];
          yield chunk;
          isWaiting = true;
        }
        if (offset < end) throw unreachable(node, 'its reply was cut short');
      } catch (error) {
        signal?.throwIfAborted();
        if (++breaks === MOST_BREAKS) throw blame(node, error);
        failed = node;
      } finally {
        stopWatching();
      }
    }
  }

  private nodesFor({ node }: ObjectRef): string[] {
    return unique([node, ...this.liveNodes()]);
  }

  /** Asks the likeliest node, and all the others when that one fails or is slow. The first to have the object wins. */
  private async find(
    object: ObjectRef,
    offset: number,
    length: number,
    failed: string,
    signal?: AbortSignal,
  ): Promise<Reply> {
    const requests = new Map<string, { controller: AbortController; reply: Promise<Reply> }>();
    const ask = (node: string): Promise<Reply> => {
      const controller = new AbortController();
      const stop = signal ? AbortSignal.any([signal, controller.signal]) : controller.signal;
      const reply = this.client.read({ ...object, node }, offset, length, stop).then((body) => ({ node, body }));
      requests.set(node, { controller, reply });
      return reply;
    };
    const standIn = this.standIns.get(object.node);
    const likeliest = standIn ?? object.node;
    const first = ask(likeliest);
    let winner: Reply | undefined;
    try {
      winner = await within(likeliest === failed ? 0 : HEAD_START_MS, first).catch(() => undefined);
      signal?.throwIfAborted();
      winner ??= await Promise.any(this.nodesFor(object).map((node) => requests.get(node)?.reply ?? ask(node)));
      if (winner.node === object.node) this.standIns.delete(object.node);
      else this.standIns.set(object.node, winner.node);
      return winner;
    } catch (error) {
      // A reply that came just as the signal aborted has to be closed too.
      winner = undefined;
      signal?.throwIfAborted();
      const { code, message } = blame(object.node, (error as AggregateError).errors[0]);
      if (code !== 'UNAVAILABLE') throw new NunatakError(code, message);
      throw new NunatakError(code, `${message}. No other node has this result. Run the query again.`);
    } finally {
      for (const [node, { controller, reply }] of requests) {
        if (node === winner?.node) continue;
        controller.abort();
        reply.then(
          ({ body }) => body.on('error', () => undefined).destroy(),
          () => undefined,
        );
      }
    }
  }
}
