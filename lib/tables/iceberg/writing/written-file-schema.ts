/** How a table's fields lie in the Parquet files that DuckDB writes. */
import { NunatakError } from '../../../errors.js';
import { foldName, quoteName } from '../../../sql/quote.js';
import type { Field } from '../../fields/field.js';

/** The columns of a file of position deletes, with the ids that the specification reserves for them. */
export const POSITION_FIELDS: readonly Field[] = [
  { id: 2147483546, name: 'file_path', isRequired: true, type: 'string' },
  { id: 2147483545, name: 'pos', isRequired: true, type: 'long' },
];

/** A field that has a column chunk in each row group. */
export interface Leaf {
  readonly id: number;
  readonly type: string;
  readonly path: readonly string[];
  /** Its top-level field's place, and then its place in each struct. Absent inside a list or a map. */
  readonly positions?: readonly number[];
}

const OWN_ID = '__duckdb_field_id';

/** In the order of their chunks. */
export function leafFields(fields: readonly Field[], above: Pick<Leaf, 'path' | 'positions'> = TOP): Leaf[] {
  return fields.flatMap(({ id, name, type }, at) => {
    const [path, positions] = [[...above.path, name], above.positions && [...above.positions, at]];
    if (typeof type === 'string') return [{ id, type, path, positions }];
    return leafFields(childrenOf(type), { path, positions: type.kind === 'struct' ? positions : undefined });
  });
}

const TOP = { path: [], positions: [] };

/** The value of COPY's option `FIELD_IDS`. */
export function fieldIdsSql(fields: readonly Field[], own?: number): string {
  const entries = fields.map(({ id, name, type }) => {
    if (foldName(name) === OWN_ID) throw new NunatakError('UNSUPPORTED', `A column named ${name} cannot be written`);
    return `${quoteName(name)}: ${typeof type === 'string' ? id : fieldIdsSql(childrenOf(type), id)}`;
  });
  return `{${[...(own === undefined ? [] : [`${OWN_ID}: ${own}`]), ...entries].join(', ')}}`;
}

function childrenOf(type: Exclude<Field['type'], string>): readonly Field[] {
  if (type.kind === 'struct') return type.fields;
  if (type.kind === 'list') return [{ ...type.element, name: 'element' }];
  return [
    { ...type.key, name: 'key' },
    { ...type.value, name: 'value' },
  ];
}
