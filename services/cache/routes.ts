import { type Request, type Response, Router } from 'express';
import { z } from 'zod';
import { bearerOf } from '../../lib/access/bearer.js';
import type { Passes } from '../../lib/access/passes.js';
import { jsonIn } from '../../lib/basics/json.js';
import { type Range, totalLength } from '../../lib/basics/ranges.js';
import { watchForSilence } from '../../lib/basics/silence.js';
import { MOST_REQUEST_BYTES, REPORTS } from '../../lib/cache/cache-tier.js';
import {
  type Answer,
  askSchema,
  bytesIn,
  decodeFile,
  decodeFrame,
  encodeFrame,
  FILE_HEADER,
  FRAME_TYPE,
  HEARTBEAT_MS,
  type Operation,
  OPERATIONS,
  readWhole,
  resourceOf,
} from '../../lib/cache/wire.js';
import { messageOf, NunatakError } from '../../lib/errors.js';
import { Allowance } from './allowance.js';
import { checkBlocks } from './block-request.js';
import type { Cache } from './cache.js';

const MIB = 1024 * 1024;
const LONGEST_ASK_BYTES = 256 * 1024;
/** A caller that vanishes in the middle of a transfer closes no connection, and would keep its room for good. */
const SILENCE_MS = 10_000;
/** One for all, since an error costs a stack trace. */
const CLOSED = new NunatakError('UNAVAILABLE', 'The connection has closed');

const lengthSchema = z.object({ 'content-length': z.coerce.number().int().min(1) });

/** The other end of `HttpCacheClient`. */
export function cacheRoutes(cache: Cache, passes?: Passes): Router {
  const router = Router();
  // Each has its own, or two nodes that were full of reads would wait for each other's peeks, and a load would starve reads.
  const allowances: Record<Operation, Allowance> = {
    read: new Allowance(128 * MIB),
    peek: new Allowance(32 * MIB),
    load: new Allowance(64 * MIB),
    offer: new Allowance(32 * MIB),
    forget: new Allowance(MIB),
  };

  async function serve(operation: Operation, request: Request, response: Response): Promise<void> {
    const file = { ...decodeFile(request.get(FILE_HEADER)), pass: bearerOf(request.get('authorization')) };
    passes?.check(file.pass, resourceOf(operation, file));
    const length = lengthSchema.parse(request.headers)['content-length'];
    const longest = LONGEST_ASK_BYTES + (operation === 'offer' ? MOST_REQUEST_BYTES : 0);
    if (length > longest) throw new NunatakError('LIMIT_EXCEEDED', `The request is larger than ${longest} bytes`);
    const signal = attend(request, response);
    if (operation === 'offer') await allowances.offer.take(length, signal);
    const body = await readWhole(request, length);
    const lineBytes = body.indexOf('\n') + 1 || length;
    const { blocks, pace } = askSchema.parse(jsonIn(body.subarray(0, lineBytes)));
    checkBlocks(file, blocks);
    if (operation !== 'offer') await allowances[operation].take(totalLength(blocks), signal);
    const node = await cache.open();
    if (operation === 'read') return sendFrame(response, await node.read(file, blocks, pace, signal));
    if (operation === 'peek') return sendFrame(response, await node.peek(file, blocks, signal));
    if (operation === 'load') return void response.json(await node.load(file, blocks, signal));
    if (operation === 'offer') node.offer(file, blocks, offered(body.subarray(lineBytes), blocks));
    else node.forget(file);
    response.json({});
  }

  for (const operation of OPERATIONS)
    router.post(`/v1/blocks/${operation}`, (request, response) => serve(operation, request, response));
  router.get('/v1/report', async (request, response) => {
    passes?.check(bearerOf(request.get('authorization')), REPORTS);
    response.json((await cache.open()).report());
  });
  return router;
}

/** Sends heartbeats until the reply begins, and hangs up on a caller that stalls. The signal aborts at the very end. */
function attend(request: Request, response: Response): AbortSignal {
  const { socket } = request;
  const controller = new AbortController();
  const heartbeat = setInterval(() => response.headersSent || response.writeProcessing(), HEARTBEAT_MS);
  const isOurTurn = (): boolean => !response.headersSent && (request.complete || !request.readableFlowing);
  const stopWatching = watchForSilence(
    SILENCE_MS,
    () => (isOurTurn() ? NaN : socket.bytesRead),
    () => socket.destroy(),
  );
  response.once('close', () => {
    clearInterval(heartbeat);
    stopWatching();
    controller.abort(CLOSED);
  });
  return controller.signal;
}

function offered(frame: Buffer, blocks: readonly Range[]): Answer {
  try {
    return decodeFrame(frame, blocks);
  } catch (error) {
    throw new NunatakError('INVALID_QUERY', `The offer is refused: ${messageOf(error)}`);
  }
}

/** The blocks go to the socket as they are, in one write. */
function sendFrame(response: Response, answer: Answer): void {
  const pieces = encodeFrame(answer);
  response.writeHead(200, { 'content-type': FRAME_TYPE, 'content-length': bytesIn(pieces) }).cork();
  for (const piece of pieces) response.write(piece);
  response.end();
}
