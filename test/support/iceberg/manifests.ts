import { avroFile, field, list, optional, record } from './avro.js';
import { baseName } from './schema.js';
import { compareValues, decimalBytes, toBytes, type Value } from './values.js';

type ById<T> = { key: number; value: T }[] | null;

/** A manifest entry's `data_file`, which a test may change before it commits it. */
export interface ContentFile {
  content: 0 | 1 | 2;
  file_path: string;
  file_format: string;
  specId: number;
  /** In the order of the spec's fields. */
  partition: Value[];
  record_count: number;
  file_size_in_bytes: number;
  column_sizes?: ById<number>;
  value_counts?: ById<number>;
  null_value_counts?: ById<number>;
  nan_value_counts?: ById<number>;
  lower_bounds?: ById<Buffer>;
  upper_bounds?: ById<Buffer>;
  split_offsets?: number[] | null;
  equality_ids?: number[];
  first_row_id?: number;
  referenced_data_file?: string;
  content_offset?: number;
  content_size_in_bytes?: number;
}

export const [EXISTING, ADDED, DELETED] = [0, 1, 2];

export interface Entry {
  status: number;
  snapshotId: bigint;
  sequenceNumber: number;
  file: ContentFile;
}

/** A field of the partition tuple, with the type that its transform gives. */
export interface PartitionColumn {
  id: number;
  name: string;
  type: string;
}

function decimalSize(type: string): number {
  return decimalBytes(10n ** BigInt(/\d+/.exec(type)![0]) - 1n).length;
}

function avroType({ id, type }: PartitionColumn): unknown {
  const [first, second] = (type.match(/\d+/g) ?? []).map(Number);
  const fixed = { type: 'fixed', name: `fixed_${id}` };
  if (type === 'binary') return 'bytes';
  if (type === 'date') return { type: 'int', logicalType: 'date' };
  if (type === 'time') return { type: 'long', logicalType: 'time-micros' };
  if (type === 'uuid') return { ...fixed, size: 16, logicalType: 'uuid' };
  if (baseName(type) === 'fixed') return { ...fixed, size: first };
  if (baseName(type) === 'decimal') {
    return { ...fixed, size: decimalSize(type), logicalType: 'decimal', precision: first, scale: second };
  }
  if (!type.startsWith('timestamp')) return type;
  const logicalType = type.endsWith('_ns') ? 'timestamp-nanos' : 'timestamp-micros';
  return { type: 'long', logicalType, 'adjust-to-utc': type.includes('tz') };
}

const avroName = (name: string) =>
  name.replace(/^\d|\W/gu, (character) => `_x${character.codePointAt(0)!.toString(16).toUpperCase()}`);

const byId = (id: number, name: string, keyId: number, type: string) =>
  optional(id, name, {
    type: 'array',
    logicalType: 'map',
    items: record(`k${keyId}_v${keyId + 1}`, [field(keyId, 'key', 'int'), field(keyId + 1, 'value', type)]),
  });

const when = (condition: boolean, ...fields: unknown[]) => (condition ? fields : []);

function entrySchema(version: number, partition: PartitionColumn[]) {
  const tuple = partition.map((column) => optional(column.id, avroName(column.name), avroType(column)));
  const file = record('r2', [
    ...when(version > 1, field(134, 'content', 'int')),
    field(100, 'file_path', 'string'),
    field(101, 'file_format', 'string'),
    field(102, 'partition', record('r102', tuple)),
    field(103, 'record_count', 'long'),
    field(104, 'file_size_in_bytes', 'long'),
    ...when(version === 1, field(105, 'block_size_in_bytes', 'long')),
    byId(108, 'column_sizes', 117, 'long'),
    byId(109, 'value_counts', 119, 'long'),
    byId(110, 'null_value_counts', 121, 'long'),
    byId(137, 'nan_value_counts', 138, 'long'),
    byId(125, 'lower_bounds', 126, 'bytes'),
    byId(128, 'upper_bounds', 129, 'bytes'),
    optional(131, 'key_metadata', 'bytes'),
    optional(132, 'split_offsets', list(133, 'long')),
    ...when(version > 1, optional(135, 'equality_ids', list(136, 'int'))),
    optional(140, 'sort_order_id', 'int'),
    ...when(version > 2, optional(142, 'first_row_id', 'long')),
    ...when(version > 1, optional(143, 'referenced_data_file', 'string')),
    ...when(version > 2, optional(144, 'content_offset', 'long'), optional(145, 'content_size_in_bytes', 'long')),
  ]);
  return record('manifest_entry', [
    field(0, 'status', 'int'),
    (version === 1 ? field : optional)(1, 'snapshot_id', 'long'),
    ...when(version > 1, optional(3, 'sequence_number', 'long'), optional(4, 'file_sequence_number', 'long')),
    field(2, 'data_file', file),
  ]);
}

