export interface Field {
  id: number;
  name: string;
  required: boolean;
  type: Type;
  'initial-default'?: unknown;
  'write-default'?: unknown;
}

/** As the table's metadata spells it. */
export type Type =
  | string
  | { type: 'struct'; fields: Field[] }
  | { type: 'list'; 'element-id': number; 'element-required': boolean; element: Type }
  | { type: 'map'; 'key-id': number; key: Type; 'value-id': number; 'value-required': boolean; value: Type };

/** A type without ids: `'long'`, `{ struct: { x: 'int' } }`, `{ list: 'string' }` or `{ map: ['string', 'date'] }`. */
export type Shape = string | { struct: Columns } | { list: Shape } | { map: [Shape, Shape] };
export type Columns = Record<string, Shape>;

/** Numbers the columns first, and then what is nested in each. */
export function numberFields(columns: Columns, nextId: () => number): Field[] {
  return Object.entries(columns)
    .map(([name, shape]) => ({ id: nextId(), name, shape }))
    .map(({ id, name, shape }) => ({ id, name, required: false, type: numberType(shape, nextId) }));
}

function numberType(shape: Shape, nextId: () => number): Type {
  if (typeof shape === 'string') return shape;
  if ('struct' in shape) return { type: 'struct', fields: numberFields(shape.struct, nextId) };
  if ('list' in shape) {
    return { type: 'list', 'element-id': nextId(), 'element-required': false, element: numberType(shape.list, nextId) };
  }
  const ids = { 'key-id': nextId(), 'value-id': nextId() };
  const [key, value] = [numberType(shape.map[0], nextId), numberType(shape.map[1], nextId)];
  return { type: 'map', ...ids, key, value, 'value-required': false };
}

export const quoted = (name: string) => `"${name.replaceAll('"', '""')}"`;

const SQL_NAMES: Record<string, string> = {
  long: 'BIGINT',
  string: 'VARCHAR',
  binary: 'BLOB',
  fixed: 'BLOB',
};

/** `decimal` for `decimal(9, 2)`, and `bucket` for `bucket[4]`. */
export const baseName = (name: string) => name.replace(/[([].*/, '');

export function sqlType(type: Type): string {
  if (typeof type === 'string') return SQL_NAMES[baseName(type)] ?? type;
  if (type.type === 'list') return `${sqlType(type.element)}[]`;
  if (type.type === 'map') return `MAP(${sqlType(type.key)}, ${sqlType(type.value)})`;
  return `STRUCT(${type.fields.map((field) => `${quoted(field.name)} ${sqlType(field.type)}`).join(', ')})`;
}

type Child = Pick<Field, 'id' | 'name' | 'type'>;

function childrenOf(type: Exclude<Type, string>): Child[] {
  if (type.type === 'struct') return type.fields;
  if (type.type === 'list') return [{ id: type['element-id'], name: 'element', type: type.element }];
  return [
    { id: type['key-id'], name: 'key', type: type.key },
    { id: type['value-id'], name: 'value', type: type.value },
  ];
}

/** The entries of DuckDB's FIELD_IDS option. */
export function fieldIdsSql(fields: Child[]): string {
  const ids = ({ id, type }: Child) =>
    typeof type === 'string' ? id : `{__duckdb_field_id: ${id}, ${fieldIdsSql(childrenOf(type))}}`;
  return fields.map((field) => `${quoted(field.name)}: ${ids(field)}`).join(', ');
}

export interface Leaf {
  id: number;
  type: string;
  path: string[];
  /** Inside a list or a map. */
  repeated: boolean;
}

/** The primitive fields, in the order of a Parquet file's columns. */
export function leavesOf(fields: Child[], parent: string[] = [], repeated = false): Leaf[] {
  return fields.flatMap(({ id, name, type }) => {
    const path = [...parent, name];
    if (typeof type === 'string') return [{ id, type, path, repeated }];
    return leavesOf(childrenOf(type), path, repeated || type.type !== 'struct');
  });
}

export const leafSql = ({ path }: Leaf) => path.map(quoted).join('.');
