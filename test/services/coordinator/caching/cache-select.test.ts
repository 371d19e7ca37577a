/** The real coordinator, leaf and cache node, on tables in S3. */
import { join } from 'node:path';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ANONYMOUS } from '../../../../lib/access/principal.js';
import { sum } from '../../../../lib/basics/collections.js';
import { jobSummarySchema } from '../../../../lib/protocol/job.js';
import { LocalBus } from '../../../../lib/protocol/local-bus.js';
import { FileStore } from '../../../../lib/state/file-store.js';
import { Host } from '../../../../services/cli/roles/host.js';
import { addCoordinator, addLeaves } from '../../../../services/cli/roles/roles.js';
import { Authenticator } from '../../../../services/coordinator/access/authenticator.js';
import { TokenStore } from '../../../../services/coordinator/access/token-store.js';
import { Shuffle } from '../../../../services/shuffle/shuffle.js';
import { expectFailure } from '../../../lib/tables/lake.js';
import { openDuckDb } from '../../../support/duckdb.js';
import { type FaultProxy, startFaultProxy } from '../../../support/fault-proxy.js';
import { TableWriter } from '../../../support/iceberg/table-writer.js';
import { MemoryState } from '../../../support/links.js';
import { describeWithMinio, type Minio, startMinio } from '../../../support/minio.js';
import { reader } from '../../../support/principals.js';
import { eventually } from '../../../support/waiting.js';
import { PLAN_SHAPES, queryAll, startWarehouse, stateFolder, temporaryFolder } from '../../../support/warehouse.js';

const ROWS = 'SELECT i AS id, (hash(i) >> 2)::BIGINT AS a, (hash(i, 1) >> 2)::BIGINT AS b FROM range(80000) t(i)';
const HOUR = 3600_000;

