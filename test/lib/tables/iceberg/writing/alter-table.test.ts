import { expect, test } from 'vitest';
import type { Alteration } from '../../../../../lib/tables/iceberg/writing/writable-table.js';
import { expectFailure } from '../../lake.js';
import { dataFiles, definition, job, openWritingLake, rows } from './writing-lake.js';

const lake = await openWritingLake();
const add = (path: string, type = 'int'): Alteration => ({
  kind: 'addColumn',
  path: path.split('.'),
  type,
  ifNotExists: false,
});
const drop = (path: string): Alteration => ({ kind: 'dropColumn', path: path.split('.'), ifExists: false });
const rename = (path: string, name: string): Alteration => ({ kind: 'renameColumn', path: path.split('.'), name });
const widen = (path: string, type: string): Alteration => ({ kind: 'widenColumn', path: path.split('.'), type });
const set = (properties: Record<string, string | null>): Alteration => ({ kind: 'setProperties', properties });
const partition = (...terms: string[]): Alteration => ({
  kind: 'partitionBy',
  partitionBy: definition({}, terms).partitionBy,
});

test('columns change by id, at any depth, and keep their comments and properties', async () => {
  const columns = { id: 'int', old: 'string', price: 'decimal(4,1)', at: { struct: { x: 'float', y: 'int' } } };
  const other = lake.create('evolving', { columns, properties: { 'write.metadata.metrics.column.id': 'full' } });
  await other.append("VALUES (1, 'gone', 1.5, {x: 0.5, y: 2})");
  other.changeSchema((fields) => void Object.assign(fields[0]!, { doc: 'The key' }));
  await lake.alter('evolving', drop('OLD'), add('old', 'string'), rename('id', 'key'), widen('key', 'long'));
  await lake.alter('evolving', widen('price', 'decimal(20,1)'), widen('at.x', 'double'), drop('at.y'), add('at.z'));
  expect(await lake.rows('SELECT key, old, price, "at" FROM evolving')).toEqual([
    ['1', null, '1.5', { x: 0.5, z: null }],
  ]);
  const metadata = await lake.metadata('evolving');
  expect(metadata.schemas.at(-1).fields[0]).toEqual({
    id: 1,
    name: 'key',
    required: false,
    type: 'long',
    doc: 'The key',
  });
  expect(metadata).toMatchObject({ 'last-column-id': 8, properties: { 'write.metadata.metrics.column.key': 'full' } });
});

await lake.make(
  'fixed',
  definition({ id: 'long', ts: 'timestamp', price: 'decimal(4,1)', real: 'double' }, ['day(ts)']),
);

test.each([
  [add('ID'), 'has a column ID already'],
  [add('ts_day'), 'partition field of that name'],
  [add('id.x'), 'not a struct'],
  [add('fine', 'timestamp_ns'), 'version 2 lacks'],
  [drop('ts'), 'partitioned by it'],
  [drop('prize'), 'Did you mean "price"?'],
  [rename('id', 'Price'), 'has a column Price already'],
  [widen('id', 'int'), 'from long to int'],
  [widen('price', 'decimal(9,2)'), 'same scale'],
  [partition('bucket[4](real)'), 'bucket of real'],
  [partition('bucket[0](id)'), 'from 1 to'],
  [partition('day(ts)', 'hour(ts)'), 'repeats'],
  [set({ 'write.data.path': '/elsewhere' }), 'own folder'],
  [set({ 'format-version': '3' }), 'must be 2'],
  [set({ 'write.target-file-size-bytes': 'big' }), 'whole number'],
  [set({ 'nunatak.job.x': null }), 'reserved'],
])('%j is refused', async (alteration, why) => {
  await expect(lake.alter('fixed', add('harmless'), alteration)).rejects.toThrow(why);
  expect(await lake.metadataFile('fixed')).toContain('v1.metadata.json');
});

