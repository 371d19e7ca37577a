import { once, setMaxListeners } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { request as post } from 'node:http';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { ANONYMOUS } from '../../../../lib/access/principal.js';
import { LIMITS } from '../../../../lib/limits.js';
import type { Job } from '../../../../lib/protocol/job.js';
import { LOAD_MEDIA_TYPE, type LoadRequest } from '../../../../lib/protocol/load.js';
import { openLake } from '../../../lib/tables/lake.js';
import { orcFile } from '../../../support/orc.js';
import { startFakeCatalog } from '../../../support/rest-catalog.js';
import { reader } from '../../../support/principals.js';
import { eventually } from '../../../support/waiting.js';
import { filesUnder, startWarehouse, stateFolder } from '../../../support/warehouse.js';

const lake = await openLake();
const { warehouse } = lake;
const url = await warehouse.listen();

async function send(table: string, query: string, body: string | Uint8Array, headers = {}) {
  const response = await fetch(`${url}/v1/tables/${encodeURIComponent(table)}/load?${query}`, {
    method: 'POST',
    headers: { 'content-type': LOAD_MEDIA_TYPE, ...headers },
    body,
  });
  return { status: response.status, ...((await response.json()) as Job) };
}

const failure = (code: string, message: RegExp) => ({ error: { code, message: expect.stringMatching(message) } });
const spooled = () => filesUnder(warehouse.scratch).filter((name) => name.startsWith('upload-'));

async function expectNothingLeft() {
  await eventually(() => warehouse.metric('nunatak_shuffle_objects')).toBe(0);
  await eventually(spooled).toEqual([]);
  await eventually(() => filesUnder(`${warehouse.scratch}/leaf`)).toEqual([]);
}

test('a load creates a table, and the next appends to it by name and keeps text as it is', async () => {
  expect(await send('people', 'fileName=a.csv', 'id,zip,note\n1,00501,x\n')).toMatchObject({
    state: 'succeeded',
    sql: `LOAD 'a.csv' INTO "people"`,
    rowsAffected: 1,
  });
  const more = gzipSync('Export\nZIP;id\n1.50;2\n007;3\n');
  expect(await send('lake.main.People', 'fileName=b.csv.gz&skipRows=1', more)).toMatchObject({ rowsAffected: 2 });
  expect(await send('people', 'format=jsonl', '{"id":"4","zip":12}')).toMatchObject({ rowsAffected: 1 });
  await expectNothingLeft();
});

test('several files go in together or not at all', async () => {
  const query = 'fileName=a.csv&fileSize=8&fileName=b.csv&fileSize=8';
  expect(await send('pair', query, 'a,b\n1,2\na,b\n3')).toMatchObject({ status: 400 });
  expect(await send('pair', query, 'a,b\n1,2\na,b\n"3,4')).toMatchObject(
    failure('BAD_DATA', /^Line 2 of b\.csv opens a quote/),
  );
  expect(readdirSync(lake.path).join()).not.toContain('pair');
  expect(await send('pair', query, 'a,b\n1,2\nb,a\n3,4\n')).toMatchObject({ rowsAffected: 2 });
  await expectNothingLeft();
});

test('a request that is repeated with its key loads once', async () => {
  const again = (body: string) => send('once', 'fileName=a.csv', body, { 'idempotency-key': 'k' });
  const [first, second] = await Promise.all([again('a\n1\n'), again('a\n1\n')]);
  expect([second.id, (await again('a\n1\n')).id]).toEqual([first.id, first.id]);
  expect(await again('a\n2\n')).toMatchObject({ status: 409 });
  await expectNothingLeft();
});

test('a connection that breaks leaves nothing', async () => {
  const headers = { 'content-type': LOAD_MEDIA_TYPE, 'content-length': 1000 };
  const request = post(`${url}/v1/tables/broken/load?fileName=a.csv`, { method: 'POST', headers });
  request.on('error', () => undefined).write('a\n1\n');
  await eventually(spooled).toHaveLength(1);
  request.destroy();
  await expectNothingLeft();
  expect(readdirSync(lake.path).join()).not.toContain('broken');
});

test('one user can hold only half of the turns to upload', async () => {
  const [uploads, gone] = [await warehouse.coordinator.uploads(), new AbortController()];
  setMaxListeners(0, gone.signal);
  async function* open() {
    yield Buffer.from('a\n');
    if (!gone.signal.aborted) await once(gone.signal, 'abort');
  }
  const load = (user: string) =>
    uploads.as({ ...ANONYMOUS, user }, gone.signal).load({ table: 'held', files: [{ name: 'a.csv' }], open });
  const hold = (user: string) => Promise.allSettled(Array.from({ length: LIMITS.uploads / 2 }, () => load(user)));
  const held = [hold('ann')];
  await eventually(spooled).toHaveLength(4);
  await expect(load('ann')).rejects.toThrow(/A user can send 4 uploads at once/);
  held.push(hold('bob'));
  await eventually(spooled).toHaveLength(8);
  await expect(load('eve')).rejects.toThrow(/is receiving 8 uploads/);
  gone.abort();
  await Promise.all(held);
  await expectNothingLeft();
});

test('a load that is cancelled leaves nothing', async () => {
  const { id } = await send('cancelled', 'fileName=a.csv&wait=0', `a,b\n${'1,2024-01-01\n'.repeat(1_000_000)}`);
  expect((await warehouse.jobs.cancel(id)).state).toBe('cancelled');
  await expectNothingLeft();
  await expect(lake.query('FROM cancelled')).rejects.toThrow(/does not exist/);
});

