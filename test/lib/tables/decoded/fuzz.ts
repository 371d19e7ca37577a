import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { naming } from '../../../../lib/formats/columns/faults.js';
import { openDataFile } from '../../../../lib/tables/decoded/open-data-file.js';
import { writeChunks } from '../../../../lib/tables/decoded/write-chunks.js';
import { Random } from '../../../differential/random.js';
import { stateFolder } from '../../../support/warehouse.js';

/** Decodes all of a file in this thread, and gives its number of rows. */
async function decode(bytes: Buffer, folder: string) {
  const [source, target] = [join(folder, 'source'), join(folder, 'target')];
  writeFileSync(source, bytes);
  writeFileSync(target, '');
  const read = async (offset: number, length: number) => {
    expect(offset >= 0 && length >= 0 && offset + length <= bytes.length).toBe(true);
    return bytes.subarray(offset, offset + length);
  };
  const { columns, stripes, jobsFor } = (await openDataFile('sample', { size: bytes.length, read })).decoded!;
  for (const index of stripes.keys())
    for (const job of await jobsFor(index, [...columns.keys()], read).catch(naming('sample')))
      await writeChunks({ job, source, target, end: new BigInt64Array(1), mostBytes: Infinity }).catch(
        naming('sample'),
      );
  return stripes.reduce((all, { rows }) => all + rows, 0);
}

function damage(sound: Buffer, random: Random) {
  const bytes = Buffer.from(sound);
  // Half go to an end, where the metadata is.
  const [first, last] = random.pick([
    [0, bytes.length],
    [0, bytes.length],
    [0, 1500],
    [bytes.length - 1500, bytes.length],
  ]);
  const place = () => random.integer(Math.max(0, first!), Math.min(bytes.length, last!) - 1);
  const at = place();
  const end = Math.min(bytes.length, at + random.integer(1, 12));
  return random.oneOf(
    () => bytes.subarray(0, at),
    () => bytes.fill(bytes[at]! ^ (1 << random.integer(0, 7)), at, at + 1),
    () => bytes.fill(random.pick([0, 0x7f, 0x80, 0xff]), at, end),
    () => bytes.copyWithin(place(), at, end),
    () => Buffer.concat([bytes.subarray(0, at), bytes.subarray(end)]),
  );
}

/** Neither format has checksums throughout, so some damage gives other values. None may give an error of another kind. */
export async function expectOnlyFileFaults(sound: Buffer, seed: number, count: number) {
  const [random, folder] = [new Random(seed), stateFolder()];
  expect(await decode(sound, folder)).toBeGreaterThan(0);
  let faults = 0;
  for (let round = 0; round < count; round++) {
    await decode(damage(sound, random), folder).catch((error) => {
      faults++;
      expect(`${error.code} ${error.message} in round ${round}: ${error.stack}`).toMatch(
        /^(BAD_DATA|UNSUPPORTED) sample /,
      );
    });
  }
  expect(faults).toBeGreaterThan(count / 10);
}
