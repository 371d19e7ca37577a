import { once } from 'node:events';
import { Agent, createServer, type IncomingHttpHeaders, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface SeenRequest {
  readonly method: string;
  /** With the query, as it was sent. */
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  /** Of the answer's body, so far. */
  bytes: number;
}

export type Fault =
  /** Answers in the store's place: with S3's error of that code, or with that body. */
  | { status: number; code?: string; body?: string; headers?: Record<string, string> }
  /** Passes on this many bytes of the answer's body, and then closes the connection or falls silent. */
  | { cutAfter: number }
  | { stallAfter: number }
  /** Passes the request on, and closes the connection in place of the answer. */
  | 'lose'
  | 'reset'
  | 'stall';

export const THROTTLED: Fault = { status: 503, code: 'SlowDown' };

type Rule = (request: SeenRequest) => Fault | undefined | Promise<Fault | undefined>;

/** Stands before an HTTP server, counts what passes, and spoils the requests that it is told to. */
export async function startFaultProxy(target: string) {
  const agent = new Agent({ keepAlive: true });
  const requests: SeenRequest[] = [];
  let rule: Rule | undefined;
  let [open, mostOpen] = [0, 0];

  const server = createServer(async (request, response) => {
    const seen = { method: request.method!, path: request.url!, headers: request.headers, bytes: 0 };
    requests.push(seen);
    mostOpen = Math.max(mostOpen, ++open);
    response.once('close', () => open--);
    const fault = await rule?.(seen);
    if (fault === 'stall') return;
    if (fault === 'reset') return void request.socket.resetAndDestroy();
    if (fault === 'lose') {
      const { method, path, headers } = seen;
      const lost = forward(target, { agent, method, path, headers }, (answer) =>
        answer.resume().on('end', () => response.destroy()),
      );
      return void request.pipe(lost.on('error', () => response.destroy()));
    }
    if (fault && 'status' in fault) {
      const error = `<Error><Code>${fault.code}</Code><Message>${request.headers.authorization}</Message></Error>`;
      return void response.writeHead(fault.status, fault.headers).end(fault.body ?? (fault.code ? error : ''));
    }
    const allowed = !fault ? Infinity : 'cutAfter' in fault ? fault.cutAfter : fault.stallAfter;
    // The Host header stays as it is, since it is signed.
    const upstream = forward(
      target,
      { agent, method: seen.method, path: seen.path, headers: seen.headers },
      (answer) => {
        response.writeHead(answer.statusCode!, answer.headers);
        answer.on('error', () => undefined).on('end', () => seen.bytes < allowed && response.end());
        answer.on('data', (chunk: Buffer) => {
          if (seen.bytes >= allowed && allowed > 0) return;
          const part = chunk.subarray(0, Math.min(chunk.length, allowed - seen.bytes));
          seen.bytes += part.length;
          const isCut = seen.bytes >= allowed && 'cutAfter' in fault!;
          response.write(part, () => isCut && response.destroy());
        });
      },
    );
    request.pipe(upstream.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    /** Of the bodies of the answers to the requests that `matches` accepts. */
    bytes: (matches: (request: SeenRequest) => boolean = () => true) =>
      requests.filter(matches).reduce((total, { bytes }) => total + bytes, 0),
    /** The most requests that were under way at once. */
    mostOpen: () => mostOpen,
    /** Decides each request's fate from now on. */
    inject: (next: Rule) => void (rule = next),
    /** Gives these faults to the next requests, one each. */
    failNext: (...faults: Fault[]) => void (rule = () => faults.shift()),
    /** Forgets the counts and the faults. */
    reset() {
      requests.length = mostOpen = 0;
      rule = undefined;
    },
    async stop() {
      agent.destroy();
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

export type FaultProxy = Awaited<ReturnType<typeof startFaultProxy>>;
