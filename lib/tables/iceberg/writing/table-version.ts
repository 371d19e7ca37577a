import { posix } from 'node:path';
import { z } from 'zod';
import { NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { WritableStore } from '../../../storage/writable-store.js';
import type { Field } from '../../fields/field.js';
import type { PathMap } from '../../path-map.js';
import type { IcebergSource } from '../iceberg-tables.js';
import type { ManifestLoader, ManifestRef } from '../manifests/manifest-loader.js';
import { jsonInteger, jsonList } from '../metadata/json.js';
import type { SnapshotRecord, TableMetadata } from '../metadata/table-metadata.js';
import { TablePaths } from '../metadata/table-paths.js';
import { chooseSnapshot } from '../metadata/time-travel.js';
import { completeList, type ListedManifest } from '../planning/table-state.js';
import type { Requirement } from './metadata-home.js';
import type { TableLayout } from './written-file.js';

/** The way to one table's files, through the caches that queries use. */
export interface TableAccess {
  readonly name: TableName;
  readonly store: WritableStore;
  readonly loader: ManifestLoader;
  readonly pathMap: PathMap;
  metadata(source: IcebergSource, signal: AbortSignal): Promise<TableMetadata>;
  /** Also those that have no live entry. */
  manifests(
    table: { metadata: TableMetadata; paths: TablePaths },
    record: SnapshotRecord,
    signal: AbortSignal,
  ): Promise<ManifestRef[]>;
}

const writersSchema = z.object({
  'last-sequence-number': jsonInteger,
  'last-column-id': jsonInteger,
  'last-partition-id': jsonInteger,
  'default-spec-id': jsonInteger,
  'default-sort-order-id': jsonInteger.default(0),
  'sort-orders': jsonList(
    z.object({ 'order-id': jsonInteger, fields: jsonList(z.object({ 'source-id': jsonInteger })) }),
  ),
  'metadata-log': jsonList(z.object({ 'metadata-file': z.string() })),
});

const KNOWN_TRANSFORM = /^(identity|void|year|month|day|hour|(bucket|truncate)\[[1-9]\d*\])$/;

/** One commit of a table, as a writer needs it. There is none of a table that we could damage. */
export class TableVersion {
  readonly paths: TablePaths;
  readonly facts: z.infer<typeof writersSchema>;
  /** The current snapshot. */
  readonly record: SnapshotRecord | undefined;
  private listed: ListedManifest[] | undefined;

  constructor(
    readonly access: TableAccess,
    readonly source: IcebergSource,
    readonly metadata: TableMetadata,
  ) {
    const version = jsonInteger.parse(metadata.others['format-version']);
    if (version !== 2) this.refuse(`it has Iceberg format version ${version}, and only version 2 can be written`);
    const { data, error } = writersSchema.safeParse(metadata.others);
    this.facts = data ?? this.refuse(`its metadata has no valid ${error.issues[0]?.path.join('.')}`);
    this.paths = new TablePaths(metadata, access.pathMap, source.file?.location);
    this.record = chooseSnapshot(access.name.name, metadata).record;
    if (!metadata.json['table-uuid']) this.refuse('its metadata has no table-uuid');
    if (metadata.json.properties['encryption.key-id']) this.refuse('it is encrypted');
    if (source.file && posix.dirname(source.file.location) !== posix.dirname(this.place('metadata/file').location)) {
      this.refuse(`its metadata is kept apart from its location, ${metadata.json.location}`);
    }
  }

  static async of(access: TableAccess, source: IcebergSource, signal: AbortSignal): Promise<TableVersion> {
    return new TableVersion(access, source, await access.metadata(source, signal));
  }

  get name(): string {
    return this.access.name.name;
  }

  get fields(): readonly Field[] {
    return this.metadata.fields(this.metadata.currentSchemaId);
  }

  get properties(): Readonly<Record<string, string>> {
    return this.metadata.json.properties;
  }

  get layout(): TableLayout {
    const specId = this.facts['default-spec-id'];
    const partitionFields = this.metadata.spec(specId).map(({ id, name, transform, sourceId }) => {
      if (sourceId !== undefined && KNOWN_TRANSFORM.test(transform)) return { id, name, transform, sourceId };
      return this.refuse(`it is partitioned by the transform ${transform}, which is not supported`);
    });
    const { fields, properties } = this;
    const dataFolder = { location: `${this.place('data').location}/`, recorded: this.place('data/').recorded };
    return { tableId: this.metadata.tableId, fields, specId, partitionFields, dataFolder, properties };
  }

  /** A path below the table's folder, as a store opens it and as metadata records it. */
  place(path: string): { location: string; recorded: string } {
    const recorded = `${this.metadata.json.location.replace(/\/+$/, '')}/${path}`;
    return { location: this.paths.resolve(recorded), recorded };
  }

  /** Those of the current snapshot that have live entries. */
  async manifests(signal: AbortSignal): Promise<readonly ListedManifest[]> {
    const { access, metadata, record } = this;
    if (!record) return [];
    const table = { metadata, schemaId: metadata.currentSchemaId, loader: access.loader };
    return (this.listed ??= await completeList(await access.manifests(this, record, signal), table, signal));
  }

  /** That the table is still this one, and that these parts of it are as they are here. */
  unchanged(...parts: readonly ('rows' | 'schema' | 'spec')[]): Requirement[] {
    const { facts, metadata, record } = this;
    const requirements = {
      rows: [
        { type: 'assert-ref-snapshot-id', ref: 'main', 'snapshot-id': record ? BigInt(record['snapshot-id']) : null },
      ],
      schema: [
        { type: 'assert-current-schema-id', 'current-schema-id': metadata.currentSchemaId },
        { type: 'assert-last-assigned-field-id', 'last-assigned-field-id': facts['last-column-id'] },
      ],
      spec: [
        { type: 'assert-default-spec-id', 'default-spec-id': facts['default-spec-id'] },
        { type: 'assert-last-assigned-partition-id', 'last-assigned-partition-id': facts['last-partition-id'] },
      ],
    };
    return [
      { type: 'assert-table-uuid', uuid: metadata.tableId },
      ...parts.flatMap((it): Requirement[] => requirements[it]),
    ];
  }

  refuse(why: string): never {
    throw new NunatakError('UNSUPPORTED', `The table ${this.name} is read-only: ${why}`);
  }
}

/** For a statement that has lost to another, and may well succeed when it is run again. */
export function conflict(table: string, what: string): NunatakError {
  return new NunatakError(
    'CONFLICT',
    `While this statement ran, ${what}. It made no change to ${table}. Run it again.`,
  );
}
