import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DiskStore } from '../../../lib/storage/disk-store.js';
import { stateFolder } from '../../support/warehouse.js';
import { expectFailure } from '../tables/lake.js';

const store = new DiskStore();

test('a read ends where the file does, however much is asked for', async () => {
  const file = join(stateFolder(), 'file');
  writeFileSync(file, 'abcdef');
  const reads = await Promise.all([store.read(file, 1, 2), store.read(file, 4, 2 ** 40), store.read(file, 9, 1)]);
  expect(reads.map(String)).toEqual(['bc', 'ef', '']);
});

test('what is missing, or is a folder in place of a file, is bad data and is named', async () => {
  const folder = stateFolder();
  const absent = join(folder, 'absent');
  expect(await store.stat(absent)).toBeUndefined();
  await expectFailure(store.read(absent, 0, 1), 'BAD_DATA', absent);
  await expectFailure(store.children(absent), 'BAD_DATA', absent);
  await expectFailure(
    store.list(absent, () => false),
    'BAD_DATA',
    absent,
  );
  writeFileSync(join(folder, 'file'), '');
  await expectFailure(store.read(folder, 0, 1), 'BAD_DATA', folder);
});
