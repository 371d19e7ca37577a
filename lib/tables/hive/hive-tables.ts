import { createHash, randomUUID } from 'node:crypto';
import { present, sum } from '../../basics/collections.js';
import { NunatakError, unreadable } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { NO_FILES } from '../../sql/engine-pool.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import { isRemote } from '../../storage/locations.js';
import type { ObjectStore } from '../../storage/object-store.js';
import { withStatistics } from '../files/file-splits.js';
import type { FileTables } from '../files/file-table.js';
import { describeFilesRead, type PlainFile } from '../files/files-read.js';
import type { PathMap } from '../path-map.js';
import type { Lineage, Snapshot, SnapshotRequest, Table } from '../table.js';
import type { Definition } from './definition.js';
import { FILES_AT_ONCE, HiveScanner } from './hive-scanner.js';
import type { HiveSource } from './hive-source.js';
import { type Contents, lasting, PartitionFiles, placeOf, refuseLogs } from './partition-files.js';
import { type Partition, partitionsNamed } from './partition-values.js';

export interface HiveTools {
  readonly files: FileTables;
  readonly store: ObjectStore;
  readonly pathMap: PathMap;
}

type Extent = Pick<Snapshot, 'version' | 'rows' | 'fileCount'> & Partial<Snapshot>;

const WHOLE: Partition = { index: 0, name: '', texts: [], values: [], unknown: [] };
/** Guesses, for a table whose footers have not been read. They serve only to order joins and to size stages. */
const GUESSED = { bytesOfValue: 4, rowsOfPartition: 100_000 };
const SAMPLED_PARTITIONS = 16;

/** A table of Parquet or ORC files whose columns and partitions a metastore declares. */
export function hiveTable(name: TableName, source: HiveSource, definition: Definition, tools: HiveTools): Table {
  return { name, snapshot: (request) => snapshotOf(name, source, definition, tools, request) };
}

/**
 * Files change without the metastore's knowing, so only a listing tells one version from another. A table with too many
 * partitions to list for each query has no lineage, and then nothing that was derived from its rows is used again.
 */
async function snapshotOf(
  name: TableName,
  source: HiveSource,
  definition: Definition,
  { files, store, pathMap }: HiveTools,
  request: SnapshotRequest,
): Promise<Snapshot> {
  const { signal } = request;
  const partitions = definition.keys.length > 0 ? await partitionsOf(source, definition, files, signal) : [WHOLE];
  const place = definition.location ? placeOf(definition.location, pathMap, definition.title) : '';
  if (place !== '' && definition.keys.length > 0) await refuseLogs(store, place, definition.title, signal);
  const root = place === '' || isRemote(place) ? undefined : await store.stat(place, signal);
  const folder = root && 'folder' in root ? root.folder : undefined;
  const found = new PartitionFiles(source, definition, store, pathMap);
  const scanner = new HiveScanner(definition, partitions, found, (objects, stop) =>
    files.examineColumnar(name, objects, folder, stop).catch(unreadable(`table ${name.name}`)),
  );

  const listed = async (): Promise<Extent> => {
    const contents = await found.of(partitions, signal);
    const version = versionOf(name, definition, partitions, contents);
    const objects = contents.flatMap((each) => (each instanceof NunatakError ? [] : each.objects));
    const rows = Math.ceil(sum(objects, ({ size }) => size) / (GUESSED.bytesOfValue * definition.columns.length));
    const isWorthReading = objects.length <= FILES_AT_ONCE && (request.wantsStatistics || definition.keys.length === 0);
    const lineage = lineageOf(definition, partitions, contents, { place, contents: version });
    return {
      version,
      lineage,
      rows,
      fileCount: objects.length,
      ...(isWorthReading && (await counted(scanner, signal))),
    };
  };
  const isListed = definition.keys.length === 0 || partitions.length <= source.listedPartitions;
  const extent = isListed ? await listed() : await estimated(source, partitions, signal);
  return {
    name,
    access: folder === undefined ? NO_FILES : { directories: [folder], files: [] },
    scan: (scan, context) => scanner.scan(scan, context),
    describeRead: describeFilesRead,
    ...extent,
    columns:
      extent.columns ??
      scanner.columns.map((column, position) => {
        const slot = position - definition.columns.length;
        if (slot < 0) return column;
        const distinct = Math.max(1, new Set(partitions.map(({ values }) => values[slot])).size);
        return { ...column, distinct, isPartitionSource: true };
      }),
  };
}