describeWithMinio('a cache of tables in S3', () => {
  const folder = temporaryFolder();
  let minio: Minio, proxy: FaultProxy;

  beforeAll(async () => {
    const duck = await openDuckDb();
    minio = await startMinio();
    proxy = await startFaultProxy(minio.endpoint);
    await duck
      .write(join(folder.path, 'plain', 'all.parquet'), ROWS, 'ROW_GROUP_SIZE 20480')
      .finally(() => duck.close());
    const columns = { id: 'long', a: 'long', b: 'long' };
    const table = new TableWriter(join(folder.path, 'ice'), { location: 's3://lake/ice', columns });
    await table.append(ROWS, { rowsPerFile: 20_000 });
    table.commit({ add: [await table.equalityDeletes(['id'], 'SELECT 5::BIGINT')] });
    await table.append('SELECT 90000, 1, 1');
    await minio.upload(folder.path, await minio.makeBucket('lake'));
  });
  afterAll(async () => {
    await proxy?.stop();
    await minio?.stop();
    folder.remove();
  });

  const lake = () => ({ lake: 's3://lake', stores: minio.stores(proxy.url) });
  async function start(options: Parameters<typeof startWarehouse>[0] = {}) {
    const warehouse = await startWarehouse({ ...lake(), ...options });
    onTestFinished(warehouse.stop);
    proxy.reset();
    const row = async (...request: Parameters<typeof warehouse.query>) => (await warehouse.query(...request)).rows[0]!;
    return { ...warehouse, row };
  }

  test.for(['plain', 'ice'])(
    "CACHE SELECT loads the columns of %s with the filter's, whatever the policy",
    async (table) => {
      const { query, row } = await start({ cachePolicy: 'never' });
      const statement = `CACHE SELECT a FROM ${table} WHERE id < 30000`;
      const [name, files, loaded, cached] = await row(statement, { target_task_bytes: 1 });
      expect([name, files, cached]).toEqual([`lake.main.${table}`, table === 'ice' ? '2' : '1', expect.any(String)]);
      expect(Number(loaded)).toBeGreaterThan(8 * 30_000);
      const again = await row(statement, { target_task_bytes: 1 });
      expect([again[2], Number(again[3])]).toEqual(['0', Number(loaded) + Number(cached)]);

      const fromOrigin = async (sql: string) => (await query(sql)).stats.bytesFromOrigin;
      expect(await fromOrigin(`SELECT max(a) FROM ${table} WHERE id < 30000`)).toBe(0);
      expect(await fromOrigin(`SELECT max(b) FROM ${table} WHERE id < 30000`)).toBeGreaterThan(8 * 30_000);
      expect(await fromOrigin(`SELECT max(a) FROM ${table} WHERE id > 70000`)).toBeGreaterThan(8 * 10_000);
    },
  );

  test('CACHE SELECT binds as a query does', async () => {
    const { row, query, coordinator } = await start();
    const [firstSnapshot] = (await row('SELECT snapshot_id FROM "ice$snapshots" WHERE parent_id IS NULL')) as [string];
    expect((await row('CACHE SELECT * FROM ice AT (VERSION => $1)', {}, [firstSnapshot]))[1]).toBe('4');
    expect((await row('CACHE SELECT * FROM ice'))[1]).toBe('5');
    expect(await row('CACHE SELECT * FROM ice WHERE false')).toEqual(['lake.main.ice', '0', '0', '0', null, null]);
    await expectFailure(query('CACHE SELECT * FROM ice', { max_bytes_scanned: 1 }), 'LIMIT_EXCEEDED', 'would scan');
    await expectFailure(query('CACHE SELECT * FROM "ice$files"'), 'INVALID_QUERY', 'look-up table');
    await expectFailure(
      queryAll(coordinator.jobs.as(reader('ana', 'plain')), 'CACHE SELECT * FROM ice'),
      'FORBIDDEN',
      'no right',
    );
  });

  test('a CACHE SELECT that is cancelled stores no schedule', async () => {
    const { jobs, query } = await start();
    await query('DESCRIBE ice');
    let isStalled = false;
    proxy.inject(({ path }) => (path.includes('.parquet') && (isStalled = true) ? 'stall' : undefined));
    const { id } = await jobs.submit({ sql: "CACHE SELECT a FROM ice EVERY INTERVAL '1 hour'" }, { waitSeconds: 0 });
    await eventually(() => isStalled).toBe(true);
    expect((await jobs.cancel(id)).state).toBe('cancelled');
    expect((await query('FROM system.cache_schedules')).rows).toEqual([]);
  });

  test('without a cache node CACHE SELECT fails, and system.cache is empty', async () => {
    const [host, bus] = [await Host.open({ logLevel: 'silent', stateDir: stateFolder() }), new LocalBus()];
    onTestFinished(() => host.stop());
    const options = { ...lake(), table: [], slots: 1, shuffleMemory: 1024 ** 2, resultSeconds: 60 };
    const shuffle = new Shuffle(await host.contextFor('shuffle', bus), options.shuffleMemory);
    shuffle.start('local');
    host.onStop(() => shuffle.stop());
    await addLeaves(host, bus, options, { shuffle: shuffle.store }, [{ slots: 1 }]);
    const jobs = (
      await addCoordinator(host, bus, options, { shuffle: shuffle.store, state: new MemoryState() })
    ).jobs.as(ANONYMOUS);
    proxy.reset();
    await expectFailure(queryAll(jobs, 'CACHE SELECT a FROM ice'), 'UNAVAILABLE', 'needs a cache node');
    expect((await queryAll(jobs, 'FROM system.cache')).rows).toEqual([]);
  });

  test.for(Object.entries(PLAN_SHAPES))(
    "each scan's bytes are told by source, in the plan %s",
    async ([, settings]) => {
      const { query } = await start();
      await query('CACHE SELECT id, a FROM ice');
      const sql = 'EXPLAIN ANALYZE SELECT max(ice.a), max(plain.b) FROM ice JOIN plain USING (id)';
      const { rows, stats, job } = await query(sql, settings);
      const total = (table: string, ...sources: ('memory' | 'flash' | 'origin')[]) =>
        sum(
          stats.scans.filter((scan) => scan.table === `lake.main.${table}`),
          ({ bytes }) => sum(sources, (it) => bytes[it]),
        );
      expect([total('ice', 'origin'), total('plain', 'origin')]).toEqual([0, stats.bytesFromOrigin]);
      expect(Math.min(total('ice', 'memory', 'flash'), stats.bytesFromOrigin)).toBeGreaterThan(8 * 80_000);
      const lines = rows
        .flat()
        .filter((line) => /^ {2}Bytes of lake.main.\w+: mirror .+, memory .+, flash [^,]+, origin .+$/.test(`${line}`));
      expect(lines).toHaveLength(stats.scans.length);
      const older = { ...job, stats: { ...stats, scans: undefined } };
      expect(jobSummarySchema.parse(JSON.parse(JSON.stringify(older))).stats.scans).toEqual([]);
    },
  );

  test('system.cache shows a user the tables that they may read', async () => {
    const { query, coordinator } = await start();
    for (const table of ['ice', 'plain']) await query(`CACHE SELECT a FROM ${table}`);
    await query('SELECT max(a) FROM ice');
    const sql = "SELECT table_name, flash_bytes > 600000, hits > 0 FROM system.cache WHERE kind = 'data' ORDER BY 1";
    const seenBy = async (...targets: string[]) =>
      (await queryAll(coordinator.jobs.as(reader('ana', ...targets)), sql)).rows;
    expect((await seenBy('*')).map(([name]) => name)).toEqual(['ice', 'plain']);
    expect(await seenBy('ICE')).toEqual([['ice', true, true]]);
    expect(await seenBy()).toEqual([]);
  });

  test("a schedule outlives its process, runs as its owner's job, and stops with their token", async () => {
    const stateDir = stateFolder();
    const tokens = new TokenStore(new FileStore(join(stateDir, 'records')));
    const { id: tokenId, token } = await tokens.create({ user: 'ana' });
    const authenticator = await Authenticator.start([tokens], { log: pino({ level: 'silent' }) });
    onTestFinished(() => authenticator.stop());
    const ana = await authenticator.authenticate(token);
    const sql = 'CACHE SELECT a FROM ice WHERE id < epoch(now())';
    const first = await startWarehouse({ ...lake(), stateDir });
    const made = await queryAll(first.coordinator.jobs.as(ana), `${sql} EVERY INTERVAL '1 hour'`, {
      time_zone: 'Asia/Tokyo',
    }).finally(first.stop);
    const id = made.rows[0]![4] as string;

    const { coordinator, query, row } = await start({ stateDir });
    const runner = coordinator.runSchedules(authenticator);
    const statusAfter = (hours: number) => async () => {
      await runner.tick(Date.now() + hours * HOUR);
      return row(
        `SELECT id, user, time_zone, last_query_id = '${made.job.id}', last_state, last_error_code FROM system.cache_schedules`,
      );
    };
    await eventually(statusAfter(1)).toEqual([id, 'ana', 'Asia/Tokyo', false, 'succeeded', null]);
    await tokens.revoke(tokenId);
    await eventually(statusAfter(2)).toEqual([id, 'ana', 'Asia/Tokyo', null, 'failed', 'UNAUTHENTICATED']);
    const runs = await query("SELECT user, sql, bytes_from_origin FROM system.queries WHERE priority = 'batch'");
    expect(runs.rows).toEqual([['ana', sql, '0']]);
    await query(`DROP CACHE SCHEDULE '${id}'`);
    expect(await row('FROM system.cache_schedules')).toBeUndefined();
  });
});
