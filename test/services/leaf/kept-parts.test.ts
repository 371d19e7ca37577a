import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { KeptParts } from '../../../services/leaf/kept-parts.js';
import { temporaryFolder } from '../../support/warehouse.js';

const { signal } = new AbortController();
const partOf = (run: string, offset = 0, length = 4) => ({
  ...{ partition: 0, rows: 1, offset, length },
  object: { node: 'shuffle', run, name: 'task' },
});

function setUp(mostBytes?: number) {
  const folder = temporaryFolder();
  const at = (name: string) => join(folder.path, name);
  mkdirSync(at('kept'));
  const parts = new KeptParts(at('kept'), mostBytes);
  onTestFinished(() => (parts.end(), folder.remove()));
  const keep = async (part: ReturnType<typeof partOf>, text: string) => {
    writeFileSync(at('written'), text);
    await parts.keep(part, at('written'));
    rmSync(at('written'));
  };
  let reads = 0;
  const read = async (part: ReturnType<typeof partOf>) => {
    const path = at(`read-${reads++}`);
    return (await parts.linkTo(part, path, signal)) ? readFileSync(path, 'utf8') : undefined;
  };
  return { at, parts, keep, read, files: () => readdirSync(at('kept')).length };
}

it('gives each part of a run until that run ends', async () => {
  const { parts, keep, read, files } = setUp();
  await keep(partOf('a'), 'one');
  await keep(partOf('a', 4), 'two');
  await keep(partOf('b'), 'three');
  expect([await read(partOf('a')), await read(partOf('a', 4))]).toEqual(['one', 'two']);
  parts.end('a');
  expect([await read(partOf('a')), await read(partOf('b'))]).toEqual([undefined, 'three']);
  await vi.waitFor(() => expect(files()).toBe(1));
});

it('drops the part that was used least lately when it is full, and keeps none that is large', async () => {
  const { keep, read } = setUp(10_000);
  await keep(partOf('a'), 'one');
  await keep(partOf('b'), 'two');
  await read(partOf('a'));
  await keep(partOf('c'), 'three');
  await keep(partOf('d', 0, 5000), 'large');
  const all = await Promise.all(['a', 'b', 'c', 'd'].map((run) => read(partOf(run))));
  expect(all).toEqual(['one', undefined, 'three', undefined]);
});

it('has a task wait for another that is fetching the part, and do without if that fails', async () => {
  const { at, parts, read } = setUp();
  const path = at('fetched');
  const fetched = new Promise((resolve) => setImmediate(resolve)).then(() => writeFileSync(path, 'one'));
  void parts.keep(partOf('a'), path, fetched);
  void parts.keep(partOf('b'), path, Promise.reject(new Error('The node is gone')));
  expect(await Promise.all([read(partOf('a')), read(partOf('b'))])).toEqual(['one', undefined]);
});
