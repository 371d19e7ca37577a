import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { z } from 'zod';
import { sum } from '../../../basics/collections.js';
import { messageOf, NunatakError } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import type { Field, MappedField } from '../../fields/field.js';
import { jsonId, jsonInteger, jsonList, jsonProperties, parseExactly } from './json.js';
import { parseFields, parseNameMapping, pathsById } from './schema.js';

const FORMAT_VERSIONS = [1, 2, 3];
/** Version 1 may leave out the ids of partition fields, which then count up from here. */
const FIRST_PARTITION_ID = 1000;

/** Estimates, in bytes. */
const MEMORY = { table: 8192, snapshot: 2048, column: 512, logEntry: 256 };

const schemaSchema = z.object({
  'schema-id': jsonInteger.default(0),
  fields: z.array(z.unknown()),
  'identifier-field-ids': jsonList(jsonInteger).catch([]),
});
const specFieldsSchema = z.array(
  z.object({
    name: z.string(),
    transform: z.string(),
    'field-id': jsonInteger.nullish(),
    'source-id': jsonInteger.nullish(),
    'source-ids': jsonList(jsonInteger),
  }),
);
const snapshotSchema = z.object({
  'snapshot-id': jsonId,
  'parent-snapshot-id': jsonId.nullish(),
  'sequence-number': jsonInteger.nullish(),
  'timestamp-ms': jsonInteger,
  'schema-id': jsonInteger.nullish(),
  'manifest-list': z.string().nullish(),
  manifests: z.array(z.string()).nullish(),
  'key-id': z.string().nullish(),
  summary: jsonProperties,
});
/** A long that is too large to be exact stands for no limit. */
const retention = jsonInteger.nullish().catch(Infinity);
const refSchema = z.object({
  'snapshot-id': jsonId,
  type: z.string(),
  'min-snapshots-to-keep': retention,
  'max-snapshot-age-ms': retention,
});
const metadataSchema = z.object({
  'table-uuid': z.string().nullish(),
  location: z.string(),
  'last-updated-ms': jsonInteger.nullish(),
  schema: schemaSchema.nullish(),
  schemas: jsonList(schemaSchema),
  'current-schema-id': jsonInteger.nullish(),
  'partition-spec': specFieldsSchema.nullish(),
  'partition-specs': jsonList(z.object({ 'spec-id': jsonInteger, fields: specFieldsSchema })),
  properties: jsonProperties,
  'current-snapshot-id': jsonId.nullish(),
  snapshots: jsonList(snapshotSchema),
  'snapshot-log': jsonList(z.object({ 'snapshot-id': jsonId, 'timestamp-ms': jsonInteger })),
  refs: z.record(z.string(), refSchema).nullish(),
});

export type SnapshotRecord = z.infer<typeof snapshotSchema>;

export interface PartitionField {
  readonly id: number;
  readonly name: string;
  readonly transform: string;
  /** A transform of several columns has none. */
  readonly sourceId?: number;
}

/** One metadata file. Schemas are read when they are needed, since a table may have thousands. */
export class TableMetadata {
  readonly json: z.infer<typeof metadataSchema>;
  /** The fields that no query needs, unchecked. */
  readonly others: Readonly<Record<string, unknown>>;
  readonly specs: ReadonlyMap<number, readonly PartitionField[]>;
  /** Differs between any two commits, without the cost of hashing a long history. */
  readonly fingerprint: string;
  readonly memoryBytes: number;
  private readonly schemas = new Map<number, { fields: Field[]; paths: Map<number, readonly Field[]> }>();

