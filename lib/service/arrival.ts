/** How long a request's body may take. Node has one limit for a whole server, which would cut off a large upload. */
import type { IncomingMessage } from 'node:http';
import { watchForSilence } from '../basics/silence.js';

const ARRIVAL_MS = 300_000;
/** A client that vanishes closes no connection, and one that trickles would keep its turn for ever. */
const PACE = { bytes: 64 * 1024, ms: 60_000 };

const paced = new WeakSet<IncomingMessage>();

/** Cuts the connection if the body has not arrived in time, unless it is then being read by `pacedBody`. */
export function limitArrival(request: IncomingMessage): void {
  const { socket, headers } = request;
  if (!headers['content-length'] && !headers['transfer-encoding']) return;
  const timer = setInterval(() => {
    if (paced.has(request)) return;
    stop();
    if (!request.complete) socket.destroy();
  }, ARRIVAL_MS).unref();
  const stop = (): void => {
    clearInterval(timer);
    socket.off('close', stop);
  };
  // A request that was answered early hears nothing of its connection's end.
  socket.once('close', stop);
  request.once('end', stop);
}

/** A body that may take any time, as long as it keeps coming. */
export async function* pacedBody(request: IncomingMessage): AsyncIterable<Uint8Array> {
  const { socket } = request;
  const stopWatching = watchForSilence(
    PACE.ms,
    () => Math.floor(socket.bytesRead / PACE.bytes),
    () => socket.destroy(),
  );
  paced.add(request);
  try {
    yield* request.iterator({ destroyOnReturn: false }) as AsyncIterable<Uint8Array>;
  } finally {
    paced.delete(request);
    stopWatching();
  }
}
