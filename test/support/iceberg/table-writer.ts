import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'lossless-json';
import { literal } from '../duckdb.js';
import type { ContentFile } from './manifests.js';
import * as edit from './metadata.js';
import { type WriteOptions, writeParquetFiles } from './parquet-files.js';
import { puffinFile } from './puffin.js';
import { type Columns, type Field, numberFields } from './schema.js';
import { addSnapshot, type Commit, liveEntries, type Manifest } from './snapshots.js';

export interface TableOptions {
  columns: Columns;
  /** 2 unless set. */
  version?: 1 | 2 | 3;
  /** Such as `['region', 'day(ts)', 'bucket[4](id)', 'truncate[2](name)']`. */
  partitionBy?: string[];
  properties?: Record<string, string>;
  /** What the metadata records as the table's place: its folder unless set. */
  location?: string;
}

/** A data file, and positions of rows in it. */
export type Positions = [file: ContentFile, positions: number[]];

const POSITION_FIELDS: Field[] = [
  { id: 2147483546, name: 'file_path', required: true, type: 'string' },
  { id: 2147483545, name: 'pos', required: true, type: 'long' },
];

/**
 * Writes an Iceberg table to a folder, with no code of the product's. Every change is a new `metadata/vN.metadata.json`,
 * dated N minutes into 2024, and moves `version-hint.text`. Methods that return files only write them: `commit` adds them.
 */
export class TableWriter {
  readonly metadata: edit.Metadata;
  readonly location: string;
  private readonly history = new Map<bigint, Manifest[]>();
  private versions = 0;

  constructor(
    readonly folder: string,
    { columns, version = 2, partitionBy = [], properties = {}, location = folder }: TableOptions,
  ) {
    for (const name of ['data', 'metadata']) mkdirSync(join(folder, name), { recursive: true });
    this.location = location;
    this.metadata = edit.emptyMetadata(version, location, properties);
    this.alter((metadata) => {
      edit.addSchema(metadata, this.newFields(columns));
      edit.addSpec(metadata, partitionBy);
    });
  }

  get fields() {
    return edit.currentSchema(this.metadata).fields;
  }

  /** The recorded path of the newest metadata file. */
  get metadataLocation() {
    return `${this.location}/metadata/v${this.versions}.metadata.json`;
  }

  /** Where on disk a recorded path is. */
  pathOf(recorded: string) {
    return join(this.folder, recorded.slice(this.location.length));
  }

  /** The recorded paths of a ref's manifests, newest first. */
  manifests(ref = 'main') {
    return this.manifestsOf(ref).map(({ listed }) => listed.manifest_path);
  }

  /** A ref's live data and delete files. */
  files(ref = 'main') {
    return this.manifestsOf(ref).flatMap((manifest) => liveEntries(manifest).map(({ file }) => file));
  }

  /** Makes any change to the metadata, such as to `properties` or `format-version`, and saves it. */
  alter<T>(change: (metadata: edit.Metadata) => T): T {
    const { metadata } = this;
    const previous = { 'metadata-file': this.metadataLocation, 'timestamp-ms': metadata['last-updated-ms'] };
    if (this.versions++ > 0) metadata['metadata-log'].push(previous);
    metadata['last-updated-ms'] += 60_000;
    const result = change(metadata);
    writeFileSync(this.pathOf(this.metadataLocation), stringify(edit.storedForm(metadata))!);
    this.store('metadata/version-hint.text', `${this.versions}`);
    return result;
  }

  /** Fields with ids that the table has never used, for `changeSchema`. */
  newFields(columns: Columns) {
    return numberFields(columns, () => ++this.metadata['last-column-id']);
  }

  /** `change` gets a copy of the fields, to edit or to return others for. */
  changeSchema(change: (fields: Field[]) => unknown) {
    const fields = structuredClone(this.fields);
    const changed = change(fields);
    this.alter((metadata) => edit.addSchema(metadata, Array.isArray(changed) ? changed : fields));
  }

  changeSpec(partitionBy: string[]) {
    this.alter((metadata) => edit.addSpec(metadata, partitionBy));
  }

  /** Setting the branch `main` rolls the table back. */
  setRef(name: string, type: 'branch' | 'tag', snapshotId = this.metadata['current-snapshot-id']!) {
    this.alter((metadata) => edit.setRef(metadata, name, type, snapshotId));
  }

