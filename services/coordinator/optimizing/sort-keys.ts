/** The fields that a table can be sorted on. */
import { didYouMean } from '../../../lib/basics/suggest.js';
import { NunatakError } from '../../../lib/errors.js';
import { foldName, quoteName } from '../../../lib/sql/quote.js';
import type { Path } from '../../../lib/sql/writing/write-statement.js';
import { duckDbType, type Field } from '../../../lib/tables/fields/field.js';
import { leavesOf, structFields } from '../../../lib/tables/iceberg/metadata/schema.js';
import type { TableLayout } from '../../../lib/tables/iceberg/writing/written-file.js';
import type { KeyColumn } from '../../../lib/tables/zorder/curve-sql.js';
import { MOST_KEYS } from '../../../lib/tables/zorder/curve.js';
import { columnAlias } from './table-reader.js';

/** A column, or a field inside structs. */
export interface SortKey {
  readonly field: Field;
  readonly path: readonly string[];
  /** Its value, in a query of `TableReader.source`. */
  readonly sql: string;
}

export type Layout = Pick<TableLayout, 'fields' | 'partitionFields'>;

/** By field id. */
export function sortKeysOf({ fields }: Layout): Map<number, SortKey> {
  const within = (key: SortKey): SortKey[] => [
    key,
    ...structFields(key.field).flatMap((field) =>
      within({ field, path: [...key.path, field.name], sql: `(${key.sql}).${quoteName(field.name)}` }),
    ),
  ];
  const keys = fields.flatMap((field, at) => within({ field, path: [field.name], sql: columnAlias(at) }));
  return new Map(keys.map((key) => [key.field.id, key]));
}

export function keyColumnOf({ sql, field }: SortKey): KeyColumn {
  return { sql, type: duckDbType(field) };
}

/** Why sorting on it is impossible or pointless, as a sentence. */
export function obstacleTo({ field, path }: SortKey, { partitionFields }: Layout): string | undefined {
  const name = path.join('.');
  const isMap = typeof field.type !== 'string' && field.type.kind === 'map';
  if (isMap || leavesOf(field).some(({ type }) => /^(variant|unknown|geo)/.test(type as string)))
    return `The type of ${name} has no order.`;
  if (partitionFields.some(({ sourceId, transform }) => sourceId === field.id && transform === 'identity'))
    return `The table is partitioned by ${name}, so each file has one value of it already.`;
  return undefined;
}

/** What `ZORDER BY` names. */
export function namedKeys(paths: readonly Path[], layout: Layout): SortKey[] {
  if (paths.length > MOST_KEYS) {
    const message = `ZORDER BY takes up to ${MOST_KEYS} columns, and each prunes less than it would with fewer`;
    throw new NunatakError('LIMIT_EXCEEDED', message);
  }
  const all = [...sortKeysOf(layout).values()];
  const found: SortKey[] = [];
  for (const { path, where } of paths) {
    const refuse = (message: string): never => {
      throw new NunatakError('INVALID_QUERY', message + where());
    };
    const [wanted, name] = [JSON.stringify(path), path.join('.')];
    const alike = all.filter((key) => foldName(JSON.stringify(key.path)) === foldName(wanted));
    const names = all.map((key) => key.path.join('.'));
    const key =
      alike.find((each) => JSON.stringify(each.path) === wanted) ??
      alike[0] ??
      refuse(`The table has no column ${name}.${didYouMean(name, names)}`);
    const obstacle = obstacleTo(key, layout);
    if (obstacle) refuse(`Cannot ZORDER BY ${name}. ${obstacle}`);
    if (found.includes(key)) refuse(`ZORDER BY names ${name} twice`);
    found.push(key);
  }
  return found;
}
