/** `pg_catalog` and `information_schema`, as queries over the base tables of `contents.ts`, whose names begin with `_`. */
import { EMPTY_INFORMATION, EMPTY_TABLES } from './empty-tables.js';
import { selectOf, type Shape } from './shape.js';

/** Oids that PostgreSQL fixes. */
export const [USER_OID, CATALOG_SCHEMA_OID, TABLESPACE_OID] = [10, 11, 1663];

const [OWNER, USER] = [`${USER_OID}`, '_pg_current_user()'];
/** Npgsql tells an array by the name of the function that receives it. */
const RECEIVER = 'if(_element = 0, 8000 + _type_oid, 2400)';
const LISTED = 'FROM _relations WHERE NOT _is_own';

function empty(shapes: Readonly<Record<string, Shape>>): Record<string, string> {
  return Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [name, selectOf(shape)]));
}

export const TABLES: Readonly<Record<string, string>> = {
  ...empty(EMPTY_TABLES),
  pg_am: selectOf(
    { oid: 'oid', text: 'amname amhandler amtype' },
    `FROM (VALUES (2, 'heap', 't'), (403, 'btree', 'i')) t(a, b, c)`,
    {
      oid: 'a',
      amname: 'b',
      amtype: 'c',
    },
  ),
  pg_attribute: selectOf(
    {
      oid: 'attrelid atttypid attcollation',
      text: 'attname attalign attstorage attcompression attidentity attgenerated attmissingval',
      short: 'attlen attnum',
      int: 'attstattarget attndims attcacheoff atttypmod attinhcount',
      bool: 'attbyval attnotnull atthasdef atthasmissing attisdropped attislocal',
      texts: 'attacl attoptions attfdwoptions',
    },
    'FROM _columns JOIN _types ON _type = _type_oid',
    {
      ...{ attrelid: '_of', atttypid: '_type', attname: '_column', attnum: '_position', atttypmod: '_modifier' },
      ...{ attlen: '_length', attndims: '_element <> 0', attnotnull: '_is_required', attislocal: 'true' },
      ...{ attstattarget: '-1', attstorage: "'p'", attcompression: "''", attidentity: "''", attgenerated: "''" },
    },
  ),
  pg_class: selectOf(
    {
      oid: `oid relnamespace reltype reloftype relowner relam relfilenode reltablespace reltoastrelid relrewrite
        relfrozenxid relminmxid`,
      text: 'relname relpersistence relkind relreplident relpartbound',
      int: 'relpages relallvisible',
      real: 'reltuples',
      short: 'relchecks',
      bool: `relhasindex relisshared relhasrules relhastriggers relhassubclass relrowsecurity relforcerowsecurity
        relispopulated relispartition`,
      texts: 'relacl reloptions',
    },
    LISTED,
    {
      ...{ oid: '_oid', relname: '_name', relnamespace: '_in', relkind: '_kind', relowner: OWNER },
      ...{ reltuples: '-1', relpersistence: "'p'", relreplident: "'d'", relispopulated: 'true' },
    },
  ),
  pg_database: selectOf(
    {
      oid: 'oid datdba datfrozenxid datminmxid dattablespace',
      text: 'datname datlocprovider datcollate datctype daticulocale datcollversion',
      int: 'encoding datconnlimit',
      bool: 'datistemplate datallowconn',
      texts: 'datacl',
    },
    'FROM _catalogs',
    {
      ...{ oid: '_catalog_oid', datname: '_catalog', datdba: OWNER, dattablespace: `${TABLESPACE_OID}`, encoding: '6' },
      ...{ datlocprovider: "'c'", datcollate: "'C'", datctype: "'C'", datconnlimit: '-1', datallowconn: 'true' },
    },
  ),
  pg_get_keywords: `SELECT keyword_name AS word, if(keyword_category = 'reserved', 'R', 'U') AS catcode,
    keyword_category AS catdesc FROM duckdb_keywords()`,
  pg_matviews: selectOf(
    { text: 'schemaname matviewname matviewowner tablespace definition', bool: 'hasindexes ispopulated' },
    `${LISTED} AND _kind = 'm'`,
    { schemaname: '_schema', matviewname: '_name', matviewowner: USER, ispopulated: 'true' },
  ),
  pg_namespace: selectOf({ oid: 'oid nspowner', text: 'nspname', texts: 'nspacl' }, 'FROM _schemas', {
    oid: '_schema_oid',
    nspname: '_schema_name',
    nspowner: OWNER,
  }),
  pg_proc: selectOf(
    {
      oid: 'oid pronamespace proowner prolang provariadic prorettype',
      text: 'proname prosupport prokind provolatile proparallel proargdefaults prosrc probin prosqlbody',
      real: 'procost prorows',
      bool: 'prosecdef proleakproof proisstrict proretset',
      short: 'pronargs pronargdefaults',
      oids: 'proargtypes proallargtypes protrftypes',
      texts: 'proargmodes proargnames proconfig proacl',
    },
    `FROM (SELECT DISTINCT ${RECEIVER} AS id, if(_element = 0, _type_name || 'recv', 'array_recv') AS name FROM _types)`,
    {
      oid: 'id',
      proname: 'name',
      pronamespace: `${CATALOG_SCHEMA_OID}`,
      proowner: OWNER,
      prokind: "'f'",
      prorettype: '17',
      proargtypes: '[]',
    },
  ),
  pg_roles: selectOf(
    {
      oid: 'oid',
      text: 'rolname rolpassword rolvaliduntil',
      bool: 'rolsuper rolinherit rolcreaterole rolcreatedb rolcanlogin rolreplication rolbypassrls',
      int: 'rolconnlimit',
      texts: 'rolconfig',
    },
    '',
    { oid: OWNER, rolname: USER, rolinherit: 'true', rolcanlogin: 'true', rolconnlimit: '-1' },
  ),
  pg_settings: selectOf(
    {
      text: 'name setting unit category short_desc extra_desc context vartype source min_val max_val boot_val reset_val',
    },
    'FROM _settings',
    { name: '_setting', setting: '_value', context: "'user'", vartype: "'string'" },
  ),
  pg_tables: selectOf(
    { text: 'schemaname tablename tableowner tablespace', bool: 'hasindexes hasrules hastriggers rowsecurity' },
    `${LISTED} AND _kind = 'r'`,
    { schemaname: '_schema', tablename: '_name', tableowner: USER },
  ),
  pg_tablespace: selectOf({ oid: 'oid spcowner', text: 'spcname', texts: 'spcacl spcoptions' }, '', {
    oid: `${TABLESPACE_OID}`,
    spcname: "'pg_default'",
    spcowner: OWNER,
  }),
  pg_timezone_names: 'FROM pg_timezone_names()',
  pg_type: selectOf(
    {
      oid: 'oid typnamespace typowner typrelid typelem typarray typbasetype typcollation typreceive',
      text: 'typname typtype typcategory typdelim typinput typoutput typsend typalign typstorage typdefault',
      short: 'typlen',
      int: 'typtypmod typndims',
      bool: 'typbyval typispreferred typisdefined typnotnull',
      texts: 'typacl',
    },
    'FROM _types',
    {
      ...{ oid: '_type_oid', typname: '_type_name', typelem: '_element', typarray: '_array', typlen: '_length' },
      ...{ typnamespace: `${CATALOG_SCHEMA_OID}`, typowner: OWNER, typtype: "'b'", typcategory: '_category' },
      ...{ typdelim: "','", typtypmod: '-1', typisdefined: 'true' },
      typinput: `if(_element = 0, _type_name || 'in', 'array_in')`,
      typreceive: RECEIVER,
    },
  ),
  pg_user: selectOf(
    { text: 'usename passwd valuntil', oid: 'usesysid', bool: 'usecreatedb usesuper userepl usebypassrls' },
    '',
    {
      usename: USER,
      usesysid: OWNER,
    },
  ),
  pg_views: `SELECT _schema AS schemaname, _name AS viewname, ${USER} AS viewowner, _definition AS definition
    FROM _relations LEFT JOIN _views ON _oid = _view WHERE _kind = 'v'`,
};

