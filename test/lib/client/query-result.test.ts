import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { NunatakClient, QueryResult } from '../../../lib/client/index.js';
import { ENDLESS_SQL } from '../../support/waiting.js';
import { startWarehouse, stateFolder, temporaryFolder, type Warehouse } from '../../support/warehouse.js';

const COUNT = 25_000;
const CLASHING = `SELECT 1 AS id, 'two' AS id, 3 AS id_1, [4] AS "__proto__"`;

const lake = temporaryFolder();
let warehouse: Warehouse;
let client: NunatakClient;
let numbers: QueryResult;

beforeAll(async () => {
  warehouse = await startWarehouse({ lake: lake.path });
  client = new NunatakClient(await warehouse.listen());
  numbers = await client.query('SELECT i::INTEGER AS n FROM range($count) t(i)', { params: { count: COUNT } });
});
afterAll(() => warehouse.stop().finally(lake.remove));

async function all<T>(items: AsyncIterable<T>) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

describe('rows', () => {
  it('come in order across pages, as often as they are asked for', async () => {
    const expected = [...Array(COUNT).keys()];
    expect(numbers).toMatchObject({ totalRows: COUNT, columns: [{ name: 'n', type: 'INTEGER' }] });
    expect((await all(numbers.rows())).map(({ n }) => n)).toEqual(expected);
    expect((await all(numbers.arrays())).flat()).toEqual(expected);
  });

  it('keep what a number would round, and follow the settings', async () => {
    const sql = `SELECT 9007199254740993 AS big, 0.10::DECIMAL(38, 20) AS part, hour(TIMESTAMPTZ '2020-01-01 00:00:00Z') AS hour`;
    const result = await client.query(sql, { settings: { time_zone: 'Asia/Tokyo' } });
    expect(await all(result.rows())).toEqual([{ big: '9007199254740993', part: '0.10000000000000000000', hour: '9' }]);
  });

  it('keep columns that share a name, and one named __proto__', async () => {
    const [row] = await all((await client.query(CLASHING)).rows());
    expect(JSON.stringify(row)).toBe('{"id":1,"id_2":"two","id_1":3,"__proto__":[4]}');
    expect(Object.getPrototypeOf(row)).toBe(Object.prototype);
  });
});

describe('batches', () => {
  it('hold every row in order', async () => {
    const batches = await all(numbers.batches());
    expect(batches.length).toBeGreaterThan(1);
    expect(batches.flatMap((batch) => [...batch.getChild('n')!])).toEqual([...Array(COUNT).keys()]);
  });

  it('keep columns that share a name, and one named __proto__', async () => {
    const [batch] = await all((await client.query(CLASHING)).batches());
    const columns = batch!.schema.fields.map((field) => `${field} = ${batch!.getChild(field.name)!.get(0)}`);
    expect(columns).toEqual(['id: Int32 = 1', 'id_2: Utf8 = two', 'id_1: Int32 = 3', '__proto__: List<Int32> = [4]']);
  });

  it('are one empty batch for no rows, and none for a statement without columns', async () => {
    const empty = await all((await client.query('SELECT 1 AS a, 2.5 AS a LIMIT 0')).batches());
    expect(empty.map(({ numRows, schema }) => [numRows, schema.names])).toEqual([[0, ['a', 'a_1']]]);
    expect(await all((await client.query('USE main')).batches())).toEqual([]);
  });

  it('throw when the server cuts the stream', async () => {
    const result = await client.query(`SELECT if(i = 9999, DATE 'infinity', DATE '2020-01-01') FROM range(10000) t(i)`);
    await expect(all(result.batches())).rejects.toMatchObject({
      code: 'UNAVAILABLE',
      message: expect.stringContaining("The server's log says why"),
    });
  });

  /** The result, from a server that sends the start of its stream, and then ends in good form or falls silent. */
  async function throughStart(length: (stream: Buffer) => number, ends: boolean) {
    const stream = Buffer.concat(await all(await client.download(numbers.job.id, 'arrow')));
    const server = createServer((_, reply) => reply[ends ? 'end' : 'write'](stream.subarray(0, length(stream))));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    const closed = once(server, 'request').then(([, reply]) => once(reply, 'close'));
    const api = new NunatakClient(`127.0.0.1:${(server.address() as AddressInfo).port}`);
    return { api, closed };
  }

  it.each([
    ['before the schema', () => 0],
    ['within a batch', (stream: Buffer) => stream.length >> 1],
    ['between two batches', (stream: Buffer) => stream.lastIndexOf(Buffer.from('ffffffff', 'hex'), -9)],
  ])('throw when a proxy ends the stream %s', async (_, length) => {
    const { api } = await throughStart(length, true);
    await expect(all(new QueryResult(api, numbers.job).batches())).rejects.toMatchObject({
      code: 'UNAVAILABLE',
      message: expect.stringContaining('incomplete'),
    });
  });

  it('come before the stream has ended, and a break closes the download', async () => {
    const { api, closed } = await throughStart(({ length }) => length - 100, false);
    for await (const batch of new QueryResult(api, numbers.job).batches()) {
      expect(batch.get(1)?.toJSON()).toEqual({ n: 1 });
      break;
    }
    await closed;
  });

  it('stop waiting for a silent server when the signal aborts', async () => {
    const { api, closed } = await throughStart(() => 8, false);
    const controller = new AbortController();
    const download = api.download.bind(api);
    api.download = (...args) => download(...args).finally(() => setImmediate(() => controller.abort()));
    const reading = all(new QueryResult(api, numbers.job, controller.signal).batches());
    await expect(reading).rejects.toMatchObject({ name: 'AbortError' });
    await closed;
  });
});

describe('the signal', () => {
  it('cancels a query that is running', async () => {
    const controller = new AbortController();
    const running = client.query(ENDLESS_SQL, { signal: controller.signal, onProgress: () => controller.abort() });
    await expect(running).rejects.toMatchObject({ name: 'AbortError' });
    expect((await client.list({ state: 'cancelled' })).queries).toMatchObject([{ sql: ENDLESS_SQL }]);
  });

  it.each(['rows', 'batches'] as const)('ends the reading of %s', async (form) => {
    const controller = new AbortController();
    const items = new QueryResult(client, numbers.job, controller.signal)[form]();
    expect((await items.next()).done).toBe(false);
    controller.abort();
    await expect(items.next()).rejects.toMatchObject({ name: 'AbortError' });
  });
});

it('holds the rows that the client loaded from a path and from a stream', async () => {
  const path = join(stateFolder(), 'sales.csv');
  writeFileSync(path, 'Sales\nitem,place\ntea,Oslo\n');
  expect((await client.load('sales', [path], { options: { skipRows: '1' } })).rowsAffected).toBe(1);
  const open = () => Readable.from([Buffer.from('{"item": "jam", "place": "Bergen"}\n')]);
  await client.load('sales', { files: [{ name: 'more.jsonl' }], open });
  expect(await all((await client.query('FROM sales ORDER BY item')).rows())).toEqual([
    { item: 'jam', place: 'Bergen' },
    { item: 'tea', place: 'Oslo' },
  ]);
});
