/** What the server does for the console, without a browser. */
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stageFacts } from '../../console/job/stage-facts.js';
import { jobSummarySchema, MEDIA_TYPES } from '../../lib/protocol/job.js';
import { type Shop, startShop } from '../support/shop.js';
import { PLAN_SHAPES } from '../support/warehouse.js';

let shop: Shop;
let url: string;

beforeAll(async () => {
  shop = await startShop();
  url = await shop.listen();
});
afterAll(() => shop.stop());

async function fetchWith(path: string, headers: Record<string, string> = {}) {
  const [response] = (await once(get(url + path, { headers }), 'response')) as [IncomingMessage];
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

describe('the stats of stages', () => {
  const JOIN = 'SELECT region, count(*) FROM sales JOIN shops USING (shop) GROUP BY ALL';

  it('lead from the scans to the result', async () => {
    const { stages } = (await shop.query(JOIN, PLAN_SHAPES.partitioned)).stats;
    const scans = stages.filter(({ steps }) => steps.includes('scan'));
    expect(scans.flatMap(({ tables }) => tables).sort()).toEqual(['lake.main.sales', 'lake.main.shops']);
    const join = stages.find(({ steps }) => steps.includes('join'))!;
    expect(join.inputs.toSorted()).toEqual(scans.map(({ id }) => id).sort());
    expect(stages.at(-1)).toMatchObject({ inputs: [join.id], steps: ['merge aggregate'], tables: [] });
    for (const { startedAt, endedAt } of stages)
      expect(Date.parse(endedAt!)).toBeGreaterThanOrEqual(Date.parse(startedAt!));
  });

  it('lead from a runtime filter to the scan that it pruned', async () => {
    const sql =
      "SELECT count(*) FROM sales WHERE day IN (SELECT DATE '2024-01-01' + shop FROM shops WHERE region = 'north')";
    const { stages } = (await shop.query(sql, PLAN_SHAPES.broadcast)).stats;
    const filter = stages.find(({ steps }) => steps.includes('runtime filter'))!;
    expect(stages.find(({ tables }) => tables.includes('lake.main.sales'))?.inputs).toContain(filter.id);
  });

  it('end in the stage that writes', async () => {
    const { stages } = (
      await shop.query('CREATE TABLE copy PARTITIONED BY (shop) AS FROM sales', PLAN_SHAPES.broadcast)
    ).stats;
    expect(stages.map(({ inputs, steps }) => [inputs, steps])).toEqual([
      [[], ['scan']],
      [[1], ['write']],
    ]);
  });

  it('can be drawn from a record that has only figures', async () => {
    const { job } = await shop.query(JOIN, PLAN_SHAPES.partitioned);
    const added = ['inputs', 'steps', 'tables', 'startedAt', 'endedAt'];
    const figures = Object.fromEntries(Object.entries(job.stats.stages[0]!).filter(([key]) => !added.includes(key)));
    const stage = {
      ...figures,
      tasks: 3,
      tasksDone: 3,
      maxTaskRowsIn: 900,
      medianTaskRowsIn: 100,
      retries: { leafLost: 2, straggler: 1 },
    };
    const older = jobSummarySchema.parse({ ...job, stats: { ...job.stats, stages: [stage] } });
    expect(stageFacts(older, Date.now())).toMatchObject([
      {
        state: 'done',
        sources: [],
        steps: [],
        skew: '9.0×',
        isSkewed: true,
        retryCount: 3,
        retryCauses: '2 lost leaf, 1 straggler',
      },
    ]);
  });
});

describe('CSV for a spreadsheet', () => {
  const csvOf = async (sql: string, accept: string = MEDIA_TYPES.spreadsheet, params?: string[]) =>
    (await fetchWith(`/v1/queries/${(await shop.query(sql, {}, params)).job.id}/result`, { accept })).body;

  it('has an apostrophe wherever a formula could begin', async () => {
    const cases = [
      ['=1+1', "'=1+1"],
      ['+1', "'+1"],
      ['-1', "'-1"],
      ['@a', "'@a"],
      ['\ta', "'\ta"],
      ['\ra', '"\'\ra"'],
      [' =1', "' =1"],
      ['＝1', "'＝1"],
      ['a;=1', "a;'=1"],
      ['a\n=1', '"a\n\'=1"'],
      ['a=1-2', 'a=1-2'],
    ] as const;
    const sql = `SELECT ${cases.map((_, at) => `$${at + 1} AS "-c"`).join(', ')}`;
    const csv = await csvOf(
      sql,
      undefined,
      cases.map(([value]) => value),
    );
    expect(csv).toBe(`${cases.map(() => "'-c").join()}\n${cases.map(([, cell]) => cell).join()}\n`);
  });

  it('keeps negative numbers, NULL and empty text, and leaves plain CSV as it is', async () => {
    const sql =
      "SELECT -1 a, -1.50 b, -1e30 c, '-inf'::DOUBLE d, INTERVAL '-1' DAY e, '=x'::ENUM('=x') f, NULL g, '' h";
    expect(await csvOf(sql)).toBe("a,b,c,d,e,f,g,h\n-1,-1.50,-1e+30,'-inf,'-1 day,'=x,,\"\"\n");
    expect(await csvOf(sql, 'text/csv')).toBe('a,b,c,d,e,f,g,h\n-1,-1.50,-1e+30,-inf,-1 day,=x,,""\n');
  });
});

it.each<[string, number, Record<string, string>]>([
  ['a client that is no browser', 200, {}],
  ['a page on another port', 403, { 'sec-fetch-site': 'same-site' }],
  ['a page on another site', 403, { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'iframe' }],
  ['another origin in a browser that sends only that', 403, { origin: 'http://other.example' }],
  ['a sandboxed page', 403, { origin: 'null' }],
  ['its own origin', 200, { origin: 'http://localhost:9000', host: 'localhost:9000' }],
  ['a page behind a proxy, over TLS', 200, { origin: 'https://sql.example', 'sec-fetch-site': 'same-origin' }],
  [
    'a page behind a proxy that names its host',
    200,
    { origin: 'http://sql.example', 'x-forwarded-host': 'sql.example' },
  ],
  ['the console behind any proxy', 200, { origin: 'http://sql.example', 'x-requested-with': 'nunatak-console' }],
])('a request from %s gets %i', async (_who, status, headers) => {
  expect((await fetchWith('/v1/status', headers)).status).toBe(status);
});

it('serves the licences of the bundled libraries', async () => {
  expect((await fetchWith('/console/licences.txt')).body).toMatch(
    /^@codemirror\/view .*^chart\.js .*^preact .*Permission is hereby granted/ms,
  );
});

it('does not have a browser save an error as a file', async () => {
  const { status, headers } = await fetchWith('/console/downloads/unknown.csv');
  expect([status, headers['content-disposition']]).toEqual([404, undefined]);
});
