/** Reads schemas, defaults and name mappings from their JSON. */
import { isLosslessNumber } from 'lossless-json';
import { z } from 'zod';
import { LIMITS } from '../../../limits.js';
import { foldName } from '../../../sql/quote.js';
import type { Field, FieldType, FieldValue, MappedField } from '../../fields/field.js';
import { familyOf, valueText } from '../../fields/values.js';
import { jsonInteger } from './json.js';

const fieldsSchema = z.array(
  z.object({
    id: jsonInteger,
    name: z.string(),
    required: z.boolean().optional(),
    type: z.unknown(),
    'initial-default': z.unknown().optional(),
  }),
);
const EMPTY_STRUCT = 'struct without fields';
const nestedSchema = z.looseObject({ type: z.string() });
const pairsSchema = z.object({ keys: z.array(z.unknown()), values: z.array(z.unknown()) });

/** Names that differ only in case are one to DuckDB, so the later ones get numbers, as its own readers give them. */
export function parseFields(json: unknown, depth = 0): Field[] {
  const repeats = new Map<string, number>();
  const distinct = (given: string): string => {
    let name = given;
    for (let count; (count = repeats.get(foldName(name))); name = `${name}_${count}`) {
      repeats.set(foldName(name), count + 1);
    }
    repeats.set(foldName(name), 1);
    return name;
  };
  return fieldsSchema.parse(json).map(({ id, name, required = false, ...rest }) => {
    const field = { id, name: distinct(name || '_'), isRequired: required, type: parseType(rest.type, depth) };
    const initialDefault = parseDefault(field, rest['initial-default']);
    return initialDefault === null ? field : { ...field, initialDefault };
  });
}

/** A type that cannot be read becomes a primitive of an unknown name, and so fails only the queries that need it. */
function parseType(json: unknown, depth: number): FieldType {
  if (typeof json === 'string') return json.toLowerCase().replace(/\s/g, '');
  if (depth >= LIMITS.schemaDepth) return `nested more than ${LIMITS.schemaDepth} deep`;
  const node = nestedSchema.parse(json);
  const part = (name: string): Field => ({
    id: jsonInteger.parse(node[`${name}-id`]),
    name,
    isRequired: name === 'key' || node[`${name}-required`] === true,
    type: parseType(node[name], depth + 1),
  });
  if (node.type === 'struct') {
    const fields = parseFields(node.fields, depth + 1);
    return fields.length > 0 ? { kind: 'struct', fields } : EMPTY_STRUCT;
  }
  if (node.type === 'list') return { kind: 'list', element: part('element') };
  return node.type === 'map' ? { kind: 'map', key: part('key'), value: part('value') } : node.type;
}

function parseDefault({ name, type }: Field, json: unknown): FieldValue {
  if (json === undefined || json === null || type === EMPTY_STRUCT) return null;
  if (typeof type === 'string') return primitiveDefault(name, type, json);
  if (type.kind === 'list')
    return z
      .array(z.unknown())
      .parse(json)
      .map((it) => parseDefault(type.element, it));
  if (type.kind === 'map') {
    const { keys, values } = pairsSchema.parse(json);
    return keys.map((key, index) => [parseDefault(type.key, key), parseDefault(type.value, values[index])]);
  }
  const byId = z.record(z.string(), z.unknown()).parse(json);
  return type.fields.map((it) => (it.id in byId ? parseDefault(it, byId[it.id]) : (it.initialDefault ?? null)));
}

function primitiveDefault(name: string, type: string, json: unknown): string {
  const isScalar = isLosslessNumber(json) || typeof json !== 'object';
  const [family, text] = [familyOf(type), isScalar ? `${json as string}` : ''];
  const isBinary = family === 'binary' || family === 'fixed';
  if (!isScalar || (isBinary && !/^[\da-f]*$/i.test(text)) || (isBinary && text.length % 2 === 1)) {
    throw new Error(`the default of ${name} is no ${type}`);
  }
  if (isBinary) return valueText(type, Buffer.from(text, 'hex').toString('latin1'));
  if (family !== 'date' && !family.startsWith('time')) return text;
  // Some writers give the stored number in place of the text.
  if (/^-?\d+$/.test(text)) return valueText(type, BigInt(text) * (/^date$|_ns$/.test(family) ? 1n : 1000n));
  const lacksZone = family.includes('tz') && !/:.*[-+Z]/.test(text);
  return text.replace(/^\+/, '') + (lacksZone ? '+00' : '');
}

const mappingSchema = z.array(
  z.object({ 'field-id': z.int().nullish(), names: z.array(z.string()).nullish(), fields: z.unknown().optional() }),
);

export function parseNameMapping(json: unknown, depth = 0): MappedField[] {
  return mappingSchema.parse(json).map(({ 'field-id': id, names, fields }) => ({
    id: id ?? undefined,
    names: names ?? [],
    fields: fields && depth < LIMITS.schemaDepth ? parseNameMapping(fields, depth + 1) : undefined,
  }));
}

/** Every field that has one value in a row, by its id, with the structs on the way to it. */
export function pathsById(fields: readonly Field[]): Map<number, readonly Field[]> {
  const paths = new Map<number, readonly Field[]>();
  const visit = (field: Field, above: readonly Field[]): void => {
    const path = [...above, field];
    paths.set(field.id, path);
    for (const child of structFields(field)) visit(child, path);
  };
  for (const field of fields) visit(field, []);
  return paths;
}

export function structFields({ type }: Field): readonly Field[] {
  return typeof type !== 'string' && type.kind === 'struct' ? type.fields : [];
}

export function childrenOf({ type }: Field): readonly Field[] {
  if (typeof type === 'string') return [];
  return type.kind === 'struct' ? type.fields : type.kind === 'list' ? [type.element] : [type.key, type.value];
}

/** The primitives in a field, which are what a data file stores. */
export function leavesOf(field: Field): Field[] {
  return typeof field.type === 'string' ? [field] : childrenOf(field).flatMap(leavesOf);
}
