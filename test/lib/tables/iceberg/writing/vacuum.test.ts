import { existsSync, readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectFailure } from '../../lake.js';
import { dataFiles, definition, job, openWritingLake, rows, signal } from './writing-lake.js';

const lake = await openWritingLake();
const DAY_MS = 86_400_000;
const plain = definition({ id: 'int' });
const vacuum = async (name: string, days: number, ...sparing: string[]) =>
  (await lake.open(name)).vacuum(days * DAY_MS, new Set(sparing), job());

function age(name: string, days: number) {
  const time = new Date(Date.now() - days * DAY_MS);
  for (const path of readdirSync(lake.at(name), { recursive: true }))
    utimesSync(join(lake.at(name), `${path}`), time, time);
}

test('it removes what only expired snapshots needed, and spares a write in progress', async () => {
  const [old] = await lake.make('tidy', plain, 'VALUES (1)');
  const table = await lake.open('tidy');
  await table.commit({ kind: 'rewrite', added: await dataFiles(table, 'VALUES (1)'), removed: [old!.path] }, job());
  const pending = await dataFiles(table, 'VALUES (2)');
  expect(await vacuum('tidy', 7)).toEqual({ snapshots: 0, files: 0, bytes: 0 });
  expect(await vacuum('tidy', 0)).toMatchObject({ snapshots: 1, files: 3 });
  expect(existsSync(old!.path)).toBe(false);
  await table.commit(rows(pending), job());
  expect(await lake.ids('tidy')).toEqual([1, 2]);
});

test('branches, tags, their statistics and the snapshot that was current within the time are kept', async () => {
  const other = lake.create('refs', { columns: { id: 'int' } });
  const commits = [];
  for (let id = 0; id < 4; id++) {
    const files = await other.dataFiles(`VALUES (${id})`);
    commits.push(other.commit({ add: files, remove: id > 0 ? other.files() : [] })['snapshot-id']);
  }
  other.setRef('tagged', 'tag', commits[0]);
  other.setRef('side', 'branch', commits[1]);
  const statistics = commits.map((id, at) => ({
    'snapshot-id': id,
    'statistics-path': lake.at(`refs/metadata/${at}.stats`),
  }));
  for (const at of commits.keys()) lake.put(`refs/metadata/${at}.stats`);
  other.alter((metadata) => Object.assign(metadata, { statistics }));
  await lake.insert('refs', 'VALUES (4)');
  expect(await vacuum('refs', 7)).toMatchObject({ snapshots: 1 });
  expect(await lake.ids("refs AT (VERSION => 'tagged')")).toEqual([0]);
  expect(await lake.ids("refs AT (VERSION => 'side')")).toEqual([1]);
  expect(await lake.ids(`refs AT (VERSION => ${commits[3]})`)).toEqual([3]);
  expect(lake.listing('refs', 'metadata').filter((it) => it.endsWith('.stats'))).toEqual([
    '0.stats',
    '1.stats',
    '3.stats',
  ]);
  expect(lake.listing('refs', 'data')).toHaveLength(4);
});

test('the snapshot of a job that still runs is kept', async () => {
  await lake.make('running', plain);
  await lake.insert('running', 'VALUES (1)', job('slow'));
  await lake.insert('running', 'VALUES (2)');
  expect(await vacuum('running', 0, 'slow')).toMatchObject({ snapshots: 0 });
});

test('of files that no snapshot named, only old ones that a write could have left go', async () => {
  await lake.make('littered', definition({ id: 'int' }, [], { 'write.metadata.previous-versions-max': '1' }));
  for (const id of [1, 2]) await lake.insert('littered', `VALUES (${id})`);
  const gone = ['data/lost.parquet', 'data/a=1/lost.parquet', 'metadata/lost-m0.avro'];
  const kept = [
    'notes.parquet',
    'data/README',
    'data/slow-1.parquet',
    'data/t/data/x.parquet',
    'data/t/metadata/v1.metadata.json',
  ];
  for (const path of [...gone, ...kept]) lake.put(`littered/${path}`);
  age('littered', 2);
  expect(await vacuum('littered', 1)).toMatchObject({ files: 0 });
  age('littered', 4);
  expect(await vacuum('littered', 1, 'slow')).toMatchObject({ files: gone.length + 1 });
  const left = [...gone, 'metadata/v1.metadata.json', ...kept].filter((path) =>
    existsSync(lake.at(`littered/${path}`)),
  );
  expect(left).toEqual(kept);
  await lake.insert('littered', 'VALUES (3)');
  expect(await lake.ids('littered')).toEqual([1, 2, 3]);
});

test('a file outside the table stays, and so do those of a dropped table in its folder', async () => {
  const [outside] = await lake.make('neighbour', plain, 'VALUES (1)');
  const [theirs] = await lake.make('heir', plain, 'VALUES (2)');
  const predecessor = (await lake.home('heir').load(signal))!;
  await (await lake.open('heir')).commit(rows([outside!]), job());
  await lake.make('heir', plain, 'VALUES (3)');
  const home = Object.assign(lake.home('heir'), { predecessors: () => Promise.resolve([predecessor]) });
  age('heir', 9);
  expect(await (await lake.open('heir', home)).vacuum(0, new Set(), job())).toMatchObject({ snapshots: 2 });
  expect([outside, theirs].map((file) => existsSync(file!.path))).toEqual([true, true]);
});

test('a table whose files may be shared is refused', async () => {
  await lake.make('shared', definition({ id: 'int' }, [], { 'gc.enabled': 'false' }));
  await expectFailure(vacuum('shared', 0), 'UNSUPPORTED', 'gc.enabled');
});
