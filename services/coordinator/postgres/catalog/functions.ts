/**
 * PostgreSQL's functions about its catalog, as DuckDB's macros. Each is made with `_pg_` before its name. No column of a base
 * table is named as one of PostgreSQL's, so a subquery here never captures an argument.
 */
import { quoteText } from '../../../../lib/sql/quote.js';
import { SERVER_VERSION, show } from '../session/settings.js';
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

/** They are written without brackets too. */
export const KEYWORDS = /^(current_(user|role|catalog|schema)|session_user)$/;

export const FUNCTIONS: Readonly<Record<string, string | ((asker: Asker) => string)>> = {
  version: `() AS 'PostgreSQL ${SERVER_VERSION} (Nunatak), 64-bit'`,
  ...Object.fromEntries(
    ['current_user', 'current_role', 'session_user'].map((name) => [
      name,
      ({ principal }: Asker): string => `() AS ${quoteText(principal.user)}`,
    ]),
  ),
  current_database: ({ settings }) => `() AS ${quoteText(settings.catalog)}`,
  current_catalog: '() AS _pg_current_database()',
  current_schema: ({ values }) => `() AS ${quoteText(show(values, 'schema'))}`,
  current_schemas: `(x) AS if(CAST(x AS BOOLEAN), ['pg_catalog', _pg_current_schema()], [_pg_current_schema()])`,
  current_setting: `(x, y := false) AS coalesce(${lookUp('_value', '_settings', '_setting = lower(x)')},
    if(y, NULL, error('There is no setting ' || x)))`,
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
  array_upper: '(x, y) AS nullif(len(x), 0)',
  array_lower: '(x, y) AS if(len(x) > 0, 1, NULL)',
  array_remove: '(x, y) AS list_filter(x, lambda item: item IS DISTINCT FROM y)',
  // In a select list, DuckDB's own gives a list.
  series_rows: '(x, y, z := 1) AS unnest(generate_series(x, y, z))',
  _pg_expandarray: '(a) AS unnest(list_transform(a, lambda item, place: {x: item, n: place}))',

  // A name is found whatever its case, as it is in a query.
  bare_name: `(x) AS lower(replace(regexp_replace(CAST(x AS VARCHAR), '"((?:[^"]|"")*)"', '\\1', 'g'), '""', '"'))`,
  to_regclass: `(x) AS (SELECT arg_max(_oid, contains(CAST(x AS VARCHAR), _name)) FROM _relations WHERE _pg_bare_name(x) IN
    (lower(_schema || '.' || _name), if(_is_visible, lower(_name), NULL)))`,
  to_regtype: `(x) AS ${lookUp('_type_oid', '_types', `replace(_pg_bare_name(x), 'pg_catalog.', '') IN (_type_name, _title)`)}`,
  to_regnamespace: `(x) AS ${lookUp('_schema_oid', '_schemas', 'lower(_schema_name) = _pg_bare_name(x)')}`,
  regclass: required('to_regclass', 'Table'),
  regtype: required('to_regtype', 'Type'),
  regnamespace: required('to_regnamespace', 'Schema'),
  regclass_name: `(x) AS ${lookUp(`if(_is_visible, '', _pg_quote_ident(_schema) || '.') || _pg_quote_ident(_name)`, '_relations', '_oid = x')}`,
  regtype_name: `(x) AS ${lookUp('_title', '_types', '_type_oid = x')}`,
  regnamespace_name: `(x) AS ${lookUp('_pg_quote_ident(_schema_name)', '_schemas', '_schema_oid = x')}`,
  regproc: `(x) AS replace(CAST(x AS VARCHAR), 'pg_catalog.', '')`,
};
