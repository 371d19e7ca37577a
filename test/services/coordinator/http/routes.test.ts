import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { LIMITS } from '../../../../lib/limits.js';
import { openDuckDb } from '../../../support/duckdb.js';
import { ENDLESS_SQL, eventually } from '../../../support/waiting.js';
import { PLAN_SHAPES, startWarehouse, temporaryFolder, type Warehouse } from '../../../support/warehouse.js';

const lake = temporaryFolder();
let warehouse: Warehouse;
let url: string;

beforeAll(async () => {
  const duckdb = await openDuckDb();
  for (const day of [1, 2, 3])
    await duckdb.write(join(lake.path, 'events', `day=${day}`, 'a.parquet'), 'SELECT i, i % 7 k FROM range(1000) t(i)');
  duckdb.close();
  warehouse = await startWarehouse({ lake: lake.path });
  url = await warehouse.listen();
});
afterAll(async () => {
  await warehouse.stop();
  lake.remove();
});

async function call(path: string, init?: RequestInit) {
  const response = await fetch(`${url}${path}`, init);
  expect(response.headers.get('content-type')).toMatch(/^application\/json/);
  return { status: response.status, body: JSON.parse(await response.text()) };
}

function post(body: unknown, query = '?wait=60', headers = {}) {
  return call(`/v1/queries${query}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
}

const error = (code: string, message: string | RegExp) => ({
  error: { code, message: expect.stringMatching(message) },
});
const failure = (status: number, code: string, message: string | RegExp = /./) => ({
  status,
  body: error(code, message),
});
const cancel = (id: string) => call(`/v1/queries/${id}`, { method: 'DELETE' });

describe('submitting', () => {
  it('returns the ended job with its first page, and the same job later', async () => {
    const { status, body } = await post({ sql: 'SELECT 42::BIGINT AS n' });
    const time = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
    expect(status).toBe(200);
    expect(body).toMatchObject({
      state: 'succeeded',
      sql: 'SELECT 42::BIGINT AS n',
      user: 'anonymous',
      createdAt: time,
      startedAt: time,
      endedAt: time,
      resultExpiresAt: time,
      rowsAffected: null,
      error: null,
      result: { columns: [{ name: 'n', type: 'BIGINT' }], rows: [['42']], nextPageToken: null },
    });
    const times = [body.createdAt, body.startedAt, body.endedAt, body.resultExpiresAt];
    expect(times.toSorted()).toEqual(times);
    expect((await call(`/v1/queries/${body.id}`)).body).toEqual(body);
  });

  it('counts files, bytes and the rows of each stage', async () => {
    const sql = 'SELECT k, count(DISTINCT i) FROM events WHERE day < 3 GROUP BY k';
    const { stats } = (await post({ sql, settings: PLAN_SHAPES.partitioned })).body;
    expect(stats).toMatchObject({
      fallback: null,
      filesTotal: 3,
      filesScanned: 2,
      bytesFromOrigin: 0,
      pool: 'default',
      materializedViews: [],
      resultCacheHit: false,
    });
    expect(Math.min(stats.bytesScanned, stats.bytesShuffled)).toBeGreaterThan(0);
    const [first, second] = stats.stages;
    expect(first).toMatchObject({ id: 1, tasks: 4, attempts: 4, rowsIn: 2000, slotMs: expect.any(Number) });
    expect(second.rowsIn).toBe(first.rowsOut);
    expect(stats.stages.at(-1).rowsOut).toBe(7);
  });

  it('binds parameters by position and by name', async () => {
    const rows = async (sql: string, params: unknown) => (await post({ sql, params })).body.result.rows;
    expect(await rows('SELECT ?, ? IS NULL, count(*) FROM events WHERE i < ?', ["it's", null, 2])).toEqual([
      ["it's", true, '6'],
    ]);
    expect(await rows('SELECT $a + len($b)', { a: 1, b: ['x', 'y'] })).toEqual([['3']]);
  });

  it('tells a failure of the query in the job, and again to whoever asks for its result', async () => {
    const { status, body } = await post({ sql: "SELECT error('boom')::INTEGER FROM events" });
    expect(status).toBe(200);
    expect(body).toMatchObject({ state: 'failed', result: null, error: { code: 'INVALID_QUERY' } });
    expect(await call(`/v1/queries/${body.id}/result`)).toEqual(failure(400, 'INVALID_QUERY', 'boom'));
  });

  it('fails a query that runs past timeout_ms', async () => {
    const { body } = await post({ sql: ENDLESS_SQL, settings: { timeout_ms: 100 } });
    expect(body).toMatchObject({ state: 'failed', ...error('LIMIT_EXCEEDED', 'timeout_ms of 100') });
  });

  it('fails a query that would scan more than max_bytes_scanned before any task runs', async () => {
    const { body } = await post({ sql: 'FROM events', settings: { max_bytes_scanned: '1KiB' } });
    expect(body).toMatchObject({ ...error('LIMIT_EXCEEDED', 'max_bytes_scanned'), stats: { stages: [] } });
  });

  it('applies time_zone to that query alone', async () => {
    const sql = "SELECT hour(TIMESTAMPTZ '2020-01-01 00:00:00+00')";
    expect((await post({ sql, settings: { time_zone: 'Asia/Tokyo' } })).body.result.rows).toEqual([['9']]);
    expect((await post({ sql })).body.result.rows).toEqual([['0']]);
    expect((await post({ sql, settings: { time_zone: 'Mars/Olympus' } })).body.error.code).toBe('INVALID_QUERY');
  });
});

describe('waiting and cancelling', () => {
  it('returns a job that has not ended after the wait, and ends every wait when it is cancelled', async () => {
    const { body } = await post({ sql: ENDLESS_SQL }, '?wait=0');
    expect(body).toMatchObject({ endedAt: null, error: null, result: null });
    await eventually(async () => (await call(`/v1/queries/${body.id}?wait=0.02`)).body.state).toBe('running');
    expect(await call(`/v1/queries/${body.id}/result`)).toEqual(failure(409, 'CONFLICT', 'is running'));

    const waiting = call(`/v1/queries/${body.id}?wait=1000000000`);
    expect((await cancel(body.id)).body).toMatchObject({ state: 'cancelled', endedAt: expect.any(String) });
    expect((await waiting).body.state).toBe('cancelled');
    expect(await call(`/v1/queries/${body.id}/result`)).toEqual(failure(409, 'CONFLICT', 'is cancelled'));
  });

  it('leaves a job that has ended as it is', async () => {
    const { body } = await post({ sql: 'SELECT 1' });
    expect((await cancel(body.id)).body).toEqual(body);
  });
});

describe('an Idempotency-Key', () => {
  const withKey = (key: string, body: unknown) => post(body, '?wait=60', { 'idempotency-key': key });

  it('makes one job of requests that come together or later', async () => {
    const request = { sql: 'SELECT uuid() AS once' };
    const replies = await Promise.all(Array.from({ length: 5 }, () => withKey('../a key *', request)));
    replies.push(await withKey('../a key *', request));
    expect(replies[0]!.body.state).toBe('succeeded');
    for (const reply of replies) expect(reply).toEqual(replies[0]);
    expect((await warehouse.jobs.list()).queries.filter(({ sql }) => sql === request.sql)).toHaveLength(1);
    expect((await withKey('another key', request)).body.id).not.toBe(replies[0]!.body.id);
  });

  it('ignores the order of names, and refuses another request', async () => {
    const sql = 'SELECT $a - $b';
    const { body } = await withKey('named', { sql, params: { a: 1, b: 2 } });
    expect((await withKey('named', { sql, params: { b: 2, a: 1 } })).body.id).toBe(body.id);
    expect(await withKey('named', { sql, params: { a: 2, b: 1 } })).toEqual(failure(409, 'CONFLICT'));
    expect((await warehouse.jobs.list()).queries[0]!.id).toBe(body.id);
  });
});

describe('listing', () => {
  const list = async (query: string) => (await call(`/v1/queries?${query}`)).body;
  const ids = ({ queries }: { queries: { id: string }[] }) => queries.map(({ id }) => id);

  it('pages through jobs newest first, unmoved by those that come meanwhile', async () => {
    const made = [];
    for (let n = 0; n < 5; n++) made.unshift((await post({ sql: `SELECT ${n}` })).body.id);
    const all = ids(await list(''));
    expect(all.slice(0, 5)).toEqual(made);

    let page = await list('pageSize=2&pageToken=');
    const paged = ids(page);
    expect(paged).toHaveLength(2);
    await post({ sql: 'SELECT 5' });
    while (page.nextPageToken) paged.push(...ids((page = await list(`pageSize=2&pageToken=${page.nextPageToken}`))));
    expect(paged).toEqual(all);
  });

  it('filters by state and user', async () => {
    const failed = (await post({ sql: 'SELEC' })).body.id;
    const running = (await post({ sql: ENDLESS_SQL }, '?wait=0')).body.id;
    await eventually(async () => ids(await list('state=running'))).toEqual([running]);
    expect(ids(await list('state=failed&user=anonymous&pageSize=1'))).toEqual([failed]);
    expect(await list('user=nobody')).toEqual({ queries: [], nextPageToken: null });
    await cancel(running);
  });
});

describe('a bad request', () => {
  it.each([
    ['JSON that is cut short', '{"sql": "SELECT', /JSON/],
    ['an empty body', '', /sql|JSON/],
    ['a list', [], /object/],
    ['SQL that is no string', { sql: 1 }, /sql/],
    ['an unknown key', { sql: 'SELECT 1', parameters: [] }, /parameters/],
    ['an object as a parameter', { sql: 'SELECT ?', params: [{}] }, /params/],
    ['a misspelt setting', { sql: 'SELECT 1', settings: { timeout: 1 } }, /timeout_ms/],
    ["one of DuckDB's settings", { sql: 'SELECT 1', settings: { threads: 1 } }, /no setting threads/],
    ['a bad value of a setting', { sql: 'SELECT 1', settings: { priority: 'high' } }, /priority/],
  ])('with %s is refused, and told what is wrong', async (_, body, message) => {
    expect(await post(body)).toEqual(failure(400, 'INVALID_QUERY', message));
  });

  it('that is not sent as JSON is refused', async () => {
    const reply = await post({ sql: 'SELECT 1' }, '', { 'content-type': 'text/plain' });
    expect(reply).toEqual(failure(400, 'INVALID_QUERY', 'Content-Type'));
  });

  it('with too much SQL, or too large a body, exceeds a limit', async () => {
    expect(await post({ sql: `SELECT '${'é'.repeat(LIMITS.sqlBytes / 2)}'` })).toEqual(failure(413, 'LIMIT_EXCEEDED'));
    const large = { sql: 'SELECT ?', params: ['x'.repeat(LIMITS.requestBytes)] };
    expect(await post(large)).toEqual(failure(413, 'LIMIT_EXCEEDED', `${LIMITS.requestBytes}`));
  });

  it('with headers that are too large exceeds a limit', async () => {
    const reply = await post({ sql: 'SELECT 1' }, '', { 'idempotency-key': 'k'.repeat(20_000) });
    expect(reply).toEqual(failure(431, 'LIMIT_EXCEEDED', 'headers'));
  });

  it.each(['?wait=-1', '?wait=soon', '?wait=1&wait=2'])('with %s starts no job', async (query) => {
    expect(await post({ sql: 'SELECT 1 AS never' }, query)).toEqual(failure(400, 'INVALID_QUERY', 'wait'));
    expect((await warehouse.jobs.list()).queries[0]?.sql).not.toContain('never');
  });

  it.each(['?state=done', '?pageSize=0', '?pageSize=1001', '?pageToken=x', '/%E0%A4%A'])(
    'for /v1/queries%s is refused',
    async (rest) => expect(await call(`/v1/queries${rest}`)).toEqual(failure(400, 'INVALID_QUERY')),
  );

  it.each([
    ['GET', '/v1/queries/000000000-000000000000'],
    ['GET', '/v1/queries/a%2Fb/result'],
    ['DELETE', '/v1/queries/nothing'],
    ['PUT', '/v1/queries'],
    ['GET', '/nothing'],
  ])('to %s %s finds nothing', async (method, path) => {
    expect(await call(path, { method })).toEqual(failure(404, 'NOT_FOUND'));
  });

  it('for a page or a format that the result does not have is refused', async () => {
    const result = `/v1/queries/${(await post({ sql: 'SELECT 1' })).body.id}/result`;
    for (const token of ['x', '-1', '2', '0.5', '0&pageToken=1'])
      expect(await call(`${result}?pageToken=${token}`)).toEqual(failure(400, 'INVALID_QUERY'));
    expect(await call(result, { headers: { accept: 'text/html' } })).toEqual(failure(422, 'UNSUPPORTED', 'text/csv'));
    expect((await call(`${result}?pageToken=`)).body).toEqual({ rows: [[1]], nextPageToken: null });
  });
});
