/** The columns of `information_schema`, with DuckDB's names, order and types. */
import type { TableColumn } from '../table.js';

/** A column is text unless a type follows its name. */
function columns(list: string): TableColumn[] {
  return list
    .trim()
    .split(/\s+/)
    .map((item) => {
      const [name = '', type = 'VARCHAR'] = item.split(':');
      return { name, type };
    });
}

/** The first columns of each are the catalog's, the schema's and, but for `schemata`, the table's names. */
export const INFORMATION_TABLES = {
  schemata: columns(`
    catalog_name schema_name schema_owner default_character_set_catalog default_character_set_schema
    default_character_set_name sql_path`),
  tables: columns(`
    table_catalog table_schema table_name table_type self_referencing_column_name reference_generation
    user_defined_type_catalog user_defined_type_schema user_defined_type_name is_insertable_into is_typed commit_action
    TABLE_COMMENT`),
  views: columns(`
    table_catalog table_schema table_name view_definition check_option is_updatable is_insertable_into
    is_trigger_updatable is_trigger_deletable is_trigger_insertable_into`),
  columns: columns(`
    table_catalog table_schema table_name column_name ordinal_position:INTEGER column_default is_nullable data_type
    character_maximum_length:INTEGER character_octet_length:INTEGER numeric_precision:INTEGER
    numeric_precision_radix:INTEGER numeric_scale:INTEGER datetime_precision:INTEGER interval_type
    interval_precision:INTEGER character_set_catalog character_set_schema character_set_name collation_catalog
    collation_schema collation_name domain_catalog domain_schema domain_name udt_catalog udt_schema udt_name scope_catalog
    scope_schema scope_name maximum_cardinality:BIGINT dtd_identifier is_self_referencing:BOOLEAN is_identity:BOOLEAN
    identity_generation identity_start identity_increment identity_maximum identity_minimum identity_cycle:BOOLEAN
    is_generated generation_expression is_updatable:BOOLEAN COLUMN_COMMENT`),
};

const BITS = new Map(
  Object.entries({ TINYINT: 8, SMALLINT: 16, INTEGER: 32, BIGINT: 64, HUGEINT: 128, FLOAT: 24, DOUBLE: 53 }),
);

/** What `columns` says of a numeric type. */
export function numericFacts(type: string): Record<string, number> {
  const [, digits, scale] = /^DECIMAL\((\d+), ?(\d+)\)$/.exec(type) ?? [];
  if (digits) return { numeric_precision: Number(digits), numeric_precision_radix: 10, numeric_scale: Number(scale) };
  const bits = BITS.get(type);
  return bits ? { numeric_precision: bits, numeric_precision_radix: 2, numeric_scale: 0 } : {};
}
