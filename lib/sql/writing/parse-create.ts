import { unquote } from '../parsing/tokens.js';
import type { Cursor } from './cursor.js';
import { parseColumnType, parsePartitioning, parseProperties } from './parse-table-parts.js';
import type { ColumnDefinition, CreateMaterializedView, CreateTable, CreateView } from './write-statement.js';
import type { Fragment, Name, WriteStatement } from './write-statement.js';

type Head = Pick<CreateTable, 'name' | 'ifExists'>;

const CREATED = ['table', 'view', 'materialized view', 'schema'] as const;
const TABLE_CONSTRAINT = /^(PRIMARY KEY|FOREIGN KEY|UNIQUE \(|CHECK \(|CONSTRAINT .+)$/;

/** What follows CREATE. */
export function parseCreate(cursor: Cursor): WriteStatement {
  const replaces = cursor.takes('OR REPLACE');
  if (/^(TEMP|TEMPORARY|LOCAL|GLOBAL)$/.test(cursor.peek()))
    cursor.refuse('Nothing can be temporary, since the server keeps no session');
  const what = CREATED.find((noun) => cursor.takes(noun.toUpperCase()));
  if (!what) return cursor.refuse('CREATE takes a TABLE, a VIEW, a MATERIALIZED VIEW or a SCHEMA');
  if (replaces && what === 'schema') cursor.refuse('A schema cannot be replaced. Write CREATE SCHEMA IF NOT EXISTS.');
  if (replaces && cursor.sees('IF NOT EXISTS')) cursor.fail('OR REPLACE or IF NOT EXISTS, and not both');
  const ifExists = replaces ? 'replace' : cursor.takes('IF NOT EXISTS') ? 'keep' : 'fail';
  const head = { name: cursor.path(`a ${what}'s name`), ifExists } as const;
  if (what === 'schema') return { kind: 'createSchema', ...head };
  if (what === 'materialized view') return parseMaterializedView(cursor, head);
  return what === 'view' ? parseView(cursor, head) : parseTable(cursor, head);
}

function parseView(cursor: Cursor, head: Head): CreateView {
  const columns = parseNames(cursor);
  cursor.expect('AS');
  return { kind: 'createView', ...head, columns, query: cursor.until(undefined, 'a query') };
}

function parseNames(cursor: Cursor): Name[] {
  return cursor.sees('(') ? cursor.each('columns', (item) => item.name("a column's name")) : [];
}

function parseMaterializedView(cursor: Cursor, head: Head): CreateMaterializedView {
  const columns = parseNames(cursor);
  let partitionBy: CreateTable['partitionBy'] | undefined;
  let interval: string | undefined;
  while (!cursor.takes('AS')) {
    if (!partitionBy && cursor.takes('PARTITIONED BY')) partitionBy = parsePartitioning(cursor);
    else if (interval === undefined && cursor.takes('REFRESH')) interval = parseEvery(cursor);
    else cursor.fail("PARTITIONED BY (...), REFRESH EVERY INTERVAL '5 minutes', or AS and a query");
  }
  const query = cursor.until(undefined, 'a query');
  return { kind: 'createMaterializedView', ...head, columns, partitionBy: partitionBy ?? [], interval, query };
}

function parseEvery(cursor: Cursor): string {
  const example = "EVERY INTERVAL '5 minutes'";
  if (!cursor.takes('EVERY INTERVAL')) cursor.fail(example);
  const amount = unquote(cursor.text(/^('[^']*'|\d+)$/, example));
  return /^(AS|PARTITIONED)$/.test(cursor.peek()) ? amount : `${amount} ${cursor.text(/^[a-z]+$/i, 'AS and a query')}`;
}

function parseTable(cursor: Cursor, head: Head): CreateTable {
  const columns = cursor.sees('(') ? cursor.each('columns', parseColumn) : [];
  let partitionBy: CreateTable['partitionBy'] | undefined;
  let properties: CreateTable['properties'] | undefined;
  while (!cursor.isDone && !cursor.sees('AS')) {
    if (!partitionBy && cursor.takes('PARTITIONED BY')) partitionBy = parsePartitioning(cursor);
    else if (!properties && cursor.takes('WITH', 'TBLPROPERTIES')) properties = parseProperties(cursor);
    else if (cursor.sees('SORTED BY')) cursor.refuse('SORTED BY is not supported. Use OPTIMIZE ... ZORDER BY.');
    else cursor.fail('PARTITIONED BY (...), WITH (properties), AS query or the end of the statement');
  }
  const table = { kind: 'createTable', ...head, columns, partitionBy: partitionBy ?? [] } as const;
  if (cursor.takes('AS'))
    return { ...table, properties: properties ?? {}, ...withoutDataClause(cursor.until(undefined, 'a query')) };
  if (columns.length === 0) cursor.fail('columns in brackets, or AS and a query');
  return { ...table, properties: properties ?? {}, hasData: false };
}

function withoutDataClause(query: Fragment): Pick<CreateTable, 'query' | 'hasData'> {
  const ending = query.slice(-3).map(({ word }) => word);
  if (query.length > 3 && ending.join(' ') === 'WITH NO DATA') return { query: query.slice(0, -3), hasData: false };
  return { query: ending.slice(1).join(' ') === 'WITH DATA' ? query.slice(0, -2) : query, hasData: true };
}

function parseColumn(cursor: Cursor): ColumnDefinition {
  if (TABLE_CONSTRAINT.test(`${cursor.peek()} ${cursor.peek(1)}`))
    cursor.refuse('An Iceberg table has no constraint but NOT NULL');
  const name = cursor.name("a column's name");
  return cursor.isDone ? { ...name, isRequired: false } : { ...name, ...parseColumnType(cursor) };
}
