import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { History, HISTORY_ENTRIES } from '../../../../services/cli/shell/history.js';
import { stateFolder } from '../../../support/warehouse.js';

const open = (path: string) => History.open(path, (message) => expect.fail(message));

it('keeps what two shells add at once, without repeats, blanks and huge entries', async () => {
  const path = join(stateFolder(), 'new', 'history');
  const [first, second] = [await open(path), await open(path)];
  for (const entry of ['a\nb', 'a\nb', '', 'x'.repeat(20_000)]) await first.add(entry);
  await second.add('c');
  expect((await open(path)).newestFirst).toEqual(['c', 'a\nb']);
});

it('cuts the file back to the newest entries, and makes it private', async () => {
  const path = join(stateFolder(), 'history');
  writeFileSync(path, '"old"\n'.repeat(2 * HISTORY_ENTRIES - 1), { mode: 0o644 });
  const history = await open(path);
  await history.add('new');
  expect(readFileSync(path, 'utf8')).toBe(`${'"old"\n'.repeat(HISTORY_ENTRIES - 1)}"new"\n`);
  expect(history.newestFirst).toHaveLength(HISTORY_ENTRIES);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

it('passes over damaged lines', async () => {
  const path = join(stateFolder(), 'history');
  writeFileSync(path, '"a"\n12\n"cut sho');
  await (await open(path)).add('b');
  expect((await open(path)).newestFirst).toEqual(['b', 'a']);
});

it('warns once of a file that it cannot use, and still recalls', async () => {
  const warn = vi.fn();
  const history = await History.open(stateFolder(), warn);
  await history.add('a');
  expect(history.newestFirst).toEqual(['a']);
  expect(warn.mock.calls).toEqual([[expect.stringContaining('not saved')]]);
});
