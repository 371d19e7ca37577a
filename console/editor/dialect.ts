import { SQLDialect } from '@codemirror/lang-sql';
import { quoteName } from '../../lib/sql/quote.js';

/** DuckDB's reserved words are all here, so that a name that is one gets quotes. */
const KEYWORDS =
  `all alter analyse analyze and anti any array as asc asof asymmetric at authorization between binary both by cache cancel case
  cast check collate collation column columns concurrently constraint create cross cube default deferrable delete desc describe distinct do drop else end
  escape estimate except exclude exists explain false fetch filter first following for foreign freeze from full glob group grouping having if
  ilike in initially inner insert intersect interval into is isnull join lambda last lateral leading left like limit matched materialized merge
  natural not notnull null nulls offset on only optimize or order outer over overlaps partition partitioned pivot pivot_longer pivot_wider placing
  positional preceding primary qualify recursive references refresh rename replace reset returning right rollup rows sample schema select semi set
  show similar some summarize symmetric table tables tablesample then to trailing true truncate try_cast unbounded undrop union unique unpack unpivot
  update use using vacuum values variadic verbose view when where window with zorder`.split(/\s+/);

const TYPES =
  `bigint bit blob boolean date decimal double float hugeint integer json map smallint struct time timestamp timestamptz tinyint
  ubigint uinteger uuid varchar variant`.split(/\s+/);

export const FUNCTIONS =
  `abs any_value approx_count_distinct approx_quantile arg_max arg_min avg bool_and bool_or ceil coalesce concat
  concat_ws contains corr count count_if date_add date_diff date_part date_trunc dense_rank epoch first_value floor generate_series greatest
  hash histogram json_extract json_extract_string lag last_value lead least length list list_contains list_filter list_transform ln lower
  make_date max md5 median min mode now ntile nullif quantile_cont random range rank regexp_extract regexp_matches regexp_replace round
  row_number split_part sqrt starts_with stddev strftime string_agg string_split strptime substring sum time_bucket trim typeof unnest upper`.split(
    /\s+/,
  );

export const DIALECT = SQLDialect.define({
  keywords: KEYWORDS.join(' '),
  types: TYPES.join(' '),
  doubleDollarQuotedStrings: true,
  caseInsensitiveIdentifiers: true,
});

/** A name as a person would write it: in quotes only where it needs them. */
export function writeName(...path: string[]): string {
  const isPlain = (name: string): boolean => /^[a-z_]\w*$/i.test(name) && !KEYWORDS.includes(name.toLowerCase());
  return path.map((name) => (isPlain(name) ? name : quoteName(name))).join('.');
}
