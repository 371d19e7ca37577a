/** Schemas as metadata files spell them. They are edited in this form, so that comments and what we do not know are kept. */
import { LosslessNumber } from 'lossless-json';
import { didYouMean } from '../../../basics/suggest.js';
import { NunatakError } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import { foldName } from '../../../sql/quote.js';
import { duckDbType, type FieldType } from '../../fields/field.js';
import { familyOf } from '../../fields/values.js';
import { jsonInteger } from '../metadata/json.js';
import type { TableMetadata } from '../metadata/table-metadata.js';
import { LAST_ADDED } from './apply-proposal.js';
import type { MetadataUpdate } from './metadata-home.js';
import type { NewColumn } from './writable-table.js';

export interface FieldJson {
  id: number;
  name: string;
  required: boolean;
  type: TypeJson;
}

export interface StructJson {
  type: 'struct';
  fields: FieldJson[];
}

type TypeJson = string | StructJson | { type: 'list' | 'map'; [part: string]: unknown };

export interface SchemaJson extends StructJson {
  'schema-id': number;
  'identifier-field-ids': number[];
}

const OF_VERSION_3 = ['timestamp_ns', 'timestamptz_ns', 'variant', 'unknown'];

export const invalid = (message: string): NunatakError => new NunatakError('INVALID_QUERY', message);

export function isStruct(type: TypeJson): type is StructJson {
  return typeof type !== 'string' && type.type === 'struct';
}

/** A copy, to edit. */
export function schemaJson(metadata: TableMetadata, id = metadata.currentSchemaId): SchemaJson {
  const found = metadata.json.schemas.find((it) => it['schema-id'] === id) ?? metadata.fail(`it has no schema ${id}`);
  return { type: 'struct', ...(copied(found) as Omit<SchemaJson, 'type'>) };
}

function copied(json: unknown): unknown {
  if (Array.isArray(json)) return json.map(copied);
  if (typeof json !== 'object' || json === null || json instanceof LosslessNumber) return json;
  const { type } = json as { type?: unknown };
  const isNumeric = typeof type === 'string' && /^(long|float|double)$/.test(type);
  const copy = (key: string, value: unknown): unknown => {
    if (/^((element|key|value)-)?id$/.test(key)) return jsonInteger.safeParse(value).data ?? value;
    // `parseExactly` has made text of it.
    const wasNumber = isNumeric && key.endsWith('-default') && typeof value === 'string' && /^-?\d/.test(value);
    return wasNumber ? new LosslessNumber(value) : copied(value);
  };
  return Object.fromEntries(Object.entries(json).map(([key, value]) => [key, copy(key, value)]));
}

/** Numbers fields as Iceberg's own libraries do, those of a struct before those inside them, so that a catalog agrees. */
export class FieldNumberer {
  constructor(public lastId: number) {}

  fields(columns: readonly NewColumn[], depth = 0): FieldJson[] {
    const names = new Set<string>();
    const first = this.lastId + 1;
    this.lastId += columns.length;
    return columns.map(({ name, type, isRequired }, at) => {
      if (name === '') throw invalid('Every column and every field of a struct needs a name');
      if (names.has(foldName(name))) throw invalid(`The name "${name}" is given to two columns`);
      names.add(foldName(name));
      return { id: first + at, name, required: isRequired, type: this.type(name, type, depth) };
    });
  }

  private type(name: string, type: FieldType, depth: number): TypeJson {
    if (typeof type === 'string') return checkedPrimitive(name, type);
    if (depth >= LIMITS.schemaDepth) {
      throw new NunatakError('LIMIT_EXCEEDED', `The column ${name} is nested more than ${LIMITS.schemaDepth} deep`);
    }
    if (type.kind === 'struct') {
      if (type.fields.length === 0) throw invalid(`The struct ${name} needs a field`);
      return { type: 'struct', fields: this.fields(type.fields, depth + 1) };
    }
    const id = ++this.lastId;
    if (type.kind === 'list') {
      const element = this.type(name, type.element.type, depth + 1);
      return { type: 'list', 'element-id': id, element, 'element-required': type.element.isRequired };
    }
    const ids = { 'key-id': id, 'value-id': ++this.lastId };
    const [key, value] = [type.key, type.value].map((part) => this.type(name, part.type, depth + 1));
    return { type: 'map', ...ids, key, value, 'value-required': type.value.isRequired };
  }
}

export function checkedPrimitive(name: string, type: string): string {
  duckDbType({ name, type });
  if (OF_VERSION_3.includes(familyOf(type))) {
    throw new NunatakError('UNSUPPORTED', `The column ${name} has the type ${type}, which Iceberg version 2 lacks`);
  }
  return type.replace(/, ?/, ', ');
}

/** Another engine's table may have names that differ only in case. */
export function fieldNamed({ fields }: StructJson, name: string): FieldJson | undefined {
  return fields.find((it) => it.name === name) ?? fields.find((it) => foldName(it.name) === foldName(name));
}

/** The fields on the way to a path's end, that one included. */
export function fieldsAlong(schema: StructJson, path: readonly string[]): FieldJson[] {
  let type: TypeJson = schema;
  return path.map((name, at) => {
    if (!isStruct(type)) throw invalid(`The column ${path.slice(0, at).join('.')} is not a struct`);
    const field = fieldNamed(type, name);
    if (!field) {
      const hint = didYouMean(
        name,
        type.fields.map((it) => it.name),
      );
      throw invalid(`There is no column ${path.slice(0, at + 1).join('.')}.${hint}`);
    }
    type = field.type;
    return field;
  });
}

/** Every field that structs lead to, by the dotted name by which other engines know it. */
export function dottedFields({ fields }: StructJson, prefix = ''): [string, FieldJson][] {
  return fields.flatMap((field): [string, FieldJson][] => [
    [prefix + field.name, field],
    ...(isStruct(field.type) ? dottedFields(field.type, `${prefix}${field.name}.`) : []),
  ]);
}

/** Makes a schema the current one. A catalog gives one that the table has had its old id, and so do we. */
export function schemaUpdates(
  metadata: TableMetadata | undefined,
  schema: SchemaJson,
  lastId: number,
): { id: number; updates: MetadataUpdate[] } {
  const ids = metadata?.json.schemas.map((it) => it['schema-id']) ?? [];
  const wanted = contentOf(schema);
  const known = metadata && ids.findLast((id) => contentOf(schemaJson(metadata, id)) === wanted);
  if (known !== undefined) {
    const isCurrent = known === metadata?.currentSchemaId;
    return { id: known, updates: isCurrent ? [] : [{ action: 'set-current-schema', 'schema-id': known }] };
  }
  const id = Math.max(-1, ...ids) + 1;
  const add = { action: 'add-schema', schema: { ...schema, 'schema-id': id }, 'last-column-id': lastId };
  return { id, updates: [add, { action: 'set-current-schema', 'schema-id': LAST_ADDED }] };
}

function contentOf(schema: SchemaJson): string {
  return JSON.stringify({ ...schema, 'schema-id': 0 }, (_, value: unknown) =>
    typeof value === 'object' && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}
