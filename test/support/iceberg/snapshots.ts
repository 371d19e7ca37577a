import { randomBytes, randomUUID } from 'node:crypto';
import {
  ADDED,
  type ContentFile,
  DELETED,
  type Entry,
  EXISTING,
  manifestFile,
  manifestListFile,
  summarize,
} from './manifests.js';
import { currentSchema, type Metadata, partitionSources, setRef, type Snapshot } from './metadata.js';
import { transformedType } from './values.js';

export interface Commit {
  add?: ContentFile[];
  remove?: ContentFile[];
  /** `main` unless set. A new branch starts from `main`. */
  branch?: string;
  filesPerManifest?: number;
  /** An older data sequence number for the added files, as a compaction gives them. */
  sequenceNumber?: number;
}

export interface Manifest {
  entries: Entry[];
  listed: { manifest_path: string; content: number; first_row_id?: number };
}

/** Stores a file under the table's folder, and returns its recorded path. */
type Store = (name: string, bytes: Buffer) => string;

export const liveEntries = ({ entries }: Manifest) => entries.filter(({ status }) => status !== DELETED);
const rowsIn = (files: ContentFile[]) => files.reduce((rows, file) => rows + file.record_count, 0);

/** Writes a snapshot's manifests and their list, and adds it to `metadata`. */
export function addSnapshot(metadata: Metadata, history: Map<bigint, Manifest[]>, commit: Commit, store: Store) {
  const { add = [], remove = [], branch = 'main', filesPerManifest = Infinity } = commit;
  const version = metadata['format-version'];
  // Odd and above 2^62, so that a double cannot hold it.
  const snapshotId = (randomBytes(8).readBigUInt64BE() >> 1n) | (1n << 62n) | 1n;
  const parentId = (metadata.refs[branch] ?? metadata.refs.main)?.['snapshot-id'];
  const sequenceNumber = version === 1 ? 0 : ++metadata['last-sequence-number'];
  const write = (entries: Entry[]) => writeManifest(metadata, entries, snapshotId, sequenceNumber, store);

  const groups = new Map<string, Entry[][]>();
  for (const file of add) {
    const key = `${file.specId} ${file.content > 0}`;
    const group = groups.get(key) ?? groups.set(key, [[]]).get(key)!;
    if (group.at(-1)!.length === filesPerManifest) group.push([]);
    group.at(-1)!.push({ status: ADDED, snapshotId, sequenceNumber: commit.sequenceNumber ?? sequenceNumber, file });
  }
  const carried = (history.get(parentId!) ?? []).flatMap((manifest) => {
    const live = liveEntries(manifest);
    if (!live.some(({ file }) => remove.includes(file))) return live.length > 0 ? [manifest] : [];
    const carry = (entry: Entry) =>
      remove.includes(entry.file) ? { ...entry, status: DELETED, snapshotId } : { ...entry, status: EXISTING };
    return [write(live.map(carry))];
  });
  const manifests = [...[...groups.values()].flat().map(write), ...carried];
  history.set(snapshotId, manifests);

  const firstRowId = metadata['next-row-id'];
  for (const manifest of manifests) {
    if (version < 3 || manifest.listed.content > 0 || manifest.listed.first_row_id !== undefined) continue;
    manifest.listed.first_row_id = metadata['next-row-id'];
    metadata['next-row-id'] += rowsIn(liveEntries(manifest).map(({ file }) => file));
  }
  const list = manifestListFile(
    version,
    manifests.map(({ listed }) => listed),
    { 'format-version': `${version}`, 'snapshot-id': `${snapshotId}`, 'sequence-number': `${sequenceNumber}` },
  );
  const snapshot: Snapshot = {
    'snapshot-id': snapshotId,
    'parent-snapshot-id': parentId,
    'timestamp-ms': metadata['last-updated-ms'],
    'manifest-list': store(`metadata/snap-${snapshotId}.avro`, list),
    'schema-id': metadata['current-schema-id'],
    summary: summaryOf(add, remove, manifests),
    ...(version > 1 && { 'sequence-number': sequenceNumber }),
    ...(version > 2 && { 'first-row-id': firstRowId, 'added-rows': metadata['next-row-id'] - firstRowId }),
  };
  metadata.snapshots.push(snapshot);
  setRef(metadata, branch, 'branch', snapshotId);
  return snapshot;
}

function writeManifest(
  metadata: Metadata,
  entries: Entry[],
  snapshotId: bigint,
  sequenceNumber: number,
  store: Store,
): Manifest {
  const { specId, content } = entries[0]!.file;
  const version = metadata['format-version'];
  const partition = partitionSources(metadata, specId).map((field) => ({
    id: field['field-id'],
    name: field.name,
    type: transformedType(field.transform, field.source.type),
  }));
  const bytes = manifestFile(version, partition, entries, sequenceNumber, {
    schema: JSON.stringify(currentSchema(metadata), (_, value) => (typeof value === 'bigint' ? Number(value) : value)),
    'schema-id': `${metadata['current-schema-id']}`,
    'partition-spec': JSON.stringify(metadata['partition-specs'][specId]!.fields),
    'partition-spec-id': `${specId}`,
    'format-version': `${version}`,
    ...(version > 1 && { content: content > 0 ? 'deletes' : 'data' }),
  });
  const listed = {
    manifest_path: store(`metadata/${randomUUID()}-m0.avro`, bytes),
    manifest_length: bytes.length,
    partition_spec_id: specId,
    content: Math.min(content, 1),
    sequence_number: sequenceNumber,
    added_snapshot_id: snapshotId,
    ...summarize(partition, entries),
  };
  return { entries, listed };
}

function summaryOf(add: ContentFile[], remove: ContentFile[], manifests: Manifest[]): Record<string, string> {
  const live = manifests.flatMap(liveEntries).map(({ file }) => file);
  const ofKind = (content: number, files = live) => files.filter((file) => file.content === content);
  const added = ofKind(0, add);
  const onlyAdds = remove.length === 0 && added.length === add.length;
  return {
    operation: onlyAdds ? 'append' : added.length === 0 ? 'delete' : 'overwrite',
    'added-data-files': `${added.length}`,
    'added-records': `${rowsIn(added)}`,
    'total-records': `${rowsIn(ofKind(0))}`,
    'total-files-size': `${live.reduce((size, file) => size + file.file_size_in_bytes, 0)}`,
    'total-data-files': `${ofKind(0).length}`,
    'total-delete-files': `${live.length - ofKind(0).length}`,
    'total-position-deletes': `${rowsIn(ofKind(1))}`,
    'total-equality-deletes': `${rowsIn(ofKind(2))}`,
  };
}
