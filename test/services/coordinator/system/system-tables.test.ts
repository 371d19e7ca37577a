import { afterAll, expect, test } from 'vitest';
import type { NodeSummary } from '../../../../services/coordinator/scheduling/node-summary.js';
import { nodeRows } from '../../../../services/coordinator/system/node-columns.js';
import { queryRows } from '../../../../services/coordinator/system/query-columns.js';
import { expectFailure, openLake, SHAPES } from '../../../lib/tables/lake.js';
import { reader } from '../../../support/principals.js';
import { startFakeCatalog } from '../../../support/rest-catalog.js';
import { queryAll, startWarehouse, stateFolder } from '../../../support/warehouse.js';

const lake = await openLake();
await lake.write('system.parquet', "SELECT 'a table' AS queries");
await lake.write('system.db/queries.parquet', "SELECT 'of the lake' AS id");
await lake.write('system.db/events.parquet', 'SELECT 1 AS n');
await lake.write('shop.db/owners.parquet', "SELECT 'leaf' AS role, 'ann' AS owner");
const prod = await startFakeCatalog();
const plain = await startWarehouse({ catalogs: [{ name: 'prod', url: prod.url, properties: {} }] });
afterAll(() => plain.stop().then(prod.stop));

const as = (user: string) => lake.warehouse.coordinator.jobs.as(reader(user));
const rowOf = async (id: string, columns: string) =>
  (await lake.rows(`SELECT ${columns} FROM system.queries WHERE id = ?`, {}, [id]))[0];

test('a job is shown with its times, settings and counts', async () => {
  const sql = 'SELECT n FROM system.events, range(3)';
  const { job, stats } = await lake.query(sql, { priority: 'batch' });
  const [created, started, ended] = [job.createdAt, job.startedAt!, job.endedAt!].map(Date.parse) as [
    number,
    number,
    number,
  ];
  const expected = {
    user: 'anonymous',
    state: 'succeeded',
    sql,
    is_sql_cut: false,
    'epoch_ms(created_at)': `${created}`,
    'epoch_ms(ended_at)': `${ended}`,
    queued_ms: `${started - created}`,
    run_ms: `${ended - started}`,
    error_code: null,
    reservation: 'default',
    pool: 'default',
    priority: 'batch',
    bytes_scanned: `${stats.bytesScanned}`,
    result_rows: '3',
    attempts: '1',
  };
  expect(await rowOf(job.id, Object.keys(expected).join())).toEqual(Object.values(expected));
});

test('a failed job is shown with its error, and a query sees itself', async () => {
  const { id, error } = await as('ann').submit({ sql: 'FROM system' });
  expect(await rowOf(id, 'state, error_code, error_message')).toEqual(['failed', 'FORBIDDEN', error?.message]);
  const { job, rows } = await lake.query('SELECT id FROM system.queries WHERE ended_at IS NULL');
  expect(rows).toEqual([[job.id]]);
});

test('a user sees only their own jobs, and an admin those of all', async () => {
  const sql = "SELECT DISTINCT user FROM system.queries WHERE user IN ('bo', 'cy') ORDER BY 1";
  expect((await queryAll(as('bo'), sql)).rows).toEqual([['bo']]);
  expect((await queryAll(as('cy'), sql)).rows).toEqual([['cy']]);
  expect(await lake.rows(sql)).toEqual([['bo'], ['cy']]);
});

test('long text is cut, and half a character does not spoil the table', async () => {
  const text = `SELECT '\\ud83d"\t\u0001' -- `.padEnd(8191, 'x');
  const { job } = await lake.query(`${text}😀 and more`);
  expect(await rowOf(job.id, 'sql, is_sql_cut')).toEqual([`${text}\ufffd`, true]);
});