test('a new spec is for new files, and an old one comes back with its ids', async () => {
  const [file] = await lake.make(
    'respec',
    definition({ id: 'int', part: 'string' }, ['part']),
    "VALUES (1, 'a'), (2, 'a')",
  );
  await lake.alter('respec', partition('bucket[2](id)', 'part'));
  await lake.insert('respec', "VALUES (3, 'a')");
  const table = await lake.open('respec');
  expect(table.layout.partitionFields.map(({ id }) => id)).toEqual([1001, 1000]);
  await table.commit(rows([await lake.positions(table, file!.path, 0)]), job());
  expect(await lake.ids("respec WHERE part = 'a'")).toEqual([2, 3]);
  await lake.alter('respec', partition('part'));
  expect((await lake.open('respec')).layout.specId).toBe(0);
});

test('alterations from one commit all apply, and the jobs that a table remembers are bounded', async () => {
  await lake.make('busy', definition({ id: 'int' }));
  const table = await lake.open('busy');
  for (let at = 0; at < 34; at++) await table.commit({ kind: 'alter', alterations: [add(`c${at}`)] }, job(`job${at}`));
  const { layout } = await lake.open('busy');
  expect(new Set(layout.fields.map(({ id }) => id)).size).toBe(35);
  expect(Object.keys(layout.properties).filter((key) => key.startsWith('nunatak.job.'))).toHaveLength(32);
  expect(await table.commit({ kind: 'alter', alterations: [add('c33')] }, job('job33'))).toMatchObject({
    isNew: false,
  });
});

test('a replaced table keeps its history, and only a partition column keeps its id', async () => {
  await lake.make('replaced', definition({ id: 'int', part: 'string' }, ['part'], { old: 'x' }), "VALUES (1, 'a')");
  const [[first]] = (await lake.rows('SELECT snapshot_id FROM "replaced$snapshots"')) as [[string]];
  await lake.make('replaced', definition({ id: 'string', part: 'int' }, ['part']), "VALUES ('new', 7)");
  expect(await lake.rows('FROM replaced WHERE part = 7')).toEqual([['new', 7]]);
  expect(await lake.rows(`FROM replaced AT (VERSION => ${first}) WHERE part = 'a'`)).toEqual([[1, 'a']]);
  const { layout } = await lake.open('replaced');
  expect(layout.fields.map(({ id }) => id)).toEqual([3, 2]);
  expect(layout.properties).not.toHaveProperty('old');
  await lake.make('replaced', definition({ id: 'int' }));
  expect(await lake.ids('replaced')).toEqual([]);
});

test('a replaced table keeps the id of a column that a transform took, if it still could', async () => {
  await lake.make('again', definition({ id: 'int', day: 'date', n: 'int' }, ['bucket[2](id)', 'month(day)']));
  await lake.make('again', definition({ n: 'int', day: 'timestamp', id: 'double' }));
  expect((await lake.open('again')).layout.fields.map(({ id }) => id)).toEqual([4, 2, 6]);
});

test('a table that has a branch is not replaced', async () => {
  const other = lake.create('branched', { columns: { id: 'int' } });
  other.setRef('side', 'branch', other.commit({ add: await other.dataFiles('VALUES (1)') })['snapshot-id']);
  await expectFailure(lake.make('branched', definition({ id: 'int' }), 'VALUES (2)'), 'UNSUPPORTED', 'branch side');
  expect(await lake.ids("branched AT (VERSION => 'side')")).toEqual([1]);
});

test('a table that is replaced by a query of itself loses no concurrent insert', async () => {
  await lake.make('own', definition({ id: 'int' }), 'VALUES (1)');
  const staged = await lake.stage('own', definition({ id: 'int' }));
  await lake.insert('own', 'VALUES (2)');
  await expectFailure(
    staged.commit(rows(await dataFiles(staged, 'VALUES (1)'), 'all'), job()),
    'CONFLICT',
    'may have read',
  );
});
