/**
 * Paimon's types, as `Field`s. A primitive has Iceberg's name where there is one. A greatest length or a precision follows in
 * round brackets, and a fixed length in square ones. A type that cannot be read keeps Paimon's own spelling.
 */
import { z } from 'zod';
import { LIMITS } from '../../../limits.js';
import { duckDbType, type Field, type FieldType, typeName, typeRefusal } from '../../fields/field.js';
import { familyOf } from '../../fields/values.js';

const UNBOUNDED = 2 ** 31 - 1;
const MICROSECOND_DIGITS = 6;

const PLAIN = new Map(
  Object.entries({
    ...{ BOOLEAN: 'boolean', TINYINT: 'tinyint', SMALLINT: 'smallint', INT: 'int', INTEGER: 'int', BIGINT: 'long' },
    ...{ FLOAT: 'float', DOUBLE: 'double', 'DOUBLE PRECISION': 'double', DATE: 'date', VARIANT: 'variant' },
    ...{ STRING: 'string', BYTES: 'binary' },
  }),
);

export const INTEGER_BITS: Readonly<Record<string, number | undefined>> = {
  tinyint: 8,
  smallint: 16,
  int: 32,
  long: 64,
};

export const fieldsSchema = z.array(z.object({ id: z.int(), name: z.string(), type: z.unknown() }));

const nestedSchema = z.object({
  type: z.string(),
  nullable: z.boolean().optional(),
  fields: fieldsSchema.optional(),
  element: z.unknown().optional(),
  key: z.unknown().optional(),
  value: z.unknown().optional(),
});

/** The parts of a list or a map have no ids, so they get their depth for one. */
export function parseField({ id, name, type: json }: z.infer<typeof fieldsSchema>[number], depth = 0): Field {
  if (depth > LIMITS.schemaDepth) throw new Error(`its types are nested more than ${LIMITS.schemaDepth} deep`);
  const node = typeof json === 'string' ? { type: json } : nestedSchema.parse(json);
  const spelling = node.type.trim().toUpperCase();
  const bare = spelling.replace(/\s+(NOT\s+)?NULL$/, '');
  const part = (type: unknown): Field => parseField({ id: depth, name, type }, depth + 1);
  const typeOf = (): FieldType => {
    if (bare === 'ARRAY' || bare === 'VECTOR') return { kind: 'list', element: part(node.element) };
    if (bare === 'MAP') return { kind: 'map', key: part(node.key), value: part(node.value) };
    if (bare === 'MULTISET') return { kind: 'map', key: part(node.element), value: part('INT') };
    if (bare !== 'ROW' || !node.fields?.length) return primitiveOf(bare);
    return { kind: 'struct', fields: node.fields.map((field) => parseField(field, depth + 1)) };
  };
  return { id, name, isRequired: /NOT\s+NULL$/.test(spelling) || node.nullable === false, type: typeOf() };
}

function primitiveOf(spelling: string): string {
  const [, first, second = '0'] = /\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)/.exec(spelling) ?? [];
  const name = spelling.replace(/\s*\(.*\)/, '').replace(' WITHOUT TIME ZONE', '');
  const family = name.endsWith('CHAR') ? 'string' : 'binary';
  if (/^VAR(CHAR|BINARY)$/.test(name)) return Number(first) === UNBOUNDED ? family : `${family}(${first ?? 1})`;
  if (/^(CHAR|BINARY)$/.test(name)) return `${family}[${first ?? 1}]`;
  if (/^(DECIMAL|DEC|NUMERIC)$/.test(name)) return `decimal(${first ?? 10},${second})`;
  if (name === 'TIME') return `time(${first ?? 0})`;
  if (name === 'TIMESTAMP') return `timestamp(${first ?? MICROSECOND_DIGITS})`;
  if (/^TIMESTAMP(_LTZ| WITH LOCAL TIME ZONE)$/.test(name)) return `timestamptz(${first ?? MICROSECOND_DIGITS})`;
  return PLAIN.get(name) ?? spelling;
}

/** A length or a precision. */
export function sizeOf(type: string): number {
  return Number(/[([](\d+)/.exec(type)?.[1] ?? UNBOUNDED);
}

/** ORC gives a CHAR back without the spaces at its end, which manifests keep. So their values of one are no guide. */
export function isPadded(type: FieldType): boolean {
  return typeof type === 'string' && type.startsWith('string[');
}

export function needsNanoseconds(type: FieldType): boolean {
  return hasPrimitive(type, (it) => it.startsWith('timestamp') && sizeOf(it) > MICROSECOND_DIGITS);
}

/** At any depth. */
export function hasPrimitive(type: FieldType, test: (primitive: string) => boolean): boolean {
  if (typeof type === 'string') return test(type);
  const parts = type.kind === 'struct' ? type.fields : type.kind === 'list' ? [type.element] : [type.key, type.value];
  return parts.some((part) => hasPrimitive(part.type, test));
}

/** DuckDB's name for it. Fails with `UNSUPPORTED` where there is none. */
export function sqlType(field: Pick<Field, 'name' | 'type'>): string {
  return typeName(field, (name, type) => {
    const family = familyOf(type);
    if (family === 'tinyint' || family === 'smallint') return family.toUpperCase();
    return duckDbType({ name, type: family === 'decimal' ? type : family + (needsNanoseconds(type) ? '_ns' : '') });
  });
}

export function nullOf(field: Field): string {
  return `CAST(NULL AS ${sqlType(field)})`;
}

/** A column of a type that cannot be read is shown as a BLOB, and fails the queries that read it. */
export function shownType(field: Field): string {
  return typeRefusal(field, sqlType) ? 'BLOB' : sqlType(field);
}

/** Whether every value of the first type is the same `Value` in the second. */
export function isWidening(from: FieldType, to: FieldType): boolean {
  if (typeof from !== 'string' || typeof to !== 'string') return false;
  if (from === to || (INTEGER_BITS[from] ?? Infinity) <= (INTEGER_BITS[to] ?? 0)) return true;
  if (familyOf(from) !== familyOf(to)) return from === 'float' && to === 'double';
  return !to.includes('[') && sizeOf(from) <= sizeOf(to) && from.split(',')[1] === to.split(',')[1];
}