test('the text of 10,000 long jobs is bounded, and the newest show the most', async () => {
  const { job } = await lake.query('SELECT 1');
  const entry = { job: { ...job, sql: 'x'.repeat(65_536) }, priority: 'batch', resultRows: 1, usage: [] };
  const rooms = queryRows(Array<typeof entry>(10_000).fill(entry)).map(({ room }) => room);
  expect(rooms).toEqual([...Array<number>(1024).fill(8192), ...Array<number>(8976).fill(1024)]);
});

test('jobs are kept across a restart', async () => {
  const stateDir = stateFolder();
  const first = await startWarehouse({ stateDir, lake: lake.path });
  const { job } = await first.query('FROM system.events WHERE n = 1').finally(first.stop);
  const second = await startWarehouse({ stateDir });
  const sql = "SELECT id, tables[1].filtered FROM system.queries WHERE state = 'succeeded'";
  expect((await second.query(sql).finally(second.stop)).rows).toEqual([[job.id, ['n']]]);
});

test('system.nodes has the leaf and the shuffle node, and joins with a table', async () => {
  const sql =
    "SELECT role, state, pool, slots, address IS NULL FROM system.nodes WHERE role <> 'coordinator' ORDER BY 1";
  expect(await lake.rows(sql)).toEqual([
    ['leaf', 'ready', 'default', 2, true],
    ['shuffle', 'ready', null, null, false],
  ]);
  for (const shape of SHAPES) {
    const joined = 'SELECT owner, system.nodes.slots FROM system.nodes JOIN shop.owners USING (role)';
    expect(await lake.rows(joined, shape)).toEqual([['ann', 2]]);
  }
});

test('a leader that was lost is not shown as one beside the next', () => {
  const nodes = [true, true, false, null].map((isLeader, heardAt) => ({ isLeader, heardAt }) as NodeSummary);
  expect(nodeRows(nodes).map(({ isLeader }) => isLeader)).toEqual([false, true, false, null]);
});

test.each<[string, Record<string, string>, unknown[]]>([
  ['SELECT system.queries FROM system', {}, ['a table']],
  ['FROM system.events', {}, [1]],
  ['FROM lake.system.queries', {}, ['of the lake']],
  ['FROM queries', { schema: 'system' }, ['of the lake']],
  ["SELECT DISTINCT b.id, a.user > '' FROM SYSTEM.Queries a, lake.system.queries b", {}, ['of the lake', true]],
  ['SELECT max(slots) FROM nodes', { schema: 'system' }, [2]],
  [
    'SHOW TABLES FROM system',
    {},
    ['cache', 'cache_schedules', 'events', 'materialized_views', 'nodes', 'queries', 'statistics', 'zorder_advice'],
  ],
])("beside a lake's own system, %s with %j gives %j", async (sql, settings, expected) => {
  expect((await lake.rows(sql, settings)).flat()).toEqual(expected);
});

test.each<Record<string, string>>([
  {},
  { schema: 'system' },
  { schema: 'information_schema' },
  { catalog: 'prod', schema: 'sales' },
])('the tables are there with the settings %j', async (settings) => {
  const first = async (sql: string) => (await plain.query(sql, settings)).rows.map(([value]) => value);
  expect(await first('SELECT max(slots) FROM system.nodes, system.queries')).toEqual([2]);
  expect(await first('SHOW TABLES FROM system')).toEqual([
    'cache',
    'cache_schedules',
    'materialized_views',
    'nodes',
    'queries',
    'statistics',
    'zorder_advice',
  ]);
  expect(await first('DESCRIBE system.queries')).toContain('created_at');
  expect((await plain.query('USE system', settings)).job.settingsChanged).toMatchObject({ schema: 'system' });
});

test('what system lacks is refused by name', async () => {
  await expectFailure(
    plain.query('FROM system.jobs'),
    'UNSUPPORTED',
    'system has cache, cache_schedules, materialized_views, nodes, queries, statistics, zorder_advice',
  );
  await expectFailure(plain.query('FROM system.constructor'), 'UNSUPPORTED', 'system has cache');
  await expectFailure(plain.query('FROM system.queries AT (VERSION => 1)'), 'UNSUPPORTED', 'no history');
});
