import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { type Job, NunatakClient, NunatakError, pagesOf, runQuery } from '../../../lib/client/index.js';
import { type Fault, startFaultProxy } from '../../support/fault-proxy.js';
import { ENDLESS_SQL } from '../../support/waiting.js';
import { queryAll, startWarehouse, type Warehouse } from '../../support/warehouse.js';

let warehouse: Warehouse;
let url: string;
let client: NunatakClient;

beforeAll(async () => {
  warehouse = await startWarehouse();
  client = new NunatakClient((url = await warehouse.listen()));
});
afterAll(() => warehouse.stop());

async function otherServer(handler: RequestListener) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

it('runs a query with parameters, and reads all its pages', async () => {
  const job = await runQuery(client, { sql: 'SELECT i::INTEGER FROM range(?) t(i)', params: [25_000] });
  const pages = [];
  for await (const page of pagesOf(client, job)) pages.push(page);
  expect(pages.length).toBeGreaterThan(1);
  expect(pages.flat(2)).toEqual([...Array(25_000).keys()]);
  expect((await client.list({ state: 'succeeded', pageSize: 1 })).queries).toMatchObject([{ id: job.id }]);
});

it("throws a query's error and a request's alike", async () => {
  await expect(runQuery(client, { sql: 'SELEC' })).rejects.toMatchObject({ code: 'INVALID_QUERY' });
  await expect(client.get('no/such?id')).rejects.toEqual(new NunatakError('NOT_FOUND', 'There is no query no/such?id'));
});

it.each([NaN, Infinity, 1n])('refuses the parameter %s, which JSON would not carry', async (value) => {
  await expect(client.submit({ sql: 'SELECT ?', params: [value as number] })).rejects.toMatchObject({
    code: 'INVALID_QUERY',
    message: expect.stringContaining('as a string'),
  });
});

it('reports progress, and cancels the job when its signal aborts', async () => {
  const controller = new AbortController();
  let id = '';
  const onProgress = (job: Job) => {
    ({ id } = job);
    if (job.state === 'running') controller.abort(new Error('enough'));
  };
  await expect(runQuery(client, { sql: ENDLESS_SQL }, { signal: controller.signal, onProgress })).rejects.toThrow(
    'enough',
  );
  expect((await client.get(id, 0)).state).toBe('cancelled');
});

it('throws when someone else cancels the job', async () => {
  const onProgress = ({ id }: Job) => void warehouse.jobs.cancel(id);
  await expect(runQuery(client, { sql: ENDLESS_SQL }, { onProgress })).rejects.toThrow('was cancelled');
});

it('takes an address without a scheme, and refuses what is no address', async () => {
  expect(await new NunatakClient(`${url.replace('http://', '')}/`).list({ user: 'nobody' })).toMatchObject({
    queries: [],
  });
  expect(() => new NunatakClient('not a url')).toThrow('is not a URL');
});

it("sends its token, and keeps a proxy's path", async () => {
  let seen: unknown;
  const proxy = await otherServer((request, response) => {
    seen = [request.url, request.headers.authorization];
    response.end('{"queries": [], "nextPageToken": null}');
  });
  await new NunatakClient(`${proxy}/sql`, { token: 'secret' }).list({ state: 'failed' });
  expect(seen).toEqual(['/sql/v1/queries?state=failed', 'Bearer secret']);
});

it.each<[string, RequestListener, string]>([
  ['hangs up', (request) => request.socket.destroy(), 'Cannot reach Nunatak'],
  ['is another program', (_, response) => response.end('<html>'), "is not Nunatak's"],
  ['is a failing proxy', (_, response) => response.writeHead(502).end('Bad Gateway'), 'HTTP 502'],
  ['fails with other JSON', (_, response) => response.writeHead(500).end('null'), 'HTTP 500'],
])('is unavailable when the server %s', async (_, handler, message) => {
  await expect(new NunatakClient(await otherServer(handler), { retrySeconds: 0 }).list()).rejects.toMatchObject({
    code: 'UNAVAILABLE',
    message: expect.stringContaining(message),
  });
});

it("stops waiting for a silent server when the client's signal aborts", async () => {
  const controller = new AbortController();
  const silent = new NunatakClient(await otherServer(() => controller.abort()), { signal: controller.signal });
  await expect(runQuery(silent, { sql: 'SELECT 1' })).rejects.toMatchObject({ name: 'AbortError' });
});

async function proxy() {
  const started = await startFaultProxy(url);
  onTestFinished(started.stop);
  return started;
}

async function closedPort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return `http://127.0.0.1:${port}`;
}

const STOPPING = { status: 503, body: '{"error": {"code": "UNAVAILABLE", "message": "Stopping"}}' };

it.each<[string, Fault]>([
  ['hangs up', 'reset'],
  ['cuts its reply short', { cutAfter: 10 }],
  ['is stopping', STOPPING],
  ['is gone from behind its proxy', { status: 502 }],
])('runs a query once, and reads its pages, when a server %s', async (name, fault) => {
  const [one, other] = [await proxy(), await proxy()];
  one.failNext(fault);
  other.inject(({ path }) => (path.includes('/result') ? fault : undefined));
  const sql = `SELECT i::INTEGER "${name}" FROM range(11000) t(i)`;
  const { rows } = await queryAll(new NunatakClient([one.url, other.url]), sql);
  expect(rows.flat()).toEqual([...Array(11_000).keys()]);
  expect((await client.list()).queries.filter((job) => job.sql === sql)).toHaveLength(1);
});

it('leaves a server that is silent or absent, and stays with the one that answers', async () => {
  const frozen = await proxy();
  frozen.inject(() => 'stall');
  const quick = await otherServer((_, response) => response.end('{"queries": [], "nextPageToken": null}'));
  const several = new NunatakClient(`${await closedPort()}, ${frozen.url},${quick}`, { silenceSeconds: 0.5 });
  await several.list();
  const asked = frozen.requests.length;
  expect((await several.list()).queries).toEqual([]);
  expect(frozen.requests).toHaveLength(asked);
});

it('waits for its only server to come back, but not past its deadline', async () => {
  const only = await proxy();
  only.failNext('reset', STOPPING);
  expect(await new NunatakClient(only.url).list({ user: 'nobody' })).toMatchObject({ queries: [] });
  only.inject(() => STOPPING);
  await expect(new NunatakClient(only.url, { retrySeconds: 0.1 }).list()).rejects.toThrow('Stopping');
});

it('does not wait for a server that was never there', async () => {
  const absent = await closedPort();
  await expect(new NunatakClient(absent, { retrySeconds: Infinity }).list()).rejects.toThrow(
    `Cannot reach Nunatak at ${absent}: connect ECONNREFUSED`,
  );
});

it('does not repeat a request without a key once it may have arrived', async () => {
  const only = await proxy();
  only.failNext('reset');
  const sent = new NunatakClient([await closedPort(), only.url]).request(z.unknown(), 'POST', 'v1/tokens', {});
  await expect(sent).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  expect(only.requests).toHaveLength(1);
});

it('does not repeat a request without a key whose reply is not as expected', async () => {
  const only = await proxy();
  const client = new NunatakClient(only.url, { retrySeconds: 1 });
  await client.list();
  const sent = client.request(z.object({ missing: z.string() }), 'POST', 'v1/queries', { sql: 'SELECT 1' });
  await expect(sent).rejects.toThrow("is not Nunatak's");
  expect(only.requests).toHaveLength(2);
});

it('refuses a token that no header could carry, without quoting it', () => {
  expect(() => new NunatakClient(url, { token: 'hunter2\nx' })).toThrow(/^(?!.*hunter2).*line break/);
});