const NAMES = { table_catalog: '_pg_current_database()', table_schema: '_schema', table_name: '_name' };
const TABLE = Object.keys(NAMES).join(' ');

export const INFORMATION: Readonly<Record<string, string>> = {
  ...empty(EMPTY_INFORMATION),
  character_sets: selectOf({ text: 'character_set_catalog character_set_schema character_set_name' }, '', {
    character_set_name: "'UTF8'",
  }),
  columns: selectOf(
    {
      text: `${TABLE} column_name column_default is_nullable data_type collation_name domain_name udt_catalog udt_schema
        udt_name is_identity identity_generation is_generated generation_expression is_updatable`,
      int: `ordinal_position character_maximum_length character_octet_length numeric_precision numeric_precision_radix
        numeric_scale datetime_precision`,
    },
    'FROM _columns JOIN _relations ON _of = _oid JOIN _types ON _type = _type_oid ORDER BY _schema, _name, _position',
    {
      ...{
        ...NAMES,
        column_name: '_column',
        ordinal_position: '_position',
        is_nullable: `if(_is_required, 'NO', 'YES')`,
      },
      ...{ udt_catalog: NAMES.table_catalog, udt_schema: "'pg_catalog'", udt_name: '_type_name' },
      ...{
        is_identity: "'NO'",
        is_generated: "'NEVER'",
        character_maximum_length: 'NULL',
        character_octet_length: 'NULL',
      },
      data_type: `if(_element = 0, _title, 'ARRAY')`,
      numeric_precision: `CASE WHEN _type_name = 'numeric' THEN nullif(_modifier, -1) >> 16
        WHEN _type_name = 'float4' THEN 24 WHEN _type_name = 'float8' THEN 53 WHEN _category = 'N' THEN 8 * _length END`,
      numeric_precision_radix: `CASE WHEN _type_name = 'numeric' THEN 10 WHEN _category = 'N' THEN 2 END`,
      numeric_scale: `CASE WHEN _type_name = 'numeric' THEN (nullif(_modifier, -1) - 4) & 65535
        WHEN _type_name LIKE 'int_' THEN 0 END`,
      datetime_precision: `CASE WHEN _type_name = 'date' THEN 0 WHEN _category IN ('D', 'T') THEN 6 END`,
    },
  ),
  schemata: selectOf(
    { text: 'catalog_name schema_name schema_owner default_character_set_name sql_path' },
    'FROM _schemas',
    {
      catalog_name: NAMES.table_catalog,
      schema_name: '_schema_name',
      schema_owner: USER,
    },
  ),
  tables: selectOf({ text: `${TABLE} table_type is_insertable_into is_typed commit_action` }, LISTED, {
    ...NAMES,
    table_type: `CASE _kind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'BASE TABLE' END`,
    is_insertable_into: `if(_kind = 'r', NULL, 'NO')`,
    is_typed: "'NO'",
  }),
  views: selectOf(
    { text: `${TABLE} view_definition check_option is_updatable is_insertable_into` },
    `FROM _relations LEFT JOIN _views ON _oid = _view WHERE _kind = 'v'`,
    {
      ...NAMES,
      view_definition: '_definition',
      check_option: "'NONE'",
      is_updatable: "'NO'",
      is_insertable_into: "'NO'",
    },
  ),
};
