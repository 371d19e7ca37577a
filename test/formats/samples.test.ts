/** What any release stored must open in every later one. `make-sample.ts` made these. */
import { cpSync, existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { ANONYMOUS } from '../../lib/access/principal.js';
import { digestOf } from '../../lib/basics/digest.js';
import { LocalBus } from '../../lib/protocol/local-bus.js';
import { FileStore } from '../../lib/state/file-store.js';
import { JetStreamStore } from '../../lib/state/jetstream-store.js';
import { RestViewNotes } from '../../lib/tables/catalogs/rest/rest-view-notes.js';
import { tagOf } from '../../lib/tables/zorder/file-tag.js';
import { tokensInFolder, tokensInNats } from '../../services/cli/roles/token-source.js';
import { History } from '../../services/cli/shell/history.js';
import { TokenStore } from '../../services/coordinator/access/token-store.js';
import { Submissions } from '../../services/coordinator/jobs/submissions.js';
import { Election } from '../../services/coordinator/leadership/election.js';
import { RunLog } from '../../services/coordinator/schedules/run-log.js';
import { Schedules } from '../../services/coordinator/schedules/schedules.js';
import { keysOf } from '../services/cache/store/blocks.js';
import { Rig } from '../services/cache/store/rig.js';
import { startNats } from '../support/nats.js';
import { describeWithNats } from '../support/programs.js';
import { eventually } from '../support/waiting.js';
import { startWarehouse, temporaryFolder, type Warehouse } from '../support/warehouse.js';
import { BARE_CATALOG, LEASE, NATS_URL, SCHEDULE_RUN, SUBMISSIONS, TYPED, VIEW_NOTE } from './cluster-records.js';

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
    expect(await rows("SELECT error_code FROM system.queries WHERE sql = 'FROM missing'")).toEqual([['INVALID_QUERY']]);
  });

  test('has the filters that the Z-order advisor goes by', async () => {
    expect(await rows("SELECT tables[1].filtered FROM system.queries WHERE sql LIKE 'DELETE %'")).toEqual([[['id']]]);
  });

  test('has its schema, and a table that knows its jobs and how it is sorted', async () => {
    const [[id]] = (await rows("SELECT id FROM system.queries WHERE sql LIKE 'ALTER %'")) as [[string]];
    const [writer, name] = [
      { id, signal: AbortSignal.timeout(60_000) },
      { catalog: 'lake', schema: 'archive' },
    ];
    const changes = await warehouse.coordinator.catalogsFor(ANONYMOUS, writer.signal).changes(name, writer);
    expect((await changes.openTable(['sorted'])).commitOf(id)).toMatchObject({ isNew: false });
    const files = await rows('SELECT file_path FROM archive."sorted$files"');
    expect(files.map(([path]) => tagOf(path as string)?.keys)).toEqual([[1, 2]]);
  });

  test('has its idempotency key', async () => {
    const [[id]] = (await rows("SELECT id FROM system.queries WHERE sql = 'SELECT 42 AS answer'")) as [[string]];
    expect(await warehouse.jobs.submit({ sql: 'SELECT 42 AS answer' }, { idempotencyKey: 'once' })).toMatchObject({
      id,
    });
  });

  test('has its statistics and dictionaries', async () => {
    const sql = `SELECT column_name, distinct_count, dictionary_size, source FROM system.statistics
      WHERE table_name = 'orders' ORDER BY 1`;
    expect(await rows(sql)).toEqual([
      ['id', '9', null, 'analyze'],
      ['region', '2', '2', 'analyze'],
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

  test('has the requests of unfinished jobs, the last run of a schedule, and the note of a view', async () => {
    const state = new FileStore(at('state/records'));
    for (const each of Object.values(SUBMISSIONS)) expect(await new Submissions(state).get(each.id)).toEqual(each);
    expect((await new RunLog(state).readLast('0a', 1))?.value).toEqual(SCHEDULE_RUN);
    expect(await new RestViewNotes('rest', state).read(BARE_CATALOG, VIEW_NOTE.schema)).toEqual([VIEW_NOTE]);
  });

  test('has the lease that its last leader gave up', async () => {
    const [store, lead] = [new FileStore(at('state/records')), vi.fn(() => () => undefined)];
    const log = pino({ level: 'silent' });
    const election = new Election({ id: 'next', bus: new LocalBus(), log, store, leavesEpoch: () => 0, lead });
    onTestFinished(() => election.stop());
    await eventually(() => lead.mock.calls).toMatchObject([[{ epoch: LEASE.epoch + 1, handedOver: LEASE.epoch }]]);
  });

  test("has the marks that keep a server closed, and the shell's history", async () => {
    const sources = [tokensInFolder(at('state')), tokensInNats(new FileStore(at('none')), NATS_URL, at('state'))];
    expect(sources.map(({ closedMark }) => existsSync(closedMark))).toEqual([true, true]);
    expect((await History.open(at('state/shell-history'), expect.fail)).newestFirst).toEqual(TYPED.toReversed());
  });

  describeWithNats('in JetStream', () => {
    test('has a record under its collection and key, in the bucket nunatak', async () => {
      const nats = await startNats();
      onTestFinished(nats.stop);
      const { connection } = await nats.connect();
      const bucket = await connection.jetstream().views.kv('nunatak');
      await bucket.put('tokens.all', readFileSync(at('state/records/tokens/all/1.json')));
      expect(await new TokenStore(await JetStreamStore.open(connection)).list()).toMatchObject([{ user: 'analyst' }]);
    });
  });

  test.each([
    ['statistics', 'ANALYZE orders'],
    ['schedules', "DROP CACHE SCHEDULE '0a'"],
  ])('neither reads nor replaces %s of a later format', async (collection, sql) => {
    const [state, later] = [new FileStore(at('state/records')), Buffer.from('{"format": 99, "record": {}}')];
    const [key] = (await state.keys(collection)) as [string];
    await state.put(collection, key, later, (await state.get(collection, key))!.revision);
    await expect(rows(sql)).rejects.toThrow(`Record ${collection}/${key} has format 99`);
    expect((await state.get(collection, key))?.value).toEqual(later);
  });

  test('has its cached blocks', async () => {
    const rig = new Rig();
    cpSync(at('cache'), rig.directory, { recursive: true });
    await rig.reopen();
    expect(await rig.hits(keysOf(4, 100))).toEqual(keysOf(3, 100));
  });
});
