/** What any release stored must open in every later one. `make-sample.ts` made these. */
import { cpSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { digestOf } from '../../lib/basics/digest.js';
import { FileStore } from '../../lib/state/file-store.js';
import { TokenStore } from '../../services/coordinator/access/token-store.js';
import { Schedules } from '../../services/coordinator/schedules/schedules.js';
import { keysOf } from '../services/cache/store/blocks.js';
import { Rig } from '../services/cache/store/rig.js';
import { startWarehouse, temporaryFolder, type Warehouse } from '../support/warehouse.js';

const SAMPLES = join(import.meta.dirname, 'samples');

describe.each(readdirSync(SAMPLES))('the sample of version %s', (version) => {
  const folder = temporaryFolder();
  const at = (...path: string[]) => join(folder.path, ...path);
  const rows = async (sql: string) => (await warehouse.query(sql)).rows;
  let warehouse: Warehouse;

  beforeAll(async () => {
    cpSync(join(SAMPLES, version), folder.path, { recursive: true });
    // A table's statistics are filed under its place, and the lake has moved.
    const statistics = at('state/records/statistics');
    const [key = ''] = readdirSync(statistics);
    const moved = key.replace(digestOf('/srv/sample/lake/orders/'), digestOf(at('lake/orders/')));
    renameSync(join(statistics, key), join(statistics, moved));
    // Jobs and dropped tables expire.
    const madeAt = JSON.parse(readFileSync(at('lake/orders/metadata/v1.metadata.json'), 'utf8'))['last-updated-ms'];
    vi.useFakeTimers({ toFake: ['Date'], now: madeAt + 2 * 3600_000, shouldAdvanceTime: true });
    warehouse = await startWarehouse({ lake: at('lake'), stateDir: at('state') });
  });
  afterAll(async () => {
    await warehouse.stop().finally(vi.useRealTimers);
    folder.remove();
  });

  test('has its jobs and their history', async () => {
    const history = await rows("SELECT id, state FROM system.queries WHERE sql = 'DELETE FROM orders WHERE id = 9'");
    expect(history).toEqual([[expect.any(String), 'succeeded']]);
    expect(await warehouse.jobs.get(history[0]![0] as string)).toMatchObject({ rowsAffected: 1 });
  });

  test('has its idempotency key', async () => {
    const [[id]] = (await rows("SELECT id FROM system.queries WHERE sql = 'SELECT 42 AS answer'")) as [[string]];
    expect(await warehouse.jobs.submit({ sql: 'SELECT 42 AS answer' }, { idempotencyKey: 'once' })).toMatchObject({
      id,
    });
  });

  test('has its statistics', async () => {
    const sql =
      "SELECT column_name, distinct_count, source FROM system.statistics WHERE table_name = 'orders' ORDER BY 1";
    expect(await rows(sql)).toEqual([
      ['id', '9', 'analyze'],
      ['region', '2', 'analyze'],
    ]);
  });

  test('has its tables and views, also the one that was dropped', async () => {
    expect(await rows('SELECT sum(id), any_value(typeof(id)) FROM northern')).toEqual([['20', 'TINYINT']]);
    await rows('UNDROP TABLE dropped');
    expect(await rows('FROM dropped')).toEqual([[7]]);
  });

  test('has its materialized view, which is fresh', async () => {
    expect(await rows('SELECT table_name, state FROM system.materialized_views')).toEqual([['totals', 'fresh']]);
    const { rows: totals, stats } = await warehouse.query('SELECT region, sum(id) FROM orders GROUP BY 1 ORDER BY 1');
    expect([totals.join(), stats.materializedViews.length]).toEqual(['north,20,south,16', 1]);
  });

  test('has its token and its schedule', async () => {
    const state = new FileStore(at('state/records'));
    expect(await new TokenStore(state).list()).toMatchObject([{ user: 'analyst' }]);
    expect(await new Schedules(state, {}).all()).toMatchObject([{ kind: 'refresh', everyMs: 300 * 24 * 3600_000 }]);
  });

  test('has its cached blocks', async () => {
    const rig = new Rig();
    cpSync(at('cache'), rig.directory, { recursive: true });
    await rig.reopen();
    expect(await rig.hits(keysOf(4, 100))).toEqual(keysOf(3, 100));
  });
});
