import { randomUUID } from 'node:crypto';
import { encoderOf, Output } from '../../../../formats/avro/encoders.js';
import { parseAvroSchema } from '../../../../formats/avro/schema.js';
import { writeContainer } from '../../../../formats/avro/write-container.js';
import type { ListEntry, Tally } from '../../manifests/manifest-list.js';
import { Manifest, STATUS } from '../../manifests/manifest.js';
import { parseManifest } from '../../parse-manifest.js';
import type { TableVersion } from '../table-version.js';
import { LIST_SCHEMA } from './avro-schemas.js';
import type { ManifestDraft } from './new-entries.js';
import { summarize } from './partition-values.js';

/** One that is new has the sequence numbers of whichever try lists it. */
export type Listed = Omit<ListEntry, 'sequence' | 'leastSequence'> &
  Tally & { readonly specId: number; readonly sequence?: number; readonly leastSequence?: number };

const encodeListEntry = encoderOf(parseAvroSchema(JSON.stringify(LIST_SCHEMA)));

/** Stores the manifests and lists of one snapshot, and remembers them, since most tries leave some that nothing needs. */
export class MetadataFiles {
  /** By recorded path, the location. */
  private readonly written = new Map<string, string>();
  /** By the path of a list, those of its manifests. */
  private readonly lists = new Map<string, readonly string[]>();

  constructor(
    private readonly table: TableVersion,
    private readonly snapshotId: bigint,
  ) {}

  async manifest(draft: ManifestDraft, signal: AbortSignal): Promise<Listed> {
    const { partitioning, holdsDeletes } = draft;
    const bytes = await writeContainer(draft.schema, draft.header, draft.entries, signal);
    const path = await this.put(`${randomUUID()}-m0.avro`, bytes, signal);
    // The list says what a reader finds in the file, whoever encoded its entries.
    const manifest = new Manifest(await parseManifest(path, bytes, signal));
    const [statuses, counts, sequences] = [
      manifest.count('status'),
      manifest.count('record_count'),
      manifest.count('sequence_number'),
    ];
    const [added, deleted] = [
      { files: 0, rows: 0 },
      { files: 0, rows: 0 },
    ];
    let leastSequence: number | undefined;
    for (let row = 0; row < manifest.rows; row++) {
      if (statuses(row) === STATUS.existing) leastSequence = Math.min(leastSequence ?? Infinity, sequences(row) ?? 0);
      else {
        const tally = manifest.isLive(row) ? added : deleted;
        tally.files++;
        tally.rows += counts(row) ?? 0;
      }
    }
    const { files, rows } = manifest.facts;
    return {
      ...{ path, length: bytes.length, addedBy: this.snapshotId, specId: partitioning.specId, holdsDeletes },
      ...{ files, rows, added, deleted, leastSequence, summaries: summarize(partitioning, manifest, path) },
    };
  }

  /** Gives its recorded path. */
  async list(
    manifests: readonly Listed[],
    sequence: number,
    parentId: string | undefined,
    signal: AbortSignal,
  ): Promise<string> {
    const output = new Output();
    const records = manifests.map((it) => {
      encodeListEntry(output, listRecord(it, sequence, BigInt(parentId ?? this.snapshotId)));
      return output.take();
    });
    const header = {
      'snapshot-id': `${this.snapshotId}`,
      'parent-snapshot-id': parentId ?? 'null',
      'sequence-number': `${sequence}`,
      'format-version': '2',
    };
    const bytes = await writeContainer(LIST_SCHEMA, header, records, signal);
    const path = await this.put(`snap-${this.snapshotId}-1-${randomUUID()}.avro`, bytes, signal);
    this.lists.set(
      path,
      manifests.map((it) => it.path),
    );
    return path;
  }

  /** The locations of all that has been written, but for the list that was committed and its manifests. */
  unused(committedList = ''): string[] {
    const used = new Set([committedList, ...(this.lists.get(committedList) ?? [])]);
    return [...this.written].filter(([path]) => !used.has(path)).map(([, location]) => location);
  }

  /** Names must have the forms that Iceberg's Java library gives them, since SeaweedFS's catalog refuses any other. */
  private async put(name: string, bytes: Buffer, signal: AbortSignal): Promise<string> {
    const { location, recorded } = this.table.place(`metadata/${name}`);
    this.written.set(recorded, location);
    await this.table.access.store.put(location, bytes, signal);
    return recorded;
  }
}

/** Version 2 requires the counts and the snapshot that an old list may have left out. */
function listRecord(entry: Listed, sequence: number, parentId: bigint): Record<string, unknown> {
  const [addedFiles, addedRows] = [entry.added?.files ?? 0, entry.added?.rows ?? 0];
  return {
    manifest_path: entry.path,
    manifest_length: entry.length,
    partition_spec_id: entry.specId,
    content: Number(entry.holdsDeletes),
    sequence_number: entry.sequence ?? sequence,
    min_sequence_number: entry.leastSequence ?? sequence,
    added_snapshot_id: entry.addedBy ?? parentId,
    added_files_count: addedFiles,
    existing_files_count: entry.files - addedFiles,
    deleted_files_count: entry.deleted?.files ?? 0,
    added_rows_count: addedRows,
    existing_rows_count: entry.rows - addedRows,
    deleted_rows_count: entry.deleted?.rows ?? 0,
    partitions: entry.summaries?.map((it) => ({ ...it, contains_null: it.contains_null ?? true })),
  };
}
