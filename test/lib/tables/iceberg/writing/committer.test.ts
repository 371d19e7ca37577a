import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { NunatakError } from '../../../../../lib/errors.js';
import type { MetadataHome } from '../../../../../lib/tables/iceberg/writing/metadata-home.js';
import { expectFailure } from '../../lake.js';
import { dataFiles, definition, job, openWritingLake, rows } from './writing-lake.js';

const lake = await openWritingLake();
const plain = definition({ id: 'int' }, [], { 'commit.retry.total-timeout-ms': '60000' });
type Answer = ReturnType<MetadataHome['swap']>;

/** Each fault stands in for one swap, and is given the real one. */
function faulty(name: string, ...faults: ((swap: () => Answer) => Answer)[]): MetadataHome {
  const home = lake.home(name);
  return {
    load: (signal) => home.load(signal),
    swap: (base, proposal) => (faults.shift() ?? ((swap) => swap()))(() => home.swap(base, proposal)),
  };
}
const answerLost = (swap: () => Answer): Answer => swap().then(() => 'unknown');
const requestLost = (): Answer => Promise.resolve('unknown');
const avroFiles = (name: string) => lake.listing(name, 'metadata').filter((it) => it.endsWith('.avro'));

test.each([
  ['its answer is lost', [answerLost]],
  ['its request is lost', [requestLost]],
  ['it loses races too', [requestLost, (): Answer => Promise.resolve('conflict'), answerLost]],
])('a commit takes effect once when %s', async (why, faults) => {
  const name = why.replaceAll(' ', '_');
  const staged = await lake.stage(name, plain, faulty(name, ...faults));
  expect(await staged.commit(rows([]), job())).toEqual({ rowsAffected: 0, isNew: true });
  const table = await lake.open(name, faulty(name, ...faults));
  expect(await table.commit(rows(await dataFiles(table, 'VALUES (1)')), job())).toEqual({
    rowsAffected: 1,
    isNew: true,
  });
  const altered = await lake.open(name, faulty(name, ...faults));
  await altered.commit(
    { kind: 'alter', alterations: [{ kind: 'addColumn', path: ['x'], type: 'int', ifNotExists: false }] },
    job(),
  );
  expect(await lake.rows(`FROM ${name}`)).toEqual([[1, null]]);
  expect(avroFiles(name)).toHaveLength(2);
});

test('a request that arrives late wins over the one that was sent in its place', async () => {
  await lake.make('late', plain);
  let delayed: () => Answer;
  const hold = (swap: () => Answer) => ((delayed = swap), requestLost());
  const table = await lake.open(
    'late',
    faulty('late', hold, (swap) => delayed().then(swap)),
  );
  expect(await table.commit(rows(await dataFiles(table, 'VALUES (1)')), job())).toMatchObject({ isNew: true });
  expect(await lake.ids('late')).toEqual([1]);
  expect(avroFiles('late')).toHaveLength(2);
});

test('a refusal removes the files, unless an earlier try is in doubt', async () => {
  await lake.make('refused', definition({ id: 'int' }, [], { 'commit.retry.total-timeout-ms': '1' }));
  const refuse = (): Answer => Promise.reject(new NunatakError('FORBIDDEN', 'No entry'));
  const table = await lake.open('refused', faulty('refused', refuse, requestLost, ...Array(50).fill(refuse)));
  await expectFailure(table.commit(rows(await dataFiles(table, 'VALUES (1)')), job()), 'FORBIDDEN', 'No entry');
  expect([lake.listing('refused', 'data'), avroFiles('refused')]).toEqual([[], []]);
  await expectFailure(
    table.commit(rows(await dataFiles(table, 'VALUES (1)')), job()),
    'UNAVAILABLE',
    'unknown whether',
  );
  expect(lake.listing('refused', 'data')).toHaveLength(1);
});

test('a cancel stops a commit only while none is in doubt', async () => {
  await lake.make('cancelled', plain);
  const controller = new AbortController();
  const table = await lake.open(
    'cancelled',
    faulty('cancelled', (swap) => (controller.abort(), answerLost(swap))),
  );
  await table.commit(rows(await dataFiles(table, 'VALUES (1)')), { id: 'first', signal: controller.signal });
  const change = rows(await dataFiles(table, 'VALUES (2)'));
  await expect(table.commit(change, { id: 'second', signal: controller.signal })).rejects.toThrow('abort');
  expect(await lake.ids('cancelled')).toEqual([1]);
  expect(lake.listing('cancelled', 'data')).toHaveLength(1);
});

test('a job that runs again commits nothing, and removes only the files that are not in the table', async () => {
  await lake.make('again', plain);
  const table = await lake.open('again');
  const [first, second] = [await dataFiles(table, 'VALUES (1)'), await dataFiles(table, 'VALUES (1), (2)')];
  await table.commit(rows(first), job('same'));
  for (const files of [first, second])
    expect(await table.commit(rows(files), job('same'))).toEqual({ rowsAffected: 1, isNew: false });
  expect([first, second].map(([file]) => existsSync(file!.path))).toEqual([true, false]);
});

test('a commit in doubt whose snapshot has expired is not repeated', async () => {
  await lake.make('expired', plain);
  const home = lake.home('expired');
  const expire = async (swap: () => Answer): Answer => {
    await swap();
    const source = (await home.load(job().signal))!;
    const { snapshots } = await lake.metadata('expired');
    const id = BigInt(/snap-(\d+)/.exec(snapshots[0]['manifest-list'])![1]!);
    const next = { ...snapshots[0], 'snapshot-id': 1, 'sequence-number': 2, summary: { operation: 'append' } };
    const updates = [
      { action: 'add-snapshot', snapshot: next },
      { action: 'set-snapshot-ref', 'ref-name': 'main', type: 'branch', 'snapshot-id': 1 },
      { action: 'remove-snapshots', 'snapshot-ids': [id] },
    ];
    await home.swap(source, { requirements: [], updates });
    return 'unknown';
  };
  const table = await lake.open('expired', faulty('expired', expire));
  await expectFailure(table.commit(rows(await dataFiles(table, 'VALUES (1)')), job()), 'UNAVAILABLE', 'has expired');
  expect(await lake.ids('expired')).toEqual([1]);
});

test('twelve writers at once lose no commit', async () => {
  await lake.make('crowded', plain);
  const ids = Array.from({ length: 12 }, (_, at) => at);
  await Promise.all(ids.map((id) => lake.insert('crowded', `VALUES (${id})`)));
  expect(await lake.ids('crowded')).toEqual(ids);
});

test('of two that create one table, one fails and removes its files', async () => {
  const [first, second] = [await lake.stage('twice', plain), await lake.stage('twice', plain)];
  await first.commit(rows(await dataFiles(first, 'VALUES (1)')), job());
  await expectFailure(second.commit(rows(await dataFiles(second, 'VALUES (2)')), job()), 'CONFLICT', 'exists already');
  expect(lake.listing('twice', 'data')).toHaveLength(1);
});
