-- counts, sums and extremes merge from partial states, also from tasks without rows
SELECT tiny, count(*), count_star(), count(word), count_if(flag), countif(flag), sum(big), sum(price), sum(exact), sum(ratio),
  sum(flag), avg(big), avg(price), mean(unsigned), avg(moment), avg(to_hours(wide)), min(word), max(items), min(pair),
  max(ratio), min(wide, 3), max(word, 2), bit_and(wide), bit_or(wide), bit_xor(big), bool_and(flag), bool_or(flag),
  bitstring_agg(wide, 0, 200), product(tiny), fsum(single), kahan_sum(single), sumkahan(single), favg(single),
  approx_count_distinct(wide), sum(wide) FILTER (id < 0), max(word) FILTER (id = 7)
FROM lines GROUP BY tiny

-- statistics merge from partial states
SELECT flag, corr(wide, id), covar_pop(wide, id), covar_samp(wide, id), entropy(word), kurtosis(wide), kurtosis_pop(wide),
  regr_avgx(wide, id), regr_avgy(wide, id), regr_count(wide, id), regr_intercept(wide, id), regr_r2(wide, id),
  regr_slope(wide, id), regr_sxx(wide, id), regr_sxy(wide, id), regr_syy(wide, id), sem(wide), skewness(wide), stddev(wide),
  stddev_pop(wide), stddev_samp(wide), var_pop(price), var_samp(price), variance(price)
FROM lines GROUP BY flag

-- the rows at extremes merge from partial states
SELECT flag, arg_max(word, id), arg_max_null(word, id), arg_max_nulls_last(word, id), arg_min(items, id),
  arg_min_null(pair, id), arg_min_nulls_last(price, id), argmax(day, id), argmin(big, -id), max_by(word, id, 3),
  min_by(wide, id, 2), arg_max(id::HUGEINT << 70, id::HUGEINT << 66)
FROM orders GROUP BY flag

-- quantiles keep their parameters
SELECT flag, median(wide), median(price), median(word), mad(wide), quantile(wide, 0.3), quantile_cont(price, [0.1, 0.9]),
  quantile_disc(day, 0.75), quantile_cont(moment, 0.25), quantile_disc(wide, -0.25),
  percentile_cont(0.2) WITHIN GROUP (ORDER BY wide DESC), percentile_disc([0.2, 0.6]) WITHIN GROUP (ORDER BY wide DESC)
FROM lines GROUP BY flag

-- histograms and modes count over all tasks
SELECT flag, histogram(word), histogram(wide, [10, 100]), histogram_exact(tiny, [0, 1]), mode(skewed) FROM lines GROUP BY flag

-- ordered aggregates see their rows in order
SELECT tiny, list(word ORDER BY id DESC), array_agg(pair ORDER BY id), string_agg(word, '-' ORDER BY id),
  group_concat(word ORDER BY word DESC NULLS FIRST), listagg(word, '' ORDER BY ratio, id), first(word ORDER BY id),
  last(price ORDER BY id), any_value(day ORDER BY id), arbitrary(items ORDER BY id DESC), mode(word ORDER BY id)
FROM orders GROUP BY tiny

-- ordered aggregates follow a collation
SELECT tiny, string_agg(word, '-' ORDER BY word COLLATE NOCASE, id), first(id ORDER BY word COLLATE NOCASE DESC, id),
  lower(min(word COLLATE NOCASE)), lower(max(word COLLATE NOCASE)), lower(arg_max(word, word COLLATE NOCASE))
FROM orders GROUP BY tiny

-- unordered lists hold every value, and keep their separator
SELECT tiny, list_sort(list(word)), list_sort(string_split(string_agg(word, '|'), '|')), first(tiny), last(tiny), any_value(tiny)
FROM lines GROUP BY tiny

-- approximate aggregates are exact where there is little to approximate
SELECT approx_quantile(skewed, 0.3), reservoir_quantile(skewed, 0.3), approx_top_k(skewed, 1) FROM lines

-- aggregates over no rows give one row
SELECT count(*), sum(big), avg(price), min(word), list(id), string_agg(word), median(wide), bool_and(flag), histogram(tiny),
  stddev(wide), regr_count(id, wide), entropy(word), approx_count_distinct(id), product(id), count_if(flag), first(pair)
FROM lines WHERE wide + id < 0

-- DISTINCT aggregates count a value once, whichever tasks hold it
SELECT count(DISTINCT word), sum(DISTINCT tiny), avg(DISTINCT price), count(DISTINCT word COLLATE NOCASE), count(DISTINCT ratio),
  list(DISTINCT tiny ORDER BY tiny), count(DISTINCT (tiny, flag)), count(*)
FROM lines WHERE id > 9

-- states that the user exports can be combined
SELECT finalize(combine_aggr(total)), finalize(combine_aggr(middle))
FROM (SELECT sum(big) EXPORT_STATE AS total, avg(wide) EXPORT_STATE AS middle FROM lines GROUP BY tiny)

-- the rarer aggregates
SELECT flag, decimal_average(price), lttb(id::DOUBLE, coalesce(wide, 0)::DOUBLE, 4 ORDER BY id) FROM orders GROUP BY flag

-- an object is built of VARIANT values
-- @fallback VARIANT
SELECT len(json_keys(variant_group_object(id::VARCHAR, wide::VARIANT)::JSON)) FROM orders

-- macros over aggregates
SELECT flag, geomean(wide + 1), wavg(wide, id), json_array_length(json_group_array(word)) FROM lines GROUP BY flag

-- grouping sets over no rows keep their grand total
SELECT tiny, flag, count(*), sum(big), grouping(tiny, flag) FROM lines WHERE wide + id < 0 GROUP BY CUBE (tiny, flag)

-- a rollup of holistic, ordered and DISTINCT aggregates
SELECT tiny, flag, median(wide), count(DISTINCT word), string_agg(word ORDER BY id) FROM orders GROUP BY ROLLUP (tiny, flag)

-- a rollup of mergeable aggregates of many types
SELECT tiny, flag, avg(price), sum(big), min(word), max(day), max(items), bool_or(flag), var_pop(wide), min(to_days(wide::INT))
FROM lines GROUP BY ROLLUP (tiny, flag)

-- a constant is a group key
SELECT 1 AS one, 'a' AS letter, count(*) FROM lines GROUP BY one, letter

-- an aggregate that nothing reads still makes one row
SELECT 1 FROM (SELECT sum(wide) FROM lines), orders WHERE id < 50
