/**
 * Deals buckets of rows out to the tasks that write them to a table, by their real sizes. Small buckets share a task. One that
 * would fill several files is sliced, unless its rows have to stay together.
 *
 *   a a a a b c d    =>    task 1  a a      task 2  a a      task 3  b c d
 */
import { groupBy, sum } from '../../basics/collections.js';
import { entire, halve, type Piece, rowsIn, slice } from './pieces.js';
import type { PartSize } from '../stage.js';

export interface WriterSizes {
  /** What small buckets are packed up to. */
  readonly taskBytes: number;
  /** The most that a task is given of a bucket that may be sliced. */
  readonly sliceBytes: number;
  readonly maySlice: (bucket: number) => boolean;
}

/** Rows keep their order within a bucket. */
export function packWriters<Part extends PartSize>(parts: readonly Part[], sizes: WriterSizes): Piece<Part>[][] {
  const buckets = [...groupBy(parts, ({ partition }) => partition)].sort(([a], [b]) => a - b);
  const tasks: Piece<Part>[][] = [];
  let open: { readonly pieces: Piece<Part>[]; bytes: number } | undefined;
  for (const [bucket, own] of buckets) {
    const bytes = sum(own, ({ length }) => length);
    if (bytes > sizes.sliceBytes && sizes.maySlice(bucket)) {
      tasks.push(...slice(own, Math.ceil(bytes / sizes.sliceBytes)).filter((pieces) => pieces.length > 0));
      continue;
    }
    if (!open || open.bytes + bytes / 2 > sizes.taskBytes) {
      open = { pieces: [], bytes: 0 };
      tasks.push(open.pieces);
    }
    for (const part of own) open.pieces.push(entire(part));
    open.bytes += bytes;
  }
  return tasks;
}

/** Two tasks that do for one that ran out of memory, if its rows can be parted. */
export function splitWriter<Part extends PartSize>(
  pieces: readonly Piece<Part>[],
  { maySlice }: Pick<WriterSizes, 'maySlice'>,
): Piece<Part>[][] | undefined {
  const buckets = [...groupBy(pieces, ({ unit }) => unit.partition).values()];
  const middle = buckets.length >> 1;
  if (middle > 0) return [buckets.slice(0, middle).flat(), buckets.slice(middle).flat()];
  return rowsIn(pieces) > 1 && pieces.every(({ unit }) => maySlice(unit.partition)) ? halve(pieces) : undefined;
}
