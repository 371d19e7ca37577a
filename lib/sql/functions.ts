/** What we need to know about DuckDB's functions. A test compares these lists with DuckDB's own catalog. */

const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

export const AGGREGATES = words(`
  any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last arg_min
  arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg bool_and bool_or
  combine_aggr corr count count_if count_star countif covar_pop covar_samp decimal_average entropy favg first fsum
  group_concat histogram histogram_exact kahan_sum kurtosis kurtosis_pop last list listagg lttb mad max max_by mean median
  min min_by mode product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2
  regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop stddev_samp string_agg sum
  sum_no_overflow sumkahan var_pop var_samp variance variant_group_object`);

/** Aggregates whose result does not depend on the order of their rows, as long as no floating point is added up. */
export const ORDERLESS_AGGREGATES = words(`
  approx_count_distinct avg bit_and bit_or bit_xor bool_and bool_or count count_if count_star countif max min sum
  sum_no_overflow`);

export const VOLATILE = words(`
  current_connection_id current_query current_query_id current_transaction_id currval error gen_random_uuid nextval random
  setseed setval sleep_ms stats uuid uuidv4 uuidv7 vector_type write_log`);

/** Functions, macros and bare keywords whose value is fixed when a query is planned, and differs the next time. */
export const READS_CLOCK = words(`
  age ago current_date current_localtime current_localtimestamp current_time current_timestamp get_current_time
  get_current_timestamp localtime localtimestamp now pg_conf_load_time pg_postmaster_start_time today transaction_timestamp
  txid_current`);

/** Scalar functions that make a time with a zone from arguments that have none, and do not read the clock. */
export const ZONED_FUNCTIONS = words('make_timestamptz timezone to_timestamp uuid_extract_timestamp');

/** Scalar functions whose result is as large as an argument says. */
export const AMPLIFYING = words('array_resize bitstring generate_series list_resize lpad range repeat rpad');

/** Table functions that touch no file, setting or other query. */
export const SAFE_TABLE_FUNCTIONS = words(`
  duckdb_functions duckdb_keywords duckdb_types generate_series icu_calendar_names json_each json_tree pg_timezone_names
  pragma_collations pragma_version range repeat repeat_row test_all_types unnest`);

/** Table functions whose first argument names a table, which then has to be one of the catalog's. */
export const TABLE_FUNCTIONS_OVER_A_TABLE = words('histogram histogram_values query_table');

/** Scalar functions and macros that bind SQL text, or show or change the engine's own state. */
export const FORBIDDEN_FUNCTIONS = words(`
  current_query get_block_size json_serialize_plan pg_get_constraintdef pg_get_viewdef write_log`);
