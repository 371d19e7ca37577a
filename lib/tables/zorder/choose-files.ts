/** Decides which files OPTIMIZE rewrites, and which of them together. */
import { groupBy, present, sum } from '../../basics/collections.js';
import type { LiveFile } from '../iceberg/writing/writable-table.js';
import { areSameKeys, tagOf } from './file-tag.js';
import { cellsOf, type Size, type SizeLimits, type SortedShape, sortedShape } from './sizing.js';

export interface Goal {
  /** Field ids. With none, files are only compacted. */
  readonly keys: readonly number[];
  /** Leaves alone the partitions that have too few files to be worth sorting. */
  readonly isAdvised?: boolean;
  /** Leaves alone the files that are sorted on other keys. */
  readonly isIncremental?: boolean;
  /** Paths of files that came of a preliminary choice. Their partitions are sorted, however few files they now have. */
  readonly begun?: ReadonlySet<string>;
}

export interface TableFacts extends SizeLimits {
  readonly specId: number;
  /** Whether the table still has the field, so that a file which is sorted on it can stay so. */
  readonly hasField: (id: number) => boolean;
}

/** What one query reads and one commit replaces. */
export interface Batch {
  readonly files: readonly LiveFile[];
  readonly keys: readonly number[];
  /** With keys. */
  readonly shape?: SortedShape;
}

interface Choice {
  readonly batches: readonly Batch[];
  /** The batches only move files into the table's present partitions, and the choice must be made again after them. */
  readonly isPreliminary: boolean;
}

/** A partition is worth sorting with more files than this. */
export const FEW_FILES = 10;

const SMALL_SHARE = 0.75;
const LARGE_SHARE = 1.8;
const BATCH_FILES = 10_000;
/** A partition of no more cells gains little from ranks of its own, and shares a query with others. */
const SHARED_CELLS = 4;
/** An earlier run is sorted in with new data of at least half its size, so a row is rewritten a logarithmic number of times. */
const RUN_RATIO = 2;
const SMALL_RUN_BYTES = 16 * 1024 ** 2;

export function chooseFiles(files: readonly LiveFile[], goal: Goal, table: TableFacts): Choice {
  const partitions = partitionsOf(files);
  const isOld = ([first]: readonly LiveFile[]): boolean => first?.specId !== table.specId;
  if (goal.keys.length === 0) {
    const work = partitions.flatMap((own) => (isOld(own) ? [{ files: own, keys: [] }] : toCompact(own, table)));
    return { batches: intoBatches(work, table), isPreliminary: false };
  }
  // Nobody knows how large the new partitions of an old file are until it has been split.
  const old = partitions.filter((own) => isOld(own) && unsortedOf(own, goal).length > 0);
  const work =
    old.length > 0
      ? old.map((own) => ({ files: own, keys: [] }))
      : partitions.map((own) => ({ files: toSort(own, goal, table), keys: goal.keys }));
  return { batches: intoBatches(work, table), isPreliminary: old.length > 0 };
}

export function partitionsOf(files: readonly LiveFile[]): LiveFile[][] {
  return [...groupBy(files, ({ partitionKey }) => partitionKey).values()];
}

/** Those of a partition's files for whose sake it would be sorted. */
export function unsortedOf(partition: readonly LiveFile[], goal: Goal): LiveFile[] {
  const { keys, isAdvised, isIncremental, begun } = goal;
  const unsorted = partition.filter((file) => {
    const own = keysOf(file);
    return isIncremental ? own.length === 0 : file.mayHaveDeletes || !areSameKeys(own, keys);
  });
  const isWorthIt = (isIncremental ? unsorted : partition).length > FEW_FILES;
  return !isAdvised || isWorthIt || unsorted.some(({ path }) => begun?.has(path)) ? unsorted : [];
}

export function sizeOf(files: readonly LiveFile[]): Size {
  return { rows: sum(files, ({ rows }) => rows), bytes: sum(files, ({ size }) => size) };
}

