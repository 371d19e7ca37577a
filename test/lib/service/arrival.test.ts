import { once } from 'node:events';
import { type IncomingMessage, request as post } from 'node:http';
import { Router } from 'express';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { pacedBody } from '../../../lib/service/arrival.js';
import { listen } from '../../../lib/service/http-server.js';

/** Sends so many bytes each half minute, and gives the minutes until it is cut off, or 20. */
async function minutesOf(path: string, bytes: number) {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  let [seen, received]: [IncomingMessage | undefined, number] = [undefined, 0];
  const routes = Router().post('/:way', async (request) => {
    seen = request;
    for await (const chunk of request.params.way === 'paced' ? pacedBody(request) : request) received += chunk.length;
  });
  const tools = { log: pino({ level: 'silent' }), metrics: new Registry(), isReady: () => true };
  const server = await listen({ host: '127.0.0.1', port: 0, routes, ...tools });
  const request = post(server.url + path, { method: 'POST' }).on('error', () => undefined);
  onTestFinished(() => server.close(AbortSignal.abort()));
  await once(request, 'socket');
  let halves = 0;
  while (halves < 40 && !seen?.socket.destroyed) {
    request.write(Buffer.alloc(bytes));
    halves++;
    while (received < halves * bytes) await new Promise(setImmediate);
    vi.advanceTimersByTime(30_000);
  }
  return halves / 2;
}

test('an upload may take any time while it keeps coming', async () => {
  expect(await minutesOf('/paced', 64 * 1024)).toBe(20);
});

test('an upload that trickles is cut off after a minute', async () => {
  expect(await minutesOf('/paced', 10)).toBe(1);
});

test('any other body has five minutes', async () => {
  expect(await minutesOf('/plain', 64 * 1024)).toBe(5);
});
