/** Replays a snapshot's manifests, which are a log of files that were added and deleted. */
import { inBatches, mapInBatches } from '../../../basics/batches.js';
import { present, unique } from '../../../basics/collections.js';
import { repeatInSlices } from '../../../basics/time-slices.js';
import { NunatakError } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import { childOf, isRemote } from '../../../storage/locations.js';
import { existingFile } from '../../../storage/whole-files.js';
import { locationOf } from '../../path-map.js';
import type { ScanContext } from '../../table.js';
import { parseSchema, type TableSchema } from '../metadata/json-files.js';
import { type FileEntry, INDEX_MANIFEST, MANIFEST } from '../metadata/manifests.js';
import { type Partition, Partitions } from '../metadata/partitions.js';
import type { Vector } from '../paimon-read.js';
import { type ListedManifest, manifestLocation, type TableState } from './table-state.js';

export interface LiveFile {
  readonly entry: FileEntry;
  /** The place in the log at which it was added. */
  readonly position: number;
  readonly partition: Partition;
  /** The one that it was written with. */
  readonly schema: TableSchema;
  readonly vector?: Vector;
}

export type LoadContext = Pick<ScanContext, 'signal'> & Partial<Pick<ScanContext, 'counts'>>;

/** Its files wait for a compaction to give their rows a bucket. */
const POSTPONED_BUCKET = -2;
const LOADS_AT_ONCE = 16;

/** In the order of the log. They are right for each partition that is in none of the snapshot's other manifests. */
export async function liveFiles(
  table: TableState,
  manifests: readonly ListedManifest[],
  { signal, counts }: LoadContext,
): Promise<LiveFile[]> {
  const { branch, tableId } = table;
  const partitions = new Partitions(table.options);
  const onParse = (): void => void (counts && counts.manifestsParsed++);
  const loads = inBatches(manifests, LOADS_AT_ONCE, async ({ index, location, size, added, deleted }) => {
    const expected = { size, entries: added + deleted };
    const entries = await branch.metadata.entries(MANIFEST, { location, tableId }, expected, signal, onParse);
    return { index, location, entries };
  });
  const live = new Map<string, Pick<LiveFile, 'entry' | 'position' | 'partition'>>();
  for await (const { index, location, entries } of loads) {
    await repeatInSlices(entries.length, signal, (row) => {
      const entry = present(entries[row], 'an entry');
      const partition = partitions.of(entry.partition, location);
      const identity = [
        keyOf(partition, entry.bucket, entry.name),
        entry.level,
        entry.externalPath,
        entry.indexes,
      ].join();
      if (entry.isDeletion) live.delete(identity);
      else if (live.has(identity))
        throw new NunatakError('BAD_DATA', `The Paimon manifest ${location} adds ${entry.name} a second time`);
      else live.set(identity, { entry, partition, position: index * LIMITS.manifestEntries + row });
    });
  }
  const found = [...live.values()];
  const ids = unique(found.map(({ entry }) => entry.schemaId));
  const schemas = new Map(
    await mapInBatches(ids, LOADS_AT_ONCE, async (id) => [id, await schemaOf(table, id, signal)] as const),
  );
  const vectors = await vectorsOf(table, partitions, signal);
  const files: LiveFile[] = [];
  await repeatInSlices(found.length, signal, (at) => {
    const { entry, position, partition } = present(found[at], 'a file');
    const vector = vectors.size > 0 ? vectors.get(keyOf(partition, entry.bucket, entry.name)) : undefined;
    files.push({ entry, position, partition, schema: present(schemas.get(entry.schemaId), 'a schema'), vector });
  });
  return files;
}

/** Whether a batch read sees its rows. */
export function isVisible({ rules }: TableState, { entry }: LiveFile): boolean {
  return entry.bucket !== POSTPONED_BUCKET && !(rules.hidesLevelZero && entry.level === 0);
}

export function fileLocation(
  table: TableState,
  partition: Partition,
  { bucket, name, externalPath }: Pick<FileEntry, 'bucket' | 'name' | 'externalPath'>,
): string {
  const { root } = table.branch.source;
  if (externalPath) return locationOf(externalPath, table.pathMap, `A manifest in ${root}`, isRemote(root));
  const within = table.schema.options.get('data-file.path-directory');
  const folder = `${partition.path}bucket-${bucket === POSTPONED_BUCKET ? 'postpone' : bucket}`;
  return childOf(within ? childOf(root, within) : root, `${folder}/${name}`);
}

function keyOf(partition: Partition, bucket: number, name: string): string {
  return `${partition.key} ${bucket} ${name}`;
}

/** The schemas that lead up to a given one never change. */
function schemaOf({ branch, schema }: TableState, id: number, signal: AbortSignal): Promise<TableSchema> {
  if (id === schema.id) return Promise.resolve(schema);
  const [{ metadata }, location] = [branch, branch.schemaLocation(id)];
  return metadata.remember(`schema ${schema.digest} ${location}`, signal, async () => {
    const file = await existingFile(metadata.store, 'Paimon schema', location, signal);
    return { value: await metadata.json(file, parseSchema, signal), memoryBytes: file.size };
  });
}

async function vectorsOf(table: TableState, partitions: Partitions, signal: AbortSignal): Promise<Map<string, Vector>> {
  const { branch, record, rules, tableId } = table;
  const vectors = new Map<string, Vector>();
  if (!rules.hasVectors || !record?.indexManifest) return vectors;
  const manifest = manifestLocation(table, record.indexManifest);
  const entries = await branch.metadata.entries(INDEX_MANIFEST, { location: manifest, tableId }, {}, signal);
  const isBesideData = table.options.flag('index-file-in-data-file-dir');
  await repeatInSlices(entries.length, signal, (at) => {
    const entry = present(entries[at], 'an entry');
    if (entry.vectors.length === 0) return;
    const partition = partitions.of(entry.partition, manifest);
    const location =
      isBesideData || entry.externalPath
        ? fileLocation(table, partition, entry)
        : childOf(branch.source.root, `index/${entry.name}`);
    for (const { dataFile, ...range } of entry.vectors) {
      const key = keyOf(partition, entry.bucket, dataFile);
      if (entry.isDeletion) {
        if (vectors.get(key)?.location === location) vectors.delete(key);
      } else if (vectors.has(key))
        throw new NunatakError('BAD_DATA', `The Paimon index manifest ${manifest} has two vectors for ${dataFile}`);
      else vectors.set(key, { location, size: entry.size, ...range });
    }
  });
  return vectors;
}
