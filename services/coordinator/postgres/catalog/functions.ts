/**
 * PostgreSQL's functions about its catalog, as DuckDB's macros. Each is made with `_pg_` before its name. No column of a base
 * table is named as one of PostgreSQL's, so a subquery here never captures an argument.
 */
import { quoteText } from '../../../../lib/sql/quote.js';
import { literalOf } from '../../../../lib/sql/parsing/text-casts.js';
import { ALL_NAMES, SERVER_VERSION, show } from '../session/settings.js';
import { TYPES } from '../values/types.js';
import type { Asker } from './contents.js';

export const PREFIX = '_pg_';

const each = (names: string, macro: string): Record<string, string> =>
  Object.fromEntries(names.split(/\s+/).map((name) => [name, macro]));
const upTo = (most: number, body: string): string =>
  Array.from({ length: most }, (_, at) => `(${['a', 'b', 'c', 'd'].slice(0, at + 1).join(', ')}) AS ${body}`).join(
    ', ',
  );
const lookUp = (value: string, table: string, test: string): string =>
  `(SELECT min(${value}) FROM ${table} WHERE ${test})`;
const required = (call: string, what: string): string =>
  `(x) AS CASE WHEN x IS NOT NULL THEN coalesce(try_cast(x AS UINTEGER), ${PREFIX}${call}(x), error('${what} "' || x || '" does not exist')) END`;
const NO_TEXT = 'CAST(NULL AS VARCHAR)';

const TYPE_NAMES = TYPES.flatMap(({ name, title, oid }) => [[name, oid] as const, [title, oid] as const]);

function mapOf(entries: readonly (readonly [string | number, string | number])[]): string {
  const members = [...new Map(entries)].map(([key, value]) => `${literalOf(key)}: ${literalOf(value)}`);
  return `(MAP {${members.join(', ')}})`;
}

/** The overload for this many values. Each takes the place of the next `%` and the letter after that. */
function formatOf(count: number): string {
  const values = Array.from({ length: count }, (_, at) => `v${at}`);
  const pattern = `replace(pattern, '%%', chr(1))`;
  const text = (at: number): string =>
    `replace(coalesce(regexp_split_to_array(${pattern}, '%.')[${at + 1}], ''), chr(1), '%')`;
  const items = values.map(
    (value, at) => `_pg_format_item(regexp_extract_all(${pattern}, '%.')[${at + 1}], ${value}) || ${text(at + 1)}`,
  );
  return `(pattern, ${values.join(', ')}) AS ${text(0)} || ${items.join(' || ')}`;
}

/** DuckDB has these too, or a column may be so named, so they do not make a query the catalog's. */
export const SHARED_NAMES = /^(format|user)$/;

/** They are written without brackets too. */
export const KEYWORDS = /^(current_(user|role|catalog|schema)|(session_)?user)$/;