function keysOf({ path }: LiveFile): readonly number[] {
  return tagOf(path)?.keys ?? [];
}

function toSort(partition: readonly LiveFile[], goal: Goal, { batchBytes }: TableFacts): LiveFile[] {
  const chosen = new Set(unsortedOf(partition, goal));
  if (chosen.size === 0) return [];
  const sorted = partition.filter((file) => !chosen.has(file) && areSameKeys(keysOf(file), goal.keys));
  const runs = [...groupBy(sorted, ({ path }) => tagOf(path)?.run).values()].map((files) => ({
    files,
    ...sizeOf(files),
  }));
  let total = sum(chosen, ({ size }) => size);
  for (const { files, bytes } of runs.sort((one, other) => one.bytes - other.bytes)) {
    if (bytes > Math.max(SMALL_RUN_BYTES, RUN_RATIO * total) || total + bytes > batchBytes) break;
    for (const file of files) chosen.add(file);
    total += bytes;
  }
  return [...chosen];
}

/** Sorted files are small on purpose. They are rewritten only for their deletes, and then on their own keys. */
function toCompact(partition: readonly LiveFile[], { fileBytes, hasField }: TableFacts): Batch[] {
  const byKeys = groupBy(partition, (file) => (keysOf(file).every(hasField) ? keysOf(file).join() : ''));
  return [...byKeys].map(([name, own]) => {
    const deleted = own.filter(({ mayHaveDeletes }) => mayHaveDeletes);
    if (name !== '') return { files: deleted, keys: keysOf(present(own[0], 'a file')) };
    const isSmall = ({ size }: LiveFile): boolean => size < SMALL_SHARE * fileBytes;
    const isLarge = ({ size, path }: LiveFile): boolean => size > LARGE_SHARE * fileBytes && !tagOf(path);
    const files = own.filter((file) => file.mayHaveDeletes || isSmall(file) || isLarge(file));
    // What one compaction left would come out of another just the same.
    const origins = new Set(files.map(({ path }) => tagOf(path)?.run ?? path));
    const wouldMerge = origins.size > 1 && Math.ceil(sizeOf(files).bytes / fileBytes) < files.length;
    return { files: deleted.length > 0 || wouldMerge || files.some(isLarge) ? files : [], keys: [] };
  });
}

/** Each piece of `work` is of one partition. */
function intoBatches(work: readonly Batch[], table: TableFacts): Batch[] {
  const batches: Batch[] = [];
  const shared = new Map<string, { files: LiveFile[]; bytes: number }>();
  for (const { files: all, keys } of work) {
    for (const files of evenPieces(all, table.batchBytes)) {
      const size = sizeOf(files);
      const shape = keys.length > 0 ? sortedShape(size, table) : undefined;
      if (shape && (shape.groups > 1 || cellsOf(size, table) > SHARED_CELLS)) {
        batches.push({ files, keys, shape });
        continue;
      }
      const open = shared.get(keys.join());
      if (open && open.bytes + size.bytes <= table.batchBytes && open.files.length + files.length <= BATCH_FILES) {
        open.files.push(...files);
        open.bytes += size.bytes;
      } else {
        shared.set(keys.join(), { files, bytes: size.bytes });
        batches.push({ files, keys, shape });
      }
    }
  }
  return batches;
}

function evenPieces(files: readonly LiveFile[], mostBytes: number): LiveFile[][] {
  const { bytes } = sizeOf(files);
  const share = bytes / Math.max(1, Math.ceil(bytes / mostBytes));
  const pieces: LiveFile[][] = [];
  let filled = 0;
  for (const file of files) {
    const last = pieces.at(-1);
    if (last && last.length < BATCH_FILES && filled <= share && filled + file.size <= mostBytes) {
      last.push(file);
      filled += file.size;
    } else {
      pieces.push([file]);
      filled = file.size;
    }
  }
  return pieces;
}
