/** Spark keeps the true columns of a data source table in its properties, and may give Hive only a placeholder. */
import { z } from 'zod';
import { jsonIn } from '../../basics/json.js';
import { NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import type { Parameters } from './hive-source.js';
import { type Field, parseHiveType, type Type, unsupportedType } from './types.js';

interface SparkField extends Field {
  /** Files that lack the column have another value than NULL in it. */
  readonly hasDefault: boolean;
}

const SCHEMA = 'spark.sql.sources.schema';

const structSchema = z.object({
  type: z.literal('struct'),
  fields: z
    .array(z.object({ name: z.string(), type: z.unknown(), metadata: z.record(z.string(), z.unknown()).default({}) }))
    .min(1),
});
const nestedSchema = z.discriminatedUnion('type', [
  structSchema,
  z.object({ type: z.literal('array'), elementType: z.unknown() }),
  z.object({ type: z.literal('map'), keyType: z.unknown(), valueType: z.unknown() }),
  z.object({ type: z.literal('udt'), sqlType: z.unknown() }),
]);

/** With the partition columns. */
export function sparkFields(parameters: Parameters, table: string): SparkField[] {
  const parts: (string | undefined)[] = [];
  const count = Math.min(Number(parameters[`${SCHEMA}.numParts`]), Object.keys(parameters).length);
  while (parts.length < count) parts.push(parameters[`${SCHEMA}.part.${parts.length}`]);
  const { data } = structSchema.safeParse(jsonIn(parameters[SCHEMA] ?? parts.join('')));
  if (!data || parts.includes(undefined))
    throw new NunatakError('BAD_DATA', `The Spark table ${table} has no valid ${SCHEMA} in its properties`);
  return fieldsOf(data, (name) => `The column ${name} of ${table}`, 0);
}

function fieldsOf(
  struct: z.infer<typeof structSchema>,
  describe: (name: string) => string,
  depth: number,
): SparkField[] {
  return struct.fields.map(({ name, type, metadata }) => {
    if ('__COLLATIONS' in metadata)
      throw new NunatakError('UNSUPPORTED', `${describe(name)} has a collation, which is not supported`);
    const { __CHAR_VARCHAR_TYPE_STRING: withLengths, EXISTS_DEFAULT: fallback = 'NULL' } = metadata;
    return {
      name,
      type: typeOf(withLengths ?? type, describe(name), depth),
      hasDefault: typeof fallback !== 'string' || !/^(CAST\()?NULL\b/i.test(fallback),
    };
  });
}

function typeOf(json: unknown, what: string, depth: number): Type {
  if (typeof json === 'string') return parseHiveType(json, what);
  const { data } = nestedSchema.safeParse(json);
  if (depth > LIMITS.schemaDepth) throw unsupportedType(what, `of more than ${LIMITS.schemaDepth} levels`);
  const inner = (part: unknown): Type => typeOf(part, what, depth + 1);
  switch (data?.type) {
    case 'struct':
      return { kind: 'struct', fields: fieldsOf(data, () => what, depth + 1) };
    case 'array':
      return { kind: 'list', element: inner(data.elementType) };
    case 'map':
      return { kind: 'map', key: inner(data.keyType), value: inner(data.valueType) };
    case 'udt':
      return inner(data.sqlType);
    case undefined:
      throw unsupportedType(what, JSON.stringify(json ?? null));
  }
}
