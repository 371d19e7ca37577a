/** A file's name says how OPTIMIZE made it. Iceberg's sort orders cannot express a Z-order, and a name outlives any snapshot. */

interface FileTag {
  /** The ids of the fields that it is sorted on. None for a file that was only compacted. */
  readonly keys: readonly number[];
  /** The same for the files that one query wrote. Within a partition, those do not overlap. */
  readonly run: string;
}

const TAG = /-(?:packed|zorder((?:-\d+)+))-r([0-9a-f]{8})\.parquet$/;

export function printTag({ keys, run }: FileTag): string {
  return `${keys.length > 0 ? `zorder-${keys.join('-')}` : 'packed'}-r${run}`;
}

export function tagOf(path: string): FileTag | undefined {
  const [, keys = '', run] = TAG.exec(path) ?? [];
  return run === undefined ? undefined : { keys: keys.split('-').slice(1).map(Number), run };
}

/** A Z-order treats its columns nearly alike, so another order of the same ones is no reason to sort again. */
export function areSameKeys(one: readonly number[], other: readonly number[]): boolean {
  return one.length === other.length && one.every((id) => other.includes(id));
}
