import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, it } from 'vitest';
import { FileStore } from '../../../lib/state/file-store.js';
import { temporaryFolder } from '../../support/warehouse.js';

const folder = temporaryFolder();
const store = new FileStore(folder.path);
afterAll(folder.remove);

it('loses no update when processes share a folder', async () => {
  const script = `
    const { FileStore } = await import('${new URL('../../../dist/lib/state/file-store.js', import.meta.url)}');
    const store = new FileStore(process.argv[1]);
    for (let added = 0; added < 100; ) {
      const seen = await store.get('shared', 'count');
      const next = Buffer.from(String(Number(seen?.value ?? 0) + 1));
      if (await store.put('shared', 'count', next, seen?.revision ?? 0)) added++;
    }`;
  const run = () => promisify(execFile)(process.execPath, ['--input-type=module', '-e', script, folder.path]);
  await Promise.all([run(), run(), run()]);
  expect(String((await store.get('shared', 'count'))?.value)).toBe('300');
});

it("passes over a killed writer's draft and a file browser's litter", async () => {
  await store.put('litter', 'a', Buffer.from('one'), 0);
  writeFileSync(join(folder.path, 'litter', 'a', 'draft-1'), 'half');
  writeFileSync(join(folder.path, 'litter', '.DS_Store'), 'x');
  expect(await store.keys('litter')).toEqual(['a']);
  expect(await store.get('litter', 'a')).toEqual({ value: Buffer.from('one'), revision: 1 });
});

it('takes a record that a power cut left empty for a missing one', async () => {
  await store.put('cut', 'a', Buffer.from('one'), 0);
  writeFileSync(join(folder.path, 'cut', 'a', '1.json'), '');
  expect(await store.get('cut', 'a')).toBeUndefined();
});
