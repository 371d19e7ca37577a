import { NunatakError } from '../../errors.js';
import type { Cursor } from './cursor.js';
import { parseColumnType, parsePartitioning, parseProperties, parsePropertyName } from './parse-table-parts.js';
import type { AlterTable, TableChange } from './write-statement.js';

const COLUMN = "a column's name";

/** What follows ALTER. */
export function parseAlter(cursor: Cursor): AlterTable {
  if (!cursor.takes('TABLE'))
    cursor.refuse('ALTER takes a TABLE. To change a view, write CREATE OR REPLACE [MATERIALIZED] VIEW.');
  const ifExists = cursor.takes('IF EXISTS');
  const table = cursor.path("a table's name");
  const changes = [parseChange(cursor)];
  while (cursor.takes(',')) changes.push(parseChange(cursor));
  return { kind: 'alterTable', table, ifExists, changes };
}

function parseChange(cursor: Cursor): TableChange {
  if (cursor.sees('RENAME TO')) cursor.refuse('A table cannot be renamed. Copy it with CREATE TABLE ... AS.');
  if (/^(ADD|DROP)$/.test(cursor.peek()) && /^(CONSTRAINT|PRIMARY|UNIQUE|CHECK|FOREIGN)$/.test(cursor.peek(1)))
    cursor.refuse('An Iceberg table has no constraint but NOT NULL');
  if (cursor.sees('ADD PARTITION FIELD') || cursor.sees('DROP PARTITION FIELD'))
    cursor.refuse('Give all of the new partitioning, with SET PARTITIONED BY (...)');
  if (cursor.takes('ADD COLUMN', 'ADD')) return parseAddition(cursor);
  if (cursor.takes('ALTER COLUMN', 'ALTER')) return parseColumnChange(cursor);
  if (cursor.takes('DROP COLUMN', 'DROP')) {
    const ifExists = cursor.takes('IF EXISTS');
    const { path } = cursor.path(COLUMN);
    cursor.takes('CASCADE', 'RESTRICT');
    return { kind: 'dropColumn', path, ifExists };
  }
  if (cursor.takes('RENAME COLUMN', 'RENAME')) {
    const { path } = cursor.path(COLUMN);
    cursor.expect('TO');
    return { kind: 'renameColumn', path, name: cursor.name('the new name').name };
  }
  if (cursor.takes('SET PARTITIONED BY')) return { kind: 'partitionBy', partitionBy: parsePartitioning(cursor) };
  if (cursor.takes('RESET PARTITIONED BY')) return { kind: 'partitionBy', partitionBy: [] };
  if (cursor.takes('SET TBLPROPERTIES', 'SET PROPERTIES', 'SET'))
    return { kind: 'setProperties', properties: parseProperties(cursor) };
  if (!cursor.takes('UNSET TBLPROPERTIES', 'RESET PROPERTIES', 'RESET'))
    cursor.fail('ADD, DROP, RENAME, ALTER, SET or RESET');
  const names = cursor.each("properties' names", parsePropertyName);
  return { kind: 'setProperties', properties: Object.fromEntries(names.map((name) => [name, null])) };
}

function parseAddition(cursor: Cursor): TableChange {
  const ifNotExists = cursor.takes('IF NOT EXISTS');
  const { path, where } = cursor.path(COLUMN);
  const { type, isRequired } = parseColumnType(cursor);
  if (!isRequired) return { kind: 'addColumn', path, type, ifNotExists };
  throw new NunatakError('UNSUPPORTED', `A new column cannot be NOT NULL, since older rows have no value${where()}`);
}

function parseColumnChange(cursor: Cursor): TableChange {
  const { path } = cursor.path(COLUMN);
  if (cursor.takes('DROP NOT NULL')) return { kind: 'allowNulls', path };
  if (cursor.sees('SET NOT NULL')) cursor.refuse('Iceberg does not let a column become NOT NULL');
  if (cursor.peek(1) === 'DEFAULT') cursor.refuse('A column of an Iceberg table of version 2 has no default but NULL');
  if (!cursor.takes('SET DATA TYPE', 'SET TYPE', 'TYPE')) cursor.fail('TYPE or DROP NOT NULL');
  const type = cursor.until(/^(,|USING|COLLATE|NOT)$/, 'a type');
  if (cursor.sees('USING')) cursor.refuse('A column can only be widened, which takes no USING');
  return { kind: 'widenColumn', path, type };
}
