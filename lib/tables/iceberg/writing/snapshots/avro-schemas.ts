/** The Avro schemas of version 2 manifests and manifest lists, with the ids that the specification gives. */
import { familyOf } from '../../../fields/values.js';
import type { BoundField } from '../../planning/partitioning.js';

export interface AvroFieldJson {
  readonly name: string;
  readonly type: unknown;
  readonly 'field-id'?: number;
  readonly default?: unknown;
}

const required = (id: number, name: string, type: unknown): AvroFieldJson => ({ name, type, 'field-id': id });
const optional = (id: number, name: string, type: unknown): AvroFieldJson => ({
  ...required(id, name, ['null', type]),
  default: null,
});
const record = (name: string, fields: readonly AvroFieldJson[]): unknown => ({ type: 'record', name, fields });
const list = (id: number, items: unknown): unknown => ({ type: 'array', items, 'element-id': id });

function byFieldId(id: number, name: string, keyId: number, type: string): AvroFieldJson {
  const pair = record(`k${keyId}_v${keyId + 1}`, [required(keyId, 'key', 'int'), required(keyId + 1, 'value', type)]);
  return optional(id, name, { type: 'array', logicalType: 'map', items: pair });
}

/** What an entry says of its file's history. */
export const ENTRY_HEAD = [
  required(0, 'status', 'int'),
  optional(1, 'snapshot_id', 'long'),
  optional(3, 'sequence_number', 'long'),
  optional(4, 'file_sequence_number', 'long'),
];

export const CONTENT_FIELD = required(134, 'content', 'int');

export function entrySchema(fields: readonly AvroFieldJson[]): unknown {
  return record('manifest_entry', fields);
}

export function dataFileField(partition: readonly BoundField[]): AvroFieldJson {
  const names = partitionNames(partition);
  const tuple = partition.map(({ id, type }, at) => optional(id, names[at] ?? '', avroType(id, type)));
  const fields = [
    CONTENT_FIELD,
    required(100, 'file_path', 'string'),
    required(101, 'file_format', 'string'),
    required(102, 'partition', record('r102', tuple)),
    required(103, 'record_count', 'long'),
    required(104, 'file_size_in_bytes', 'long'),
    byFieldId(108, 'column_sizes', 117, 'long'),
    byFieldId(109, 'value_counts', 119, 'long'),
    byFieldId(110, 'null_value_counts', 121, 'long'),
    byFieldId(137, 'nan_value_counts', 138, 'long'),
    byFieldId(125, 'lower_bounds', 126, 'bytes'),
    byFieldId(128, 'upper_bounds', 129, 'bytes'),
    optional(131, 'key_metadata', 'bytes'),
    optional(132, 'split_offsets', list(133, 'long')),
    optional(135, 'equality_ids', list(136, 'int')),
    optional(140, 'sort_order_id', 'int'),
    optional(143, 'referenced_data_file', 'string'),
  ];
  return required(2, 'data_file', record('r2', fields));
}

/** Avro allows only ASCII letters, digits and `_` in a name. Readers go by the ids. */
export function partitionNames(partition: readonly BoundField[]): string[] {
  const names: string[] = [];
  for (const field of partition) {
    let name = field.name
      .replace(/\W/g, (it) => `_x${it.charCodeAt(0).toString(16).toUpperCase()}`)
      .replace(/^(?=\d|$)/, '_');
    while (names.includes(name) || name in Object.prototype) name += '_';
    names.push(name);
  }
  return names;
}

/** The bytes that a value of this type takes, if Avro stores it as `fixed`. */
export function fixedSize(type: string): number | undefined {
  const number = Number(/\d+/.exec(type)?.[0]);
  if (type.startsWith('decimal')) return Math.ceil(((10n ** BigInt(number) - 1n).toString(2).length + 1) / 8);
  return type === 'uuid' ? 16 : type.startsWith('fixed') ? number : undefined;
}

function avroType(id: number, type: string): unknown {
  const fixed = { type: 'fixed', name: `fixed_${id}`, size: fixedSize(type) };
  switch (familyOf(type)) {
    case 'date':
      return { type: 'int', logicalType: 'date' };
    case 'time':
      return { type: 'long', logicalType: 'time-micros' };
    case 'timestamp':
    case 'timestamptz':
      return { type: 'long', logicalType: 'timestamp-micros', 'adjust-to-utc': type === 'timestamptz' };
    case 'decimal': {
      const [precision, scale] = type.match(/\d+/g)?.map(Number) ?? [];
      return { ...fixed, logicalType: 'decimal', precision, scale };
    }
    case 'uuid':
      return { ...fixed, logicalType: 'uuid' };
    case 'fixed':
      return fixed;
    case 'binary':
      return 'bytes';
    default:
      return type;
  }
}

const SUMMARY = record('r508', [
  required(509, 'contains_null', 'boolean'),
  optional(518, 'contains_nan', 'boolean'),
  optional(510, 'lower_bound', 'bytes'),
  optional(511, 'upper_bound', 'bytes'),
]);

export const LIST_SCHEMA = record('manifest_file', [
  required(500, 'manifest_path', 'string'),
  required(501, 'manifest_length', 'long'),
  required(502, 'partition_spec_id', 'int'),
  required(517, 'content', 'int'),
  required(515, 'sequence_number', 'long'),
  required(516, 'min_sequence_number', 'long'),
  required(503, 'added_snapshot_id', 'long'),
  required(504, 'added_files_count', 'int'),
  required(505, 'existing_files_count', 'int'),
  required(506, 'deleted_files_count', 'int'),
  required(512, 'added_rows_count', 'long'),
  required(513, 'existing_rows_count', 'long'),
  required(514, 'deleted_rows_count', 'long'),
  optional(507, 'partitions', list(508, SUMMARY)),
  optional(519, 'key_metadata', 'bytes'),
]);