/** Entries that `sequenceNumber` adds leave it to be inherited from the manifest list. */
export function manifestFile(
  version: number,
  partition: PartitionColumn[],
  entries: Entry[],
  sequenceNumber: number,
  properties: Record<string, string>,
): Buffer {
  const stored = ({ type }: PartitionColumn, value: Value) =>
    value !== null && baseName(type) === 'decimal' ? decimalBytes(value as bigint, decimalSize(type)) : value;
  const records = entries.map((entry) => {
    const isAdded = entry.status === ADDED;
    const tuple = partition.map((column, at) => [avroName(column.name), stored(column, entry.file.partition[at]!)]);
    return {
      status: entry.status,
      snapshot_id: entry.snapshotId,
      sequence_number: isAdded && entry.sequenceNumber === sequenceNumber ? null : entry.sequenceNumber,
      file_sequence_number: isAdded ? null : entry.sequenceNumber,
      data_file: { ...entry.file, block_size_in_bytes: 1 << 26, partition: Object.fromEntries(tuple) },
    };
  });
  return avroFile(entrySchema(version, partition), records, properties);
}

/** What the manifest list says of a manifest's entries. */
export function summarize(partition: PartitionColumn[], entries: Entry[]) {
  const counts = Object.entries({ added: ADDED, existing: EXISTING, deleted: DELETED }).flatMap(([name, status]) => {
    const files = entries.filter((entry) => entry.status === status).map(({ file }) => file);
    return [
      [`${name}_files_count`, files.length],
      [`${name}_rows_count`, files.reduce((rows, file) => rows + file.record_count, 0)],
    ];
  });
  const partitions = partition.map(({ type }, at) => {
    const values = entries.map(({ file }) => file.partition[at]!);
    const ordered = values.filter((value) => value !== null && !Number.isNaN(value)).sort(compareValues);
    return {
      contains_null: values.includes(null!),
      contains_nan: values.includes(NaN),
      lower_bound: ordered.length > 0 ? toBytes(type, ordered[0]!) : null,
      upper_bound: ordered.length > 0 ? toBytes(type, ordered.at(-1)!) : null,
    };
  });
  const oldest = entries.reduce((least, entry) => Math.min(least, entry.sequenceNumber), Infinity);
  return { ...(Object.fromEntries(counts) as Record<string, number>), min_sequence_number: oldest, partitions };
}

export function manifestListFile(version: number, manifests: unknown[], properties: Record<string, string>): Buffer {
  const count = version === 1 ? optional : field;
  const summary = record('r508', [
    field(509, 'contains_null', 'boolean'),
    optional(518, 'contains_nan', 'boolean'),
    optional(510, 'lower_bound', 'bytes'),
    optional(511, 'upper_bound', 'bytes'),
  ]);
  const schema = record('manifest_file', [
    field(500, 'manifest_path', 'string'),
    field(501, 'manifest_length', 'long'),
    field(502, 'partition_spec_id', 'int'),
    ...when(
      version > 1,
      field(517, 'content', 'int'),
      field(515, 'sequence_number', 'long'),
      field(516, 'min_sequence_number', 'long'),
    ),
    field(503, 'added_snapshot_id', 'long'),
    ...['added', 'existing', 'deleted'].map((name, at) => count(504 + at, `${name}_files_count`, 'int')),
    ...['added', 'existing', 'deleted'].map((name, at) => count(512 + at, `${name}_rows_count`, 'long')),
    optional(507, 'partitions', list(508, summary)),
    ...when(version > 2, optional(520, 'first_row_id', 'long')),
  ]);
  return avroFile(schema, manifests, properties);
}
