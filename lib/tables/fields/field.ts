/** Iceberg's schemas, in a form that plain JSON carries exactly. */
import { z } from 'zod';
import { NunatakError } from '../../errors.js';
import { quoteName } from '../../sql/quote.js';
import { MOST_DIGITS } from '../../sql/type-names.js';

export interface Field {
  readonly id: number;
  readonly name: string;
  readonly isRequired: boolean;
  readonly type: FieldType;
  readonly initialDefault?: FieldValue;
}

/** A primitive is named as the specification names it, such as `long`, `decimal(9,2)` or `fixed[16]`. */
export type FieldType =
  | string
  | { readonly kind: 'struct'; readonly fields: readonly Field[] }
  | { readonly kind: 'list'; readonly element: Field }
  | { readonly kind: 'map'; readonly key: Field; readonly value: Field };

/**
 * A primitive is the text that DuckDB casts to it in any time zone. A list has its elements, a struct has a value for each of
 * its fields in their order, and a map has a pair for each entry.
 */
export type FieldValue = string | null | readonly FieldValue[];

/** One entry of a name mapping. */
export interface MappedField {
  readonly id?: number;
  readonly names: readonly string[];
  readonly fields?: readonly MappedField[];
}

const valueSchema: z.ZodType<FieldValue> = z.lazy(() => z.union([z.string(), z.null(), z.array(valueSchema)]));

export const fieldSchema: z.ZodType<Field> = z.lazy(() =>
  z.object({
    id: z.number(),
    name: z.string(),
    isRequired: z.boolean(),
    type: z.union([
      z.string(),
      z.object({ kind: z.literal('struct'), fields: z.array(fieldSchema) }),
      z.object({ kind: z.literal('list'), element: fieldSchema }),
      z.object({ kind: z.literal('map'), key: fieldSchema, value: fieldSchema }),
    ]),
    initialDefault: valueSchema.optional(),
  }),
);

export const mappedFieldSchema: z.ZodType<MappedField> = z.lazy(() =>
  z.object({ id: z.number().optional(), names: z.array(z.string()), fields: z.array(mappedFieldSchema).optional() }),
);

const DUCKDB_TYPES = new Map(
  Object.entries({
    boolean: 'BOOLEAN',
    int: 'INTEGER',
    long: 'BIGINT',
    float: 'FLOAT',
    double: 'DOUBLE',
    date: 'DATE',
    time: 'TIME',
    timestamp: 'TIMESTAMP',
    timestamptz: 'TIMESTAMP WITH TIME ZONE',
    timestamp_ns: 'TIMESTAMP_NS',
    timestamptz_ns: 'TIMESTAMPTZ_NS',
    string: 'VARCHAR',
    uuid: 'UUID',
    binary: 'BLOB',
    variant: 'VARIANT',
    // It is never stored, and is always NULL.
    unknown: 'INTEGER',
  }),
);

/** DuckDB's name for a field's type. */
export function duckDbType(field: Pick<Field, 'name' | 'type'>): string {
  return typeName(field, primitiveType);
}

/** The same, for a format with primitives of its own. */
export function typeName({ name, type }: Pick<Field, 'name' | 'type'>, primitive: typeof primitiveType): string {
  if (typeof type === 'string') return primitive(name, type);
  switch (type.kind) {
    case 'struct':
      return `STRUCT(${type.fields.map((field) => `${quoteName(field.name)} ${typeName(field, primitive)}`).join(', ')})`;
    case 'list':
      return `${typeName(type.element, primitive)}[]`;
    case 'map':
      return `MAP(${typeName(type.key, primitive)}, ${typeName(type.value, primitive)})`;
  }
}

/** Why a column cannot be read, if its type is the reason. `sqlType` fails for such a type. */
export function typeRefusal(field: Field, sqlType = duckDbType): string | undefined {
  try {
    sqlType(field);
    return undefined;
  } catch (error) {
    if (error instanceof NunatakError) return error.message;
    throw error;
  }
}

function primitiveType(name: string, type: string): string {
  const [, precision = 0, scale = 0] = /^decimal\((\d+), ?(\d+)\)$/.exec(type)?.map(Number) ?? [];
  const isDecimal = precision > 0 && precision <= MOST_DIGITS && scale <= precision;
  const known = isDecimal ? `DECIMAL(${precision},${scale})` : /^fixed\[\d+\]$/.test(type) ? 'BLOB' : undefined;
  const found = known ?? DUCKDB_TYPES.get(type);
  if (!found) throw new NunatakError('UNSUPPORTED', `The field ${name} has the type ${type}, which is not supported`);
  return found;
}
