import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { ANONYMOUS, type Principal } from '../../../../../lib/access/principal.js';
import { parseTarget } from '../../../../../lib/access/rights.js';
import { DAY_MS } from '../../../../../lib/basics/days.js';
import { Stores } from '../../../../../lib/storage/stores.js';
import { findTables } from '../../../../../lib/tables/catalogs/find-tables.js';
import { type FaultProxy, startFaultProxy } from '../../../../support/fault-proxy.js';
import { describeWithMinio, type Minio, startMinio } from '../../../../support/minio.js';
import { filesUnder, stateFolder } from '../../../../support/warehouse.js';
import { expectFailure } from '../../lake.js';
import { behavesAsACatalog, changing, PURGE, STRICT } from '../changing.js';

function onDisk() {
  const lake = stateFolder();
  const count = (pattern: RegExp) => filesUnder(lake).filter((name) => pattern.test(name)).length;
  return { ...changing({ lake }), lake, at: (path: string) => join(lake, path), count };
}

const passDays = (days: number) => vi.setSystemTime(Date.now() + days * DAY_MS);
afterEach(() => vi.useRealTimers());

describe('a lake on disk', () => {
  behavesAsACatalog(async () => onDisk());

  test.each(['..', '../up', 'a/b', 'a\\b', '.hidden', '_t', 's.db', 'k=v', 'a\0', 'a*', '', 'é'.repeat(101)])(
    'no table is named %j',
    async (name) => {
      const it = onDisk();
      const definition = { columns: [{ name: 'n', type: 'int', isRequired: false }], partitionBy: [], properties: {} };
      await expectFailure((await it.job()).stageTable([name], definition, 'fail'), 'INVALID_QUERY', 'cannot be named');
      expect(readdirSync(it.lake)).toEqual([]);
    },
  );

  test('plain files, the tables of a catalog and single metadata files are read-only', async () => {
    const it = onDisk();
    mkdirSync(it.at('plain'));
    writeFileSync(it.at('plain/a.parquet'), '');
    await Promise.all([it.create('owned', 1), it.create('t', 1)]);
    rmSync(it.at('owned/metadata/version-hint.text'));
    renameSync(it.at('owned/metadata/v1.metadata.json'), it.at('owned/metadata/00000-a.metadata.json'));
    for (const name of ['plain', 'owned']) {
      for (const act of [it.open, it.drop, () => it.create(name, 1, 'replace')])
        await expectFailure(act(name), 'UNSUPPORTED', 'read-only');
      await expectFailure(it.create(name, 1), 'CONFLICT', 'already exists');
    }
    const locations = { pinned: it.at('t/metadata/v1.metadata.json'), whole: it.at('t') };
    const flagged = changing({ tables: Object.entries(locations).map(([name, location]) => ({ name, location })) });
    await expectFailure(flagged.open('pinned'), 'UNSUPPORTED', 'one metadata file');
    await expectFailure(flagged.drop('whole'), 'UNSUPPORTED', '--table');
    await expectFailure(flagged.create('other', 1), 'INVALID_QUERY', '--lake');
    await flagged.insert('whole', 2);
    expect(await it.rows('t')).toBe(3);
  });

  test('a chain of zipped versions goes on as one', async () => {
    const it = onDisk();
    await it.create('t', 1);
    const first = it.at('t/metadata/v1.metadata.json');
    writeFileSync(it.at('t/metadata/v1.gz.metadata.json'), gzipSync(readFileSync(first)));
    rmSync(first);
    await it.insert('t', 2);
    await it.drop('t');
    await it.undrop('t');
    expect([await it.rows('t'), it.count(/^v\d\.gz\.metadata/)]).toEqual([3, 4]);
  });

  test('of drops that race one succeeds, and every write that beat it comes back', async () => {
    const it = onDisk();
    await it.create('t', 0);
    const commits = await Promise.all([1, 2, 4, 8].map(async (rows) => it.write(await it.open('t'), rows)));
    const writes = commits.map((commit) =>
      commit().then(
        ({ rowsAffected }) => rowsAffected!,
        () => 0,
      ),
    );
    await writes[0];
    const drops = await Promise.all([1, 2, 3].map(() => it.drop('t', { ...STRICT, ifExists: true })));
    const written = (await Promise.all(writes)).reduce((a, b) => a + b);
    await it.undrop('t');
    expect([drops.filter(Boolean).length, await it.rows('t')]).toEqual([1, written]);
  });

  test("a purge takes a table's files, and spares those of one that was dropped before or is being created", async () => {
    const it = onDisk();
    await it.create('t', 1);
    await it.drop('t');
    await it.create('t', 2);
    await it.drop('t', PURGE);
    expect([it.count(/parquet$/), it.count(/avro$/)]).toEqual([1, 2]);
    const create = await it.write((await it.stage('t'))!, 3);
    await it.undrop('t');
    expect(await it.rows('t')).toBe(1);
    await it.drop('t', PURGE);
    await create();
    expect([await it.rows('t'), it.count(/parquet$/)]).toEqual([3, 1]);
  });

  test('after seven days, later statements leave nothing of drops and failed creations', async () => {
    const it = onDisk();
    await (await it.job()).createSchema(['s'], STRICT);
    for (const name of ['gone', 'back', 'reused', 's.t']) await it.create(name, 1).then(() => it.drop(name));
    await (await it.job()).dropSchema(['s'], STRICT);
    await it.write((await it.stage('failed'))!, 1);
    await it.create('reused', 2);
    passDays(6);
    await it.vacuum('reused');
    await it.undrop('back');
    expect(it.count(/parquet$/)).toBe(6);
    passDays(2);
    await expectFailure(it.undrop('gone'), 'NOT_FOUND', '7 days');
    for (const name of ['a', 'b']) await it.view(name, 'SELECT 1');
    expect(
      readdirSync(it.lake)
        .filter((name) => !name.endsWith('-view'))
        .sort(),
    ).toEqual(['a', 'b', 'back', 'reused']);
    expect([await it.rows('back'), await it.rows('reused'), it.count(/parquet$/)]).toEqual([1, 2, 2]);
  });

  test('files that are not ours to remove outlast a drop', async () => {
    const it = onDisk();
    await (
      await it.write((await it.stage('shared', 'fail', undefined, { 'gc.enabled': 'false' }))!, 1)
    )();
    await expectFailure(it.drop('shared', PURGE), 'INVALID_QUERY', 'gc.enabled');
    await it.drop('shared');
    await it.create('t', 1);
    writeFileSync(it.at('t/notes.txt'), '');
    await it.drop('t', PURGE);
    passDays(30);
    await it.view('v', 'SELECT 1');
    await it.undrop('shared');
    expect([it.count(/parquet$/), existsSync(it.at('t/notes.txt'))]).toEqual([1, true]);
    expect((await it.entries()).map(({ name }) => name)).toEqual(['shared', 'v']);
  });

  test('a dropped schema keeps its tables for UNDROP, and one that is committed late', async () => {
    const it = onDisk();
    await (await it.job()).createSchema(['s'], STRICT);
    await it.create('s.t', 1);
    await (await it.job('drop')).dropSchema(['s'], { ...STRICT, cascade: true });
    await (await it.job()).createSchema(['s'], STRICT);
    await (await it.job('drop')).dropSchema(['s'], STRICT);
    await it.undrop('s.t');
    const late = await it.write((await it.stage('s.late'))!, 2);
    await (await it.job()).dropSchema(['s'], { ...STRICT, cascade: true });
    await late();
    expect([await it.schemas(), await it.rows('s.late')]).toEqual([['main', 's'], 2]);
  });

  test('a drop that runs again does not go on to the table of main', async () => {
    const it = onDisk();
    await (await it.job()).createSchema(['s'], STRICT);
    await Promise.all([it.create('t', 1), it.create('s.t', 2)]);
    const inside = changing({ lake: it.lake }, { catalog: 'lake', schema: 's' });
    for (let run = 0; run < 2; run++) await inside.drop('t', STRICT, 'same');
    expect(await inside.rows('t')).toBe(1);
    await inside.drop('t');
    expect(await it.entries()).toEqual([]);
  });

  test('row ids are of the commit that was opened, whatever has that name', async () => {
    const it = onDisk();
    await Promise.all([it.create('t', 1), it.create('t$rows', 50)]);
    const [set, current, { signal }] = [it.set(), { catalog: 'lake', schema: 'main' }, new AbortController()];
    await (await set.changes(current, { id: 'job', signal })).openTable(['T']);
    await it.insert('t', 2);
    const [table] = await findTables(set, [{ path: ['lake', 'main', 't$rows'], where: () => '' }], current);
    expect((await table!.snapshot({ signal, wantsStatistics: false })).rows).toBe(1);
  });

  test('writing takes the right to write, whether or not the name is taken', async () => {
    const it = onDisk();
    await Promise.all([it.create('mine', 1), it.create('other', 1)]);
    const rights = [
      { level: 'write', on: parseTarget('MINE') },
      { level: 'read', on: [] },
    ] as const;
    const user: Principal = { ...ANONYMOUS, rights };
    const changes = await it.job(undefined, user);
    await changes.openTable(['mine']);
    const view = { sql: 'SELECT 1', catalog: 'lake', schema: 'main', columns: [] };
    for (const attempt of [
      () => changes.openTable(['other']),
      () => changes.dropTable(['other'], STRICT),
      () => changes.dropTable(['absent'], { ...STRICT, ifExists: true }),
      () => changes.undropTable(['absent']),
      () => changes.createView(['absent'], view, 'keep'),
      () => changes.createSchema(['s'], STRICT),
    ])
      await expectFailure(attempt(), 'FORBIDDEN', 'no right to write');
    await expectFailure((await it.job()).createView(['system', 'v'], view, 'fail'), 'UNSUPPORTED', 'read-only');
  });
});

describeWithMinio('a lake on S3', () => {
  let [minio, proxy, count] = [] as unknown as [Minio, FaultProxy, number];
  const onS3 = async () =>
    changing({ lake: `s3://lakes/${++count}` }, undefined, new Stores(minio.stores(proxy.url), { backoffMs: 1 }));
  beforeAll(async () => {
    [minio, count] = [await startMinio(), 0];
    proxy = await startFaultProxy(minio.endpoint);
    await minio.makeBucket('lakes');
  });
  afterAll(() => proxy.stop().finally(minio.stop));

  behavesAsACatalog(onS3);

  test('lost answers repeat nothing, and tables and views are listed with one request', async () => {
    const [it, seen] = [await onS3(), new Set<string>()];
    proxy.inject(({ method, path }) => (method === 'PUT' && !seen.has(path) && seen.add(path) ? 'lose' : undefined));
    await it.create('t', 1);
    await it.insert('t', 2);
    await it.view('v', 'SELECT 1');
    proxy.reset();
    expect(await it.entries()).toEqual([
      { name: 't', isView: false },
      { name: 'v', isView: true },
    ]);
    expect(proxy.requests).toHaveLength(1);
    expect(await it.rows('t')).toBe(3);
  });
});