// The results of queries stay in the shuffle service, so the tests that look at that come first.
test('those loads gave their rows, once each', async () => {
  expect(await lake.rows('FROM people ORDER BY id')).toEqual([
    ['1', '00501', 'x'],
    ['2', '1.50', null],
    ['3', '007', null],
    ['4', '12', null],
  ]);
  expect(await lake.rows('FROM pair')).toEqual([
    ['1', '2'],
    ['4', '3'],
  ]);
  expect(await lake.rows('FROM once')).toEqual([['1']]);
});

test('no value is changed to fit a table', async () => {
  await lake.query('CREATE TABLE strict (n INTEGER, price DECIMAL(5,2), day DATE, s STRUCT(a INTEGER))');
  const parquet = async (select: string) => {
    await lake.write('.upload.parquet', `SELECT ${select}`);
    return readFileSync(lake.at('.upload.parquet'));
  };
  for (const [name, body, message] of [
    ['a.csv', 'n\n1\n1.5\n', /^Line 3 of a\.csv has "1\.5" in n, which the type INTEGER/],
    ['a.csv', 'n\n2147483648\n', /"2147483648" in n/],
    ['a.csv', 'price\n0.239\n', /"0\.239" in price/],
    ['a.csv', 'day\n2024-01-01 10:00\n', /in day, which the type DATE/],
    ['a.csv', 'n,prise\n1,2\n', /no column prise.* "price"/],
    ['a.jsonl', '{"s":{"a":1,"b":2}}', /column s has the type .* cannot hold/],
    ['a.parquet', await parquet('1.5::DOUBLE AS n'), /column n has the type INTEGER, which cannot hold 1\.5/],
  ] as const)
    expect((await send('strict', `fileName=${name}`, body)).error?.message).toMatch(message);
  await send('strict', 'fileName=a.parquet', await parquet("2.0::DOUBLE AS n, 1.5 AS price, {'a': 1::BIGINT} AS s"));
  expect(await lake.rows('FROM strict')).toEqual([[2, '1.50', null, { a: 1 }]]);
});

test('an ORC file makes a table, unless its times have digits that one cannot keep', async () => {
  const columns = (['timestamp', 'instant'] as const).map((kind) => ({ name: kind, kind }));
  const file = (nanoseconds: number) => orcFile(columns, [[columns.map(() => [0, nanoseconds])]]);
  expect((await send('times', 'fileName=a.orc', file(1001))).error?.message).toMatch(/cannot hold .*\.000001001/);
  expect(await send('times', 'fileName=a.orc', file(1000))).toMatchObject({ rowsAffected: 1 });
  expect(await lake.rows('SELECT epoch_us(COLUMNS(*)) FROM times')).toEqual([['1420070400000001', '1420070400000001']]);
});

test('loads that race to create a table all go in', async () => {
  await lake.query('CREATE SCHEMA s');
  await Promise.all([1, 2, 3].map((n) => send('s."a.b"', 'fileName=a.csv', `n\n${n}\n`)));
  expect(await lake.rows('FROM s."a.b" ORDER BY n')).toEqual([['1'], ['2'], ['3']]);
});

test('a file of only a header makes a table without rows', async () => {
  expect(await send('bare', 'fileName=a.csv&types=a+DATE', 'a,b\n')).toMatchObject({ rowsAffected: 0 });
  expect(await lake.query('FROM bare')).toMatchObject({ rows: [], columns: [{ type: 'DATE' }, { type: 'VARCHAR' }] });
});

test.each([
  ['a type that a form can send', 't', '', { 'content-type': 'text/plain' }, /Content-Type: application\/octet-stream/],
  ['an unknown parameter', 't', 'skip=1', {}, /skip/],
  ['a wrong option', 't', 'encoding=klingon', {}, /encoding/],
  ['a name that is none', 'a..b', '', {}, /not a table's name/],
  ['a schema that does not exist', 'nowhere.t', '', {}, /Schema nowhere does not exist/],
])('%s is refused', async (_, table, query, headers, message) => {
  expect(await send(table, query, 'a\n1\n', headers)).toMatchObject({
    status: 400,
    ...failure('INVALID_QUERY', message),
  });
});

test('a body past the limit is refused before it is sent', async () => {
  const headers = { 'content-type': LOAD_MEDIA_TYPE, 'content-length': LIMITS.loadBytes + 1 };
  const request = post(`${url}/v1/tables/large/load`, { method: 'POST', headers });
  request.flushHeaders();
  const [{ statusCode }] = await once(request, 'response');
  request.destroy();
  expect(statusCode).toBe(413);
});

test('a user without the right to write is refused before the body is opened', async () => {
  const request: LoadRequest = { table: 'people', files: [{ name: 'a.csv' }], open: () => expect.unreachable() };
  const uploads = await warehouse.coordinator.uploads();
  await expect(uploads.as(reader('eve', '*')).load(request)).rejects.toMatchObject({ code: 'FORBIDDEN' });
});

test('a table of a REST catalog is created and appended to, with no lake', async () => {
  const catalog = await startFakeCatalog({ folder: stateFolder() });
  const other = await startWarehouse({ catalog: [['prod', catalog.url]] });
  onTestFinished(() => other.stop().then(catalog.stop));
  await other.query('CREATE SCHEMA prod.s');
  const loader = (await other.coordinator.uploads()).as(ANONYMOUS);
  for (const text of ['n\n1\n', 'n\n2\n'])
    await loader.load({
      table: 'prod.s.t',
      files: [{ name: 'a.csv' }],
      open: () => Readable.from([Buffer.from(text)]),
    });
  expect((await other.query('FROM prod.s.t ORDER BY n')).rows).toEqual([['1'], ['2']]);
});
