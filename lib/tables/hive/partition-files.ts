/** Finds the files of a Hive table's partitions. */
import { posix } from 'node:path';
import pLimit from 'p-limit';
import { allOrNone } from '../../basics/all-or-none.js';
import { NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { childOf, isRemote } from '../../storage/locations.js';
import type { ObjectStore, StoredObject } from '../../storage/object-store.js';
import { HIVE_NULL } from '../files/hive-partitions.js';
import { locationOf, type PathMap } from '../path-map.js';
import type { Definition, Matching } from './definition.js';
import type { HiveSource, PartitionRecord } from './hive-source.js';
import type { Partition } from './partition-values.js';

/** A fault is kept for the scans that need the partition, and fails no other. */
export type Contents = { readonly matching: Matching; readonly objects: readonly StoredObject[] } | NunatakError;

const FOLDERS_AT_ONCE = 32;
/** Files beside these hold rows that were deleted or never committed. */
const MARKERS = {
  'a Hive transactional (ACID) table': /^(base_-?\d+|(delete_)?delta_\d+_\d+(_\d+)?)(_v\d+)?$|^_orc_acid_version$/,
  'a Delta Lake table': /^_delta_log$/,
  'a Hudi table': /^\.hoodie/,
  'a Spark stream (_spark_metadata)': /^_spark_metadata$/,
};
const LOGS = ['_delta_log', '.hoodie', '_spark_metadata'];
const NOT_DATA = /^[._]|\._COPYING_$|_\$folder\$$/;

/** Where to open a location that a metastore gives. */
export function placeOf(recorded: string | undefined, pathMap: PathMap, what: string): string {
  if (!recorded) throw new NunatakError('BAD_DATA', `The metastore gives ${what} no location`);
  return locationOf(recorded, pathMap, what, false, (path) => {
    if (isRemote(path) || path.startsWith('/')) return path;
    const why = `the location ${recorded}, which is no whole path. Use --path-map.`;
    throw new NunatakError('BAD_DATA', `The metastore gives ${what} ${why}`);
  });
}

function refuseMarker(name: string, finding: string): void {
  const [format] = Object.entries(MARKERS).find(([, pattern]) => pattern.test(name)) ?? [];
  if (format) throw new NunatakError('UNSUPPORTED', `${finding}, which is part of ${format}. That is not supported.`);
}

/** A partitioned table's log lies beside its partitions' folders, where no listing of those meets it. */
export async function refuseLogs(store: ObjectStore, place: string, title: string, signal: AbortSignal): Promise<void> {
  await allOrNone(LOGS, signal, async (name, stop) => {
    const location = childOf(place, name);
    // The partitions may all be elsewhere, and the table's own folder out of reach.
    const found = await store.stat(location, stop).catch((error: unknown) => void lasting(error, stop));
    if (found) refuseMarker(name, `${title} has ${location}`);
  });
}

/** Gives back a fault that another attempt would have too, and throws any other. */
export function lasting(error: unknown, signal: AbortSignal): NunatakError {
  if (error instanceof NunatakError && error.code !== 'UNAVAILABLE' && !signal.aborted) return error;
  throw error;
}

/** For a file or a folder below a partition's. Fails for one that means that the other files are not simply its rows. */
function isPassedOver(path: string, { readsSubfolders, keys }: Definition, finding: string): boolean {
  const name = posix.basename(path);
  refuseMarker(name, finding);
  if (NOT_DATA.test(name)) return true;
  if (readsSubfolders || !path.includes('/')) return false;
  // Spark would take such a folder for a partition, and make a column of it.
  if (keys.length > 0 || !posix.dirname(path).includes('=')) return true;
  throw new NunatakError('UNSUPPORTED', `${finding}, in a partition that it does not declare. That is not supported.`);
}

/** For one snapshot. The first listing of a partition stands, so that all of a query's scans see the same files. */
export class PartitionFiles {
  private readonly known = new Map<Partition, Contents>();
  private readonly limit = pLimit(FOLDERS_AT_ONCE);

  constructor(
    private readonly source: HiveSource,
    private readonly definition: Definition,
    private readonly store: ObjectStore,
    private readonly pathMap: PathMap,
  ) {}

  /** In the order given. */
  async of(partitions: readonly Partition[], signal: AbortSignal): Promise<Contents[]> {
    const unknown = partitions.filter((partition) => !this.known.has(partition));
    const batches: Partition[][] = [];
    for (let first = 0; first < unknown.length; first += LIMITS.partitionsAtOnce)
      batches.push(unknown.slice(first, first + LIMITS.partitionsAtOnce));
    await allOrNone(batches, signal, (batch, stop) => this.find(batch, stop));
    return partitions.flatMap((partition) => this.known.get(partition) ?? []);
  }

  private async find(partitions: readonly Partition[], signal: AbortSignal): Promise<void> {
    const { source, definition } = this;
    const { storage, parameters } = source.table;
    const names = partitions.map(({ name }) => name);
    const records: PartitionRecord[] =
      definition.keys.length > 0
        ? await source.partitions(names, signal)
        : [{ values: [], parameters, storage: { ...storage, location: definition.location } }];
    const byValues = new Map(records.map((each) => [JSON.stringify(each.values.map((it) => it || HIVE_NULL)), each]));
    await allOrNone(partitions, signal, async (partition, stop) => {
      const record = byValues.get(JSON.stringify(partition.texts));
      const contents = await this.limit(() => this.list(partition, record, stop)).catch((error: unknown) =>
        lasting(error, stop),
      );
      if (!this.known.has(partition)) this.known.set(partition, contents);
    });
  }

  private async list(
    partition: Partition,
    record: PartitionRecord | undefined,
    signal: AbortSignal,
  ): Promise<Contents> {
    signal.throwIfAborted();
    const { store, definition } = this;
    const what = partition.name ? `the partition ${partition.name} of ${definition.title}` : definition.title;
    const subject = what.replace(/^the p/, 'The p');
    const bad = definition.keys.find((_, at) => partition.unknown.includes(at));
    if (bad) throw new NunatakError('BAD_DATA', `${subject} has a value of ${bad.name} that is no ${bad.type.name}`);
    if (!record) throw new NunatakError('CONFLICT', `${subject} was dropped while the query ran. Run it again.`);
    const matching = definition.matchingOf(record.storage, subject);
    const location = placeOf(record.storage.location, this.pathMap, what);
    const skip = (path: string): boolean => isPassedOver(path, definition, `${subject} has ${childOf(location, path)}`);
    // A bucket is asked what the location is only when nothing lies below it, which spares most partitions two requests.
    let objects = isRemote(location) ? await store.list(location, skip, signal) : [];
    if (objects.length === 0) {
      const found = await store.stat(location, signal);
      if (!found) await this.checkMissing(location, record, what, signal);
      else if (!('folder' in found)) objects = [found];
      else if (!isRemote(location)) objects = await store.list(found.folder, skip, signal);
    }
    if (objects.length > LIMITS.listedFiles)
      throw new NunatakError('LIMIT_EXCEEDED', `${subject} has more than ${LIMITS.listedFiles} files`);
    return { matching, objects: objects.filter(({ size }) => size > 0) };
  }

  /** To Hive a missing folder is an empty one. But it may be missing only here, or have lost rows that the metastore counted. */
  private async checkMissing(
    location: string,
    record: PartitionRecord,
    what: string,
    signal: AbortSignal,
  ): Promise<void> {
    const { source, definition, pathMap } = this;
    if (/[*?[{]/.test(location))
      throw new NunatakError('UNSUPPORTED', `The location of ${what} is a glob, ${location}, which is not supported`);
    if (source.ignoresMissingFolders) return;
    if (!(Number(record.parameters.totalSize) > 0)) {
      if (isRemote(location)) return;
      const root = childOf(placeOf(definition.location, pathMap, definition.title), '/');
      if (location.startsWith(root) && (await this.store.stat(root, signal))) return;
    }
    const advice = 'If it is elsewhere, use --path-map. To take it for empty, give the catalog ignore-missing-folders.';
    throw new NunatakError('BAD_DATA', `The folder of ${what}, ${location}, does not exist. ${advice}`);
  }
}