  commit(commit: Commit) {
    return this.alter((metadata) =>
      addSnapshot(metadata, this.history, commit, (name, bytes) => this.store(name, bytes)),
    );
  }

  /** Writes and commits a query's rows. Its columns are cast, by position, to the table's. */
  async append(query: string, options: WriteOptions & Pick<Commit, 'branch' | 'filesPerManifest'> = {}) {
    const files = await this.dataFiles(query, options);
    const snapshot = this.commit({ ...options, add: files });
    return { files, snapshot, snapshotId: snapshot['snapshot-id'] };
  }

  /** One file for each partition that the rows fall in. */
  dataFiles(query: string, options: WriteOptions = {}) {
    const specId = this.metadata['default-spec-id'];
    return this.writeRows(query, this.fields, edit.partitionSources(this.metadata, specId), options, {
      content: 0,
      specId,
    });
  }

  /** One delete file, in the partition of the first data file. */
  async positionDeletes(...deletes: Positions[]) {
    const { specId, partition } = deletes[0]![0];
    const rows = deletes.map(([file, at]) => `SELECT ${literal(file.file_path)}, unnest('[${at}]'::BIGINT[])`);
    const query = `${rows.join(' UNION ALL ')} ORDER BY 1, 2`;
    const entry = { content: 1, specId, partition } as const;
    return (await this.writeRows(query, POSITION_FIELDS, [], { boundLength: 4096 }, entry))[0]!;
  }

  /**
   * One delete file of a query's rows, which hold `keys` and then `extraColumns`. It is in the partition of the data
   * file `partitionOf`, or else under a spec with no fields, where it applies to every partition.
   */
  async equalityDeletes(
    keys: string[],
    query: string,
    options: WriteOptions & { partitionOf?: ContentFile; extraColumns?: string[] } = {},
  ) {
    const names = [...keys, ...(options.extraColumns ?? [])];
    const fields = names.map((name) => this.fields.find((field) => field.name === name)!);
    const { specId, partition } = options.partitionOf ?? { specId: this.unpartitionedSpecId(), partition: [] };
    const ids = fields.slice(0, keys.length).map(({ id }) => id);
    return (await this.writeRows(query, fields, [], options, { content: 2, specId, partition, equality_ids: ids }))[0]!;
  }

  /** One Puffin file, and an entry for each vector in it. */
  deletionVectors(...deletes: Positions[]): ContentFile[] {
    const { blobs, bytes } = puffinFile(deletes.map(([file, positions]) => ({ dataFile: file.file_path, positions })));
    const path = this.store(`data/${randomUUID()}.puffin`, bytes);
    return deletes.map(([{ specId, partition, file_path }, positions], at) => ({
      content: 1,
      specId,
      partition,
      file_path: path,
      file_format: 'PUFFIN',
      file_size_in_bytes: bytes.length,
      record_count: new Set(positions).size,
      referenced_data_file: file_path,
      content_offset: blobs[at]!.offset,
      content_size_in_bytes: blobs[at]!.length,
    }));
  }

  private manifestsOf(ref: string) {
    return this.history.get(this.metadata.refs[ref]!['snapshot-id'])!;
  }

  private unpartitionedSpecId() {
    const specs = this.metadata['partition-specs'];
    if (specs.every(({ fields }) => fields.length > 0)) specs.push({ 'spec-id': specs.length, fields: [] });
    return specs.findIndex(({ fields }) => fields.length === 0);
  }

  private store(name: string, bytes: Buffer | string) {
    writeFileSync(join(this.folder, name), bytes);
    return `${this.location}/${name}`;
  }

  private async writeRows(
    query: string,
    fields: Field[],
    partitionBy: ReturnType<typeof edit.partitionSources>,
    options: WriteOptions,
    entry: Partial<ContentFile> & Pick<ContentFile, 'content' | 'specId'>,
  ): Promise<ContentFile[]> {
    const nextPath = () => join(this.folder, 'data', `${randomUUID()}.parquet`);
    const written = await writeParquetFiles(query, fields, partitionBy, nextPath, options);
    return written.map(({ path, ...file }) => ({
      ...file,
      file_path: `${this.location}/data/${path.split('/').at(-1)}`,
      ...entry,
    }));
  }
}