export const FUNCTIONS: Readonly<Record<string, string | ((asker: Asker) => string)>> = {
  version: `() AS 'PostgreSQL ${SERVER_VERSION} (Nunatak), 64-bit'`,
  ...Object.fromEntries(
    ['current_user', 'current_role', 'session_user', 'user'].map((name) => [
      name,
      ({ principal }: Asker): string => `() AS ${quoteText(principal.user)}`,
    ]),
  ),
  current_database: ({ settings }) => `() AS ${quoteText(settings.catalog)}`,
  current_catalog: '() AS _pg_current_database()',
  current_schema: ({ values }) => `() AS ${quoteText(show(values, 'schema'))}`,
  current_schemas: `(x) AS if(CAST(x AS BOOLEAN), ['pg_catalog', _pg_current_schema()], [_pg_current_schema()])`,
  current_setting: ({ values }) => `(x, y := false) AS
    coalesce(${mapOf(ALL_NAMES.map((name) => [name, show(values, name)]))}[lower(x)], if(y, NULL, error('There is no setting ' || x)))`,
  // The session makes the change.
  set_config: '(x, y, z) AS CAST(y AS VARCHAR)',
  pg_backend_pid: ({ processId }) => `() AS ${processId}`,
  pg_client_encoding: `() AS 'UTF8'`,
  pg_encoding_to_char: `(x) AS 'UTF8'`,
  pg_is_in_recovery: '() AS false',
  pg_my_temp_schema: '() AS CAST(0 AS UINTEGER)',
  pg_advisory_unlock_all: `() AS ''`,
  pg_get_userbyid: '(x) AS _pg_current_user()',
  pg_get_viewdef: upTo(2, lookUp('_definition', '_views', '_view = _pg_regclass(a)')),
  pg_table_is_visible: `(x) AS ${lookUp('_is_visible', '_relations', '_oid = x')}`,
  ...each('pg_type_is_visible pg_function_is_visible pg_collation_is_visible pg_opclass_is_visible', '(x) AS true'),
  ...each('pg_is_other_temp_schema pg_relation_is_publishable', '(x) AS false'),
  // What the user may not read is not listed. Whether a table can be written is not known until it is opened.
  ...each(
    'has_table_privilege has_any_column_privilege has_column_privilege has_schema_privilege has_database_privilege pg_has_role',
    ['b', 'c', 'd']
      .map(
        (last, at) =>
          `(${'abcd'
            .slice(0, at + 2)
            .split('')
            .join(', ')}) AS if(${last} ~* 'select|usage|connect|member', true, NULL)`,
      )
      .join(', '),
  ),
  ...each(
    `obj_description col_description shobj_description pg_get_expr pg_get_indexdef pg_get_constraintdef pg_get_ruledef
      pg_get_triggerdef pg_get_partkeydef pg_get_serial_sequence pg_get_statisticsobjdef_columns pg_get_functiondef
      pg_get_function_result pg_get_function_arguments pg_get_function_identity_arguments pg_tablespace_location`,
    upTo(3, NO_TEXT),
  ),
  ...each(
    'pg_table_size pg_relation_size pg_total_relation_size pg_indexes_size pg_database_size pg_tablespace_size',
    upTo(2, 'CAST(NULL AS BIGINT)'),
  ),
  format_type: `(x, y) AS CASE WHEN x IS NOT NULL THEN regexp_replace(coalesce(${lookUp('_title', '_types', '_type_oid = x')}, '???'),
    '^numeric', if(y >= 4, 'numeric(' || (CAST(y AS INTEGER) >> 16) || ',' || ((CAST(y AS INTEGER) - 4) & 65535) || ')', 'numeric')) END`,
  quote_ident: `(x) AS if(regexp_full_match(x, '[a-z_][a-z0-9_]*') AND x NOT IN (SELECT keyword_name FROM duckdb_keywords()
    WHERE keyword_category <> 'unreserved'), x, '"' || replace(x, '"', '""') || '"')`,
  quote_literal: `(x) AS '''' || replace(CAST(x AS VARCHAR), '''', '''''') || ''''`,
  parse_ident: `(x) AS list_transform(regexp_extract_all(x, '"(?:[^"]|"")*"|[^.\\s]+'),
    lambda part: if(part[1] = '"', replace(part[2:-2], '""', '"'), lower(part)))`,
  format_item: `(kind, x) AS CASE kind WHEN '%s' THEN coalesce(CAST(x AS VARCHAR), '') WHEN '%I' THEN _pg_quote_ident(CAST(x AS VARCHAR))
    WHEN '%L' THEN coalesce(_pg_quote_literal(x), 'NULL') ELSE if(kind IS NULL, '', error('format takes only %s, %I and %L')) END`,
  format: [1, 2, 3, 4, 5, 6].map(formatOf).join(', '),
  array_upper: '(x, y) AS nullif(len(x), 0)',
  array_lower: '(x, y) AS if(len(x) > 0, 1, NULL)',
  array_remove: '(x, y) AS list_filter(x, lambda item: item IS DISTINCT FROM y)',
  // In a select list, DuckDB's own gives a list.
  series_rows: '(x, y, z := 1) AS unnest(generate_series(x, y, z))',
  _pg_expandarray: '(a) AS unnest(list_transform(a, lambda item, place: {x: item, n: place}))',

  // A name is found whatever its case, as it is in a query.
  bare_name: `(x) AS lower(replace(regexp_replace(CAST(x AS VARCHAR), '"((?:[^"]|"")*)"', '\\1', 'g'), '""', '"'))`,
  to_regclass: `(x) AS (SELECT arg_max(_oid, contains(CAST(x AS VARCHAR), _name)) FROM (SELECT _oid, _name,
    unnest([lower(_schema || '.' || _name), if(_is_visible, lower(_name), NULL)]) AS _key FROM _relations)
    WHERE _key = _pg_bare_name(x))`,
  to_regtype: `(x) AS ${mapOf([...TYPE_NAMES, ['int', 23], ['float', 701], ['decimal', 1700], ['trigger', 2279]])}
    [replace(_pg_bare_name(x), 'pg_catalog.', '')]::UINTEGER`,
  to_regnamespace: `(x) AS ${lookUp('_schema_oid', '_schemas', 'lower(_schema_name) = _pg_bare_name(x)')}`,
  regclass: required('to_regclass', 'Table'),
  regtype: required('to_regtype', 'Type'),
  regnamespace: required('to_regnamespace', 'Schema'),
  regclass_name: `(x) AS ${lookUp(`if(_is_visible, '', _pg_quote_ident(_schema) || '.') || _pg_quote_ident(_name)`, '_relations', '_oid = x')}`,
  regtype_name: `(x) AS ${mapOf(TYPES.map(({ oid, title }) => [oid, title]))}[x]`,
  regtype_names: '(x) AS list_transform(x, lambda item: _pg_regtype_name(item))',
  regnamespace_name: `(x) AS ${lookUp('_pg_quote_ident(_schema_name)', '_schemas', '_schema_oid = x')}`,
  regproc: `(x) AS replace(CAST(x AS VARCHAR), 'pg_catalog.', '')`,
};
