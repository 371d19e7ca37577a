/** An Avro schema as the columns of a table. */
import { LIMITS } from '../../limits.js';
import { MOST_DIGITS } from '../../sql/type-names.js';
import type { Column, ColumnType } from '../columns/column.js';
import { FileFault, unsupported } from '../columns/faults.js';
import type { AvroType } from './schema.js';

/** A union of several types is a struct with a field for each, of which one has a value. */
export interface AvroColumn extends Column {
  readonly encoded: AvroType;
  readonly children: readonly AvroColumn[];
}

const PLAIN_TYPES = {
  null: 'int32',
  boolean: 'boolean',
  int: 'int32',
  long: 'int64',
  float: 'float',
  double: 'double',
  string: 'string',
  bytes: 'binary',
  fixed: 'binary',
} as const;

export function columnsOf(schema: AvroType): readonly AvroColumn[] {
  const [record, other] = branchesOf(schema);
  if (record?.kind !== 'record' || other) throw unsupported('holds values that are not records');
  return columnOf('its rows', undefined, record, 0).children;
}

/** The types that a value may have when it is not NULL. */
export function branchesOf(type: AvroType): readonly AvroType[] {
  return (type.kind === 'union' ? type.branches : [type]).filter(({ kind }) => kind !== 'null');
}

function columnOf(name: string, id: number | undefined, encoded: AvroType, depth: number): AvroColumn {
  if (depth > LIMITS.typeDepth + 1)
    throw new FileFault(`has types that are nested more than ${LIMITS.typeDepth} deep`, 'LIMIT_EXCEEDED');
  const child = (own: string, ownId: number | undefined, type: AvroType): AvroColumn =>
    columnOf(own, ownId, type, depth + 1);
  const made = (type: ColumnType, children: AvroColumn[] = []): AvroColumn => ({ name, id, encoded, type, children });
  if (id !== undefined && id !== (id | 0)) throw new FileFault(`has a field id that is no integer, for ${name}`);
  const branches = branchesOf(encoded);
  const [type = { kind: 'null' }] = branches;
  if (branches.some(({ kind }) => kind === 'union')) throw new FileFault(`has a union inside a union, for ${name}`);
  if (branches.length > 1)
    return made(
      { kind: 'struct' },
      branches.map((branch, at) => child(`field${at}`, undefined, branch)),
    );
  const { attributes = {} } = type;
  if (type.kind === 'record') {
    if (type.fields.length === 0) throw unsupported(`has a record with no fields, for ${name}`);
    return made(
      { kind: 'struct' },
      type.fields.map((field) => child(field.name, field.id, field.type)),
    );
  }
  if (type.kind === 'map') {
    const key = child('key', attributes['key-id'], { kind: 'string' });
    return made({ kind: 'map' }, [key, child('value', attributes['value-id'], type.items)]);
  }
  if (type.kind !== 'array') return made(primitiveOf(type, name));
  const { items } = type;
  if (attributes.logicalType !== 'map' || items.kind !== 'record' || items.fields.length !== 2)
    return made({ kind: 'list' }, [child('element', attributes['element-id'], items)]);
  return made(
    { kind: 'map' },
    items.fields.map((field, at) => child(at === 0 ? 'key' : 'value', field.id, field.type)),
  );
}

/** A logical type that does not fit its encoding is ignored, as the specification says. */
function primitiveOf(type: AvroType, name: string): ColumnType {
  const { logicalType = '', precision = 0, scale = 0, symbols, 'adjust-to-utc': isAdjusted } = type.attributes ?? {};
  const kind = type.kind as keyof typeof PLAIN_TYPES;
  if (symbols && kind === 'int') return { kind: 'string' };
  if (
    logicalType === 'decimal' &&
    PLAIN_TYPES[kind] === 'binary' &&
    precision > 0 &&
    scale >= 0 &&
    scale <= precision
  ) {
    if (precision > MOST_DIGITS) throw unsupported(`has a decimal of ${precision} digits, for ${name}`);
    return { kind: 'decimal', precision, scale };
  }
  if (logicalType === 'uuid' && type.kind === 'fixed' && type.size === 16) return { kind: 'uuid' };
  if (logicalType === 'date' && kind === 'int') return { kind: 'date' };
  if (logicalType === (kind === 'int' ? 'time-millis' : kind === 'long' && 'time-micros')) return { kind: 'time' };
  const [, local, unit] = /^(local-)?timestamp-(millis|micros|nanos)$/.exec(logicalType) ?? [];
  if (unit && kind === 'long')
    return { kind: 'timestamp', isInstant: isAdjusted ?? !local, hasNanoseconds: unit === 'nanos' };
  return { kind: PLAIN_TYPES[kind] };
}