  /** `name` says in messages where it came from. */
  constructor(
    readonly name: string,
    json: unknown,
  ) {
    const version = this.checked(() => z.object({ 'format-version': jsonInteger }).parse(json))['format-version'];
    if (!FORMAT_VERSIONS.includes(version)) {
      throw new NunatakError(
        'UNSUPPORTED',
        `${name} has Iceberg format version ${version}. Only 1, 2 and 3 are supported`,
      );
    }
    this.json = this.checked(() => metadataSchema.parse(json));
    this.others = Object.fromEntries(Object.entries(json as object).filter(([key]) => !(key in metadataSchema.shape)));
    const { schema, schemas, 'partition-spec': spec, 'partition-specs': specs } = this.json;
    if (schemas.length === 0 && schema) schemas.push(schema);
    if (specs.length === 0) specs.push({ 'spec-id': 0, fields: spec ?? [] });
    this.specs = new Map(specs.map((it) => [it['spec-id'], it.fields.map(toPartitionField)]));
    const { snapshots, 'snapshot-log': log, ...rest } = this.json;
    const schemaNow = schemas.find((it) => it['schema-id'] === this.currentSchemaId);
    const marks = [name, { ...rest, schemas: schemaNow }, snapshots.length, snapshots.at(-1), log.at(-1)];
    this.fingerprint = createHash('sha256').update(JSON.stringify(marks)).digest('hex');
    const earlier = this.others['metadata-log'];
    this.memoryBytes =
      MEMORY.table +
      MEMORY.logEntry * (Array.isArray(earlier) ? earlier.length : 0) +
      MEMORY.snapshot * snapshots.length +
      MEMORY.column * sum(schemas, (it) => it.fields.length);
  }

  /**
   * Tells its files from those of a dropped table that used the same paths. Format version 1 need not have a UUID, and then
   * each commit has to count as another table.
   */
  get tableId(): string {
    return this.json['table-uuid'] ?? this.fingerprint;
  }

  static async parse(location: string, stored: Buffer): Promise<TableMetadata> {
    const json = await parseExactly(await metadataText(location, stored)).catch(notValid(location));
    return new TableMetadata(location, json);
  }

  get currentSchemaId(): number {
    return this.json['current-schema-id'] ?? this.json.schema?.['schema-id'] ?? 0;
  }

  fields(schemaId: number): readonly Field[] {
    return this.schema(schemaId).fields;
  }

  /** The way to a field in that schema or, if it has been dropped, in the last one that had it. */
  pathTo(fieldId: number, schemaId: number): readonly Field[] | undefined {
    const own = this.schema(schemaId).paths.get(fieldId);
    if (own) return own;
    const last = this.json.schemas.findLast((it) => this.schema(it['schema-id']).paths.has(fieldId));
    return last && this.schema(last['schema-id']).paths.get(fieldId);
  }

  spec(specId: number): readonly PartitionField[] {
    return this.specs.get(specId) ?? this.fail(`it has no partition spec ${specId}, which a manifest uses`);
  }

  nameMapping(): MappedField[] | undefined {
    const text = this.json.properties['schema.name-mapping.default'];
    return text ? this.checked(() => parseNameMapping(JSON.parse(text)), 'its name mapping: ') : undefined;
  }

  fail(why: string): never {
    return notValid(this.name)(why);
  }

  private schema(id: number): { fields: Field[]; paths: Map<number, readonly Field[]> } {
    let schema = this.schemas.get(id);
    if (!schema) {
      const json = this.json.schemas.find((it) => it['schema-id'] === id) ?? this.fail(`it has no schema ${id}`);
      const fields = this.checked(() => parseFields(json.fields), `schema ${id}: `);
      schema = { fields, paths: pathsById(fields) };
      this.schemas.set(id, schema);
    }
    return schema;
  }

  private checked<T>(read: () => T, where = ''): T {
    try {
      return read();
    } catch (error) {
      const [issue] = error instanceof z.ZodError ? error.issues : [];
      return this.fail(where + (issue ? `${issue.path.join('.')}: ${issue.message}` : messageOf(error)));
    }
  }
}

/** Of a table's or a view's metadata file, which may be gzipped. */
export async function metadataText(location: string, stored: Buffer): Promise<string> {
  const isZipped = stored[0] === 0x1f && stored[1] === 0x8b;
  const bytes = isZipped
    ? await promisify(gunzip)(stored, { maxOutputLength: LIMITS.metadataBytes }).catch(notValid(location))
    : stored;
  return new TextDecoder().decode(bytes);
}

function notValid(name: string): (why: unknown) => never {
  return (why) => {
    throw new NunatakError('BAD_DATA', `${name} is not valid Iceberg metadata: ${messageOf(why)}`);
  };
}

function toPartitionField(json: z.infer<typeof specFieldsSchema>[number], place: number): PartitionField {
  const [first, second] = json['source-ids'];
  return {
    id: json['field-id'] ?? FIRST_PARTITION_ID + place,
    name: json.name,
    transform: json.transform.toLowerCase().replace(/\s/g, ''),
    sourceId: second === undefined ? (json['source-id'] ?? first) : undefined,
  };
}
