import { randomUUID } from 'node:crypto';
import { baseName, type Field, leavesOf } from './schema.js';

export interface PartitionField {
  'source-id': number;
  'field-id': number;
  name: string;
  transform: string;
}

export interface Snapshot {
  'snapshot-id': bigint;
  'parent-snapshot-id'?: bigint;
  'sequence-number'?: number;
  'timestamp-ms': number;
  'manifest-list': string;
  'schema-id': number;
  'first-row-id'?: number;
  'added-rows'?: number;
  summary: Record<string, string>;
}

export function emptyMetadata(version: number, location: string, properties: Record<string, string>) {
  return {
    'format-version': version,
    'table-uuid': randomUUID() as string,
    location,
    'last-sequence-number': 0,
    'last-updated-ms': Date.UTC(2024, 0, 1),
    'last-column-id': 0,
    'current-schema-id': -1,
    schemas: [] as { type: 'struct'; 'schema-id': number; fields: Field[] }[],
    'default-spec-id': -1,
    'partition-specs': [] as { 'spec-id': number; fields: PartitionField[] }[],
    'last-partition-id': 999,
    'default-sort-order-id': 0,
    'sort-orders': [{ 'order-id': 0, fields: [] }],
    properties,
    'current-snapshot-id': undefined as bigint | undefined,
    'next-row-id': 0,
    refs: {} as Record<string, { type: 'branch' | 'tag'; 'snapshot-id': bigint }>,
    snapshots: [] as Snapshot[],
    'snapshot-log': [] as { 'snapshot-id': bigint; 'timestamp-ms': number }[],
    'metadata-log': [] as { 'metadata-file': string; 'timestamp-ms': number }[],
  };
}

export type Metadata = ReturnType<typeof emptyMetadata>;

export const currentSchema = (metadata: Metadata) => metadata.schemas[metadata['current-schema-id']]!;
export const currentSpec = (metadata: Metadata) => metadata['partition-specs'][metadata['default-spec-id']]!;

/** With the fields of its format version, and no others. */
export function storedForm(metadata: Metadata): object {
  const version = metadata['format-version'];
  return {
    ...metadata,
    ...(version < 3 && { 'next-row-id': undefined }),
    ...(version === 1 && {
      'last-sequence-number': undefined,
      schema: currentSchema(metadata),
      'partition-spec': currentSpec(metadata).fields,
    }),
  };
}

export function addSchema(metadata: Metadata, fields: Field[]) {
  metadata['current-schema-id'] = metadata.schemas.length;
  metadata.schemas.push({ type: 'struct', 'schema-id': metadata.schemas.length, fields });
}

/** Terms are `region`, `address.city`, `day(ts)`, `bucket[4](id)` or `truncate[2](name)`. */
export function addSpec(metadata: Metadata, terms: string[]) {
  const specs = metadata['partition-specs'];
  const leaves = leavesOf(currentSchema(metadata).fields);
  let fields = terms.map((term): PartitionField => {
    const [, transform = 'identity', column = term] = /^([\w[\]]+)\((.+)\)$/.exec(term) ?? [];
    const source = leaves.find(({ path }) => path.join('.') === column);
    if (!source) throw new Error(`No column ${column} to partition by`);
    const earlier = specs
      .flatMap((spec) => spec.fields)
      .find((field) => field['source-id'] === source.id && field.transform === transform);
    const name = transform === 'identity' ? column : `${column}_${baseName(transform)}${transform.replace(/\D/g, '')}`;
    return earlier ?? { 'source-id': source.id, 'field-id': ++metadata['last-partition-id'], name, transform };
  });
  if (metadata['format-version'] === 1) {
    // Version 1 knows a partition field by its position, so a dropped one stays.
    const before = specs.at(-1)?.fields ?? [];
    const kept = before.map((field) => (fields.includes(field) ? field : { ...field, transform: 'void' }));
    fields = [...kept, ...fields.filter((field) => !before.includes(field))];
  }
  metadata['default-spec-id'] = specs.length;
  specs.push({ 'spec-id': specs.length, fields });
}

export function setRef(metadata: Metadata, name: string, type: 'branch' | 'tag', snapshotId: bigint) {
  metadata.refs[name] = { type, 'snapshot-id': snapshotId };
  if (name !== 'main') return;
  metadata['current-snapshot-id'] = snapshotId;
  metadata['snapshot-log'].push({ 'snapshot-id': snapshotId, 'timestamp-ms': metadata['last-updated-ms'] });
}

/** A spec's fields, each with its source column as the newest schema that has it describes it. */
export function partitionSources(metadata: Metadata, specId: number) {
  const leaves = metadata.schemas.flatMap(({ fields }) => leavesOf(fields));
  return metadata['partition-specs'][specId]!.fields.map((field) => ({
    ...field,
    source: leaves.findLast(({ id }) => id === field['source-id'])!,
  }));
}
