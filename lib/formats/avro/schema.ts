import { z } from 'zod';
import { AvroError } from './cursor.js';

const PRIMITIVES = ['null', 'boolean', 'int', 'long', 'float', 'double', 'bytes', 'string'] as const;

export interface AvroField {
  readonly name: string;
  /** Iceberg's `field-id` attribute. */
  readonly id?: number;
  readonly type: AvroType;
}

/** An enum is the `int` that encodes it. */
export type AvroType = { readonly attributes?: Attributes } & (
  | { readonly kind: (typeof PRIMITIVES)[number] }
  | { readonly kind: 'fixed'; readonly size: number }
  | { readonly kind: 'record'; readonly fields: readonly AvroField[] }
  | { readonly kind: 'array' | 'map'; readonly items: AvroType }
  | { readonly kind: 'union'; readonly branches: readonly AvroType[] }
);

/** What a schema says of a type's meaning, beside how it is encoded. The last four are Iceberg's. */
const attributesSchema = z
  .object({
    logicalType: z.string(),
    precision: z.int(),
    scale: z.int(),
    symbols: z.array(z.string()),
    'adjust-to-utc': z.union([z.boolean(), z.stringbool()]),
    'element-id': z.int32(),
    'key-id': z.int32(),
    'value-id': z.int32(),
  })
  .partial()
  .catch({});

type Attributes = z.infer<typeof attributesSchema>;

const MOST_DEPTH = 64;
/** A named type counts at each use, since a short schema can otherwise stand for a vast one. */
const MOST_TYPES = 100_000;

const nodeSchema = z.object({
  type: z.unknown(),
  name: z.string().optional(),
  namespace: z.string().nullish(),
  size: z.int().nonnegative().optional(),
  items: z.unknown().optional(),
  values: z.unknown().optional(),
  fields: z.array(z.object({ name: z.string(), type: z.unknown(), 'field-id': z.number().optional() })).optional(),
});

/** A type that holds itself is refused. */
export function parseAvroSchema(text: string): AvroType {
  const named = new Map<string, { json: unknown; namespace: string }>();
  let types = 0;
  function parse(json: unknown, outer: string, depth: number): AvroType {
    if (depth > MOST_DEPTH || ++types > MOST_TYPES) throw new AvroError('has a schema that is too deep or too large');
    if (Array.isArray(json)) return { kind: 'union', branches: json.map((it) => parse(it, outer, depth + 1)) };
    if (typeof json === 'string') {
      const kind = PRIMITIVES.find((it) => it === json);
      if (kind) return { kind };
      const found = named.get(`${outer}.${json}`) ?? named.get(json) ?? named.get(`.${json}`);
      if (!found) throw new AvroError(`has the unknown type ${json}`);
      return parse(found.json, found.namespace, depth + 1);
    }
    const { type, name = '', fields, size, items, values, ...rest } = nodeSchema.parse(json);
    const dot = name.lastIndexOf('.');
    const namespace = dot < 0 ? (rest.namespace ?? outer) : name.slice(0, dot);
    if (name) named.set(`${namespace}.${name.slice(dot + 1)}`, { json, namespace });
    const inner = (child: unknown): AvroType => parse(child, namespace, depth + 1);
    if (type === 'record' && fields) {
      return { kind: type, fields: fields.map((it) => ({ name: it.name, id: it['field-id'], type: inner(it.type) })) };
    }
    const attributes = attributesSchema.parse(json);
    if (type === 'fixed' && size !== undefined) return { kind: type, size, attributes };
    if (type === 'array' || type === 'map')
      return { kind: type, items: inner(type === 'map' ? values : items), attributes };
    const encoded = type === 'enum' ? ({ kind: 'int' } as const) : inner(type);
    return { ...encoded, attributes: { ...encoded.attributes, ...attributes } };
  }
  try {
    return parse(JSON.parse(text), '', 0);
  } catch (error) {
    throw error instanceof AvroError ? error : new AvroError('has no valid schema');
  }
}
