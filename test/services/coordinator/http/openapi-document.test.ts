import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Server } from 'node:http';
import type { Express, Router } from 'express';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { z } from 'zod';
import { MEDIA_TYPES } from '../../../../lib/protocol/job.js';
import { ENDLESS_SQL } from '../../../support/waiting.js';
import { startWarehouse, temporaryFolder, type Warehouse } from '../../../support/warehouse.js';

type Content = Record<string, { schema?: object }>;

interface Operation {
  operationId: string;
  security?: unknown[];
  parameters: { name: string; in: string; required: boolean; schema: object }[];
  requestBody?: { content: Content };
  responses: { 200: { content: Content } };
}

const lake = temporaryFolder();
const answered = new Set<string>();
let warehouse: Warehouse;
let [url, token] = ['', ''];
let app: Express;
let operations: (Operation & { method: string; path: string })[];
let components: { schemas: object; responses: { Failure: { content: Content } } };

beforeAll(async () => {
  warehouse = await startWarehouse({ lake: lake.path });
  url = await warehouse.listen();
  const catchApp = (message: unknown) =>
    (app = (message as { server: Server }).server.listeners('request')[0] as Express);
  subscribe('http.server.request.start', catchApp);
  const reply = await fetch(`${url}/v1/openapi.json`).finally(() => unsubscribe('http.server.request.start', catchApp));
  const document = (await reply.json()) as {
    paths: Record<string, Record<string, Operation>>;
    components: typeof components;
  };
  ({ components } = document);
  operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method, path })),
  );
});
afterAll(() => warehouse.stop().finally(lake.remove));

/** From the served text alone. It also refuses a field that the document does not name. */
function checkerOf(schema: object) {
  const text = JSON.stringify({ ...schema, $defs: components.schemas }).replaceAll('#/components/schemas/', '#/$defs/');
  return z.fromJSONSchema(JSON.parse(text, (_, it) => (it?.properties ? { additionalProperties: false, ...it } : it)));
}

/** Makes a request as the document describes it, and fails unless the reply is as described too. */
async function call(id: string, values: Record<string, string | number> = {}, body?: object | string, accept = '*/*') {
  const { method, path, parameters, requestBody, responses } = operations.find((it) => it.operationId === id)!;
  const target = new URL(url + path.replace(/{(\w+)}/g, (_, name) => `${values[name]}`));
  const headers = new Headers({ accept, ...(token && { authorization: `Bearer ${token}` }) });
  for (const [name, value] of Object.entries(values)) {
    const parameter = parameters.find((it) => it.name === name)!;
    checkerOf(parameter.schema).parse(value);
    if (parameter.in === 'query') target.searchParams.set(name, `${value}`);
    if (parameter.in === 'header') headers.set(name, `${value}`);
  }
  for (const [type, { schema }] of Object.entries(requestBody?.content ?? {})) {
    headers.set('content-type', type);
    if (schema) checkerOf(schema).parse(body);
  }
  const reply = await fetch(target, { method, headers, body: typeof body === 'string' ? body : JSON.stringify(body) });
  const { content } = reply.ok ? responses[200] : components.responses.Failure;
  const type = reply.headers.get('content-type')!.split(';')[0]!;
  expect(Object.keys(content)).toContain(type);
  if (reply.ok) answered.add(id);
  const [text, { schema }] = [await reply.text(), content[type]!];
  if (schema) checkerOf(schema).parse(JSON.parse(text));
  return { ...(schema && JSON.parse(text)), httpStatus: reply.status };
}

it("lists exactly the routes that Express has, apart from the console's", () => {
  const routesOf = ({ stack }: Router): string[] =>
    stack.flatMap(({ route, handle }) => {
      if (route) return route.stack.map(({ method }) => `${method} ${route.path.replace(/:(\w+)/g, '{$1}')}`);
      return 'stack' in handle ? routesOf(handle as Router) : [];
    });
  const served = routesOf(app.router).filter((route) => !/ \/(console\/|$)/.test(route));
  expect(new Set(operations.map(({ method, path }) => `${method} ${path}`))).toEqual(new Set(served));
});

it('describes a job that succeeds, with its result in each form', async () => {
  const request = { sql: 'SELECT i, [i], NULL FROM range(?) t(i)', params: [10_300], settings: { time_zone: 'UTC' } };
  const { id, result } = await call('submitQuery', { wait: 100, 'Idempotency-Key': 'a' }, request);
  expect((await call('getResult', { id, pageToken: result.nextPageToken })).rows).toHaveLength(60);
  for (const type of Object.values(MEDIA_TYPES))
    expect((await call('getResult', { id }, undefined, type)).httpStatus).toBe(200);
  expect((await call('listQueries', { state: 'succeeded', pageSize: 1 })).queries).toMatchObject([{ id }]);
});

it('describes jobs that run, are cancelled, fail, change a setting and load a file', async () => {
  const { id } = await call('submitQuery', { wait: 0 }, { sql: ENDLESS_SQL });
  await call('cancelQuery', { id });
  expect((await call('getQuery', { id, wait: 100 })).state).toBe('cancelled');
  expect((await call('submitQuery', { wait: 100 }, { sql: 'SELEC' })).error.code).toBe('INVALID_QUERY');
  expect((await call('submitQuery', { wait: 100 }, { sql: 'RESET pool' })).settingsChanged).toEqual({ pool: null });
  const load = { name: 't', fileName: 't.csv', delimiter: ';', wait: '100' };
  expect((await call('loadTable', load, 'a;b\n1;2\n')).rowsAffected).toBe(1);
});

it('describes errors, and refuses the requests that the server does', async () => {
  expect(await call('getQuery', { id: 'none' })).toMatchObject({ httpStatus: 404, error: { code: 'NOT_FOUND' } });
  await expect(call('submitQuery', {}, { sql: 'SELECT 1', limit: 1 })).rejects.toThrow(z.ZodError);
  await expect(call('listQueries', { pageSize: 1001 })).rejects.toThrow(z.ZodError);
});

it('describes tokens, and says which routes need none', async () => {
  ({ token } = await call('createToken', {}, { user: 'root', rights: [{ level: 'admin', on: [] }] }));
  const { id } = await call('createToken', {}, { user: 'guest', reservation: 'Reports', expiresInSeconds: 600 });
  expect((await call('listTokens')).tokens).toHaveLength(2);
  expect((await call('revokeToken', { id })).user).toBe('guest');
  expect((await call('getStatus')).isLeader).toBe(true);
  token = '';
  for (const { operationId, method, path, security } of operations) {
    const status = security ? (await call(operationId)).httpStatus : (await fetch(url + path, { method })).status;
    expect([operationId, status]).toEqual([operationId, security ? 200 : 401]);
  }
  expect(answered).toEqual(new Set(operations.map(({ operationId }) => operationId)));
});