async function partitionsOf(
  source: HiveSource,
  definition: Definition,
  files: FileTables,
  signal: AbortSignal,
): Promise<Partition[]> {
  const names = [...new Set(await source.partitionNames(signal))].sort();
  if (names.length > LIMITS.catalogNames)
    throw new NunatakError('LIMIT_EXCEEDED', `${definition.title} has more than ${LIMITS.catalogNames} partitions`);
  return files.engines.use(NO_FILES, signal, (engine) => partitionsNamed(engine, definition, names));
}

/** What the footers tell. A file that cannot be read is left to fail the scans that need it. */
async function counted(scanner: HiveScanner, signal: AbortSignal): Promise<Partial<Snapshot>> {
  try {
    const rowGroups = await scanner.rowGroupsIn(await scanner.filesIn(scanner.partitions, signal), [], signal);
    const columns = scanner.columns.map((column, position) => withStatistics(column, position, rowGroups));
    return { rows: sum(rowGroups, ({ rows }) => rows), isCounted: true, columns };
  } catch (error) {
    lasting(error, signal);
    return {};
  }
}

/** From the metastore's own figures for a few partitions. */
async function estimated(source: HiveSource, partitions: readonly Partition[], signal: AbortSignal): Promise<Extent> {
  const step = Math.ceil(partitions.length / SAMPLED_PARTITIONS);
  const names = partitions.filter(({ index }) => index % step === 0).map(({ name }) => name);
  const sample = await source.partitions(names, signal);
  const total = (figure: string): number | undefined => {
    const known = sample.map(({ parameters }) => Number(parameters[figure])).filter((it) => it > 0 && it < 2 ** 50);
    return known.length > 0 ? (sum(known, (it) => it) / known.length) * partitions.length : undefined;
  };
  const bySize = (total('totalSize') ?? 0) / (GUESSED.bytesOfValue * Math.max(1, source.table.columns.length));
  const rows = total('numRows') ?? (bySize || GUESSED.rowsOfPartition * partitions.length);
  return {
    version: randomUUID(),
    rows: Math.min(Math.ceil(rows), Number.MAX_SAFE_INTEGER),
    fileCount: Math.ceil(total('numFiles') ?? partitions.length),
    isFileCountEstimated: true,
    whyNoLineage: `a Hive table with more than ${source.listedPartitions} partitions (the catalog's listed-partitions)`,
  };
}

function versionOf(
  name: TableName,
  { columns, keys }: Definition,
  partitions: readonly Partition[],
  contents: readonly Contents[],
): string {
  const hash = createHash('sha256').update(JSON.stringify([name, columns, keys]));
  for (const [at, each] of contents.entries())
    hash.update(JSON.stringify([partitions[at]?.name, each instanceof NunatakError ? each.message : each]));
  return hash.digest('base64');
}

function lineageOf(
  { columns, keys }: Definition,
  partitions: readonly Partition[],
  contents: readonly Contents[],
  identity: Pick<Lineage, 'place' | 'contents'>,
): Lineage {
  const all = [...columns, ...keys];
  return {
    ...identity,
    // A table that is declared again over the same files has the same rows.
    tableId: 'hive',
    // A column's positionInFile counts, since one that has moved has other values where files are matched by position.
    columnId: (position) => JSON.stringify([Math.max(-1, position - columns.length), all[position]]),
    fileId(file) {
      const { location, version, position } = file as PlainFile;
      const index = Math.floor(position / LIMITS.listedFiles);
      const own = present(contents[index], 'a partition');
      return JSON.stringify([location, version, partitions[index]?.name, 'matching' in own && own.matching]);
    },
  };
}
