/** Reads records in few system calls, each straight into memory of its own, so that keeping one keeps no other. */
import { runsOf } from '../../../lib/basics/collections.js';
import type { BlockKey } from '../../../lib/cache/blocks.js';
import type { ContainerFiles } from './container-files.js';
import type { Place } from './container-log.js';
import { type Block, blockIn, HEADER_BYTES } from './format.js';

/** Gaps are read into this, and never looked at. */
const GAP = Buffer.allocUnsafeSlow(16 * 1024);
/** With their gaps, they are within the 1024 buffers that one call takes. */
const MOST_RUN_RECORDS = 512;
const LONGEST_RUN_BYTES = 8 * 1024 * 1024;

export interface Wanted {
  readonly key: BlockKey;
  readonly place: Place;
}

/** With neither a block nor an error, the record is corrupt. */
export interface Outcome {
  readonly block?: Block;
  readonly error?: unknown;
}

/** Tells of every record once, and never rejects. */
export async function readRecords<T extends Wanted>(
  files: ContainerFiles,
  wanted: readonly T[],
  onRecord: (wanted: T, outcome: Outcome) => void,
): Promise<void> {
  const sorted = wanted.toSorted(
    (a, b) => a.place.container - b.place.container || a.place.position - b.place.position,
  );
  let [records, bytes] = [1, 0];
  const runs = runsOf(sorted, (previous, next) => {
    const gap = next.place.position - endOf(previous);
    bytes += previous.key.length + gap;
    const isNear = next.place.container === previous.place.container && gap >= 0 && gap <= GAP.length;
    if (isNear && ++records <= MOST_RUN_RECORDS && bytes + next.key.length <= LONGEST_RUN_BYTES) return true;
    [records, bytes] = [1, 0];
    return false;
  });
  await Promise.all(runs.map((run) => readRun(files, run, onRecord)));
}

async function readRun<T extends Wanted>(
  files: ContainerFiles,
  run: readonly [T, ...T[]],
  onRecord: (wanted: T, outcome: Outcome) => void,
): Promise<void> {
  const { container, position } = run[0].place;
  const buffers: Buffer[] = [];
  let end = position;
  const records = run.map((wanted) => {
    if (wanted.place.position > end) buffers.push(GAP.subarray(0, wanted.place.position - end));
    const record = Buffer.allocUnsafeSlow(HEADER_BYTES + wanted.key.length);
    buffers.push(record);
    end = endOf(wanted);
    return { wanted, record };
  });
  try {
    end = position + (await files.read(container, 'blocks', buffers, position));
  } catch (error) {
    for (const wanted of run) onRecord(wanted, { error });
    return;
  }
  for (const { wanted, record } of records) {
    onRecord(wanted, { block: endOf(wanted) <= end ? blockIn(record, wanted.key) : undefined });
  }
}

function endOf({ key, place }: Wanted): number {
  return place.position + HEADER_BYTES + key.length;
}
