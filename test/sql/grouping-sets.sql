-- a rollup needs no aggregate
SELECT word, flag FROM orders GROUP BY ROLLUP (word, flag)

-- a cube without aggregates tells its sets apart
SELECT tiny % 2 AS odd, flag, grouping(flag, tiny % 2), grouping_id(flag) FROM lines GROUP BY CUBE (tiny % 2, flag)
HAVING grouping(tiny % 2) = 0 OR flag

-- sets without aggregates may repeat, and their keys may be nested
SELECT pair, items, rank() OVER (ORDER BY pair) FROM orders GROUP BY GROUPING SETS ((pair), (pair, pair), (items), (), ())

-- the empty set has a row when the input has none
SELECT word, grouping(word) FROM orders WHERE hash(id) = 0 GROUP BY ROLLUP (word)

-- a rollup whose keys are not selected still counts its groups
SELECT count(*) FROM (SELECT 1 FROM orders GROUP BY ROLLUP (flag, tiny))

-- a rollup on a constant and a collated key needs no aggregate
SELECT 'all' AS label, lower(w), grouping(w) FROM (SELECT word COLLATE NOCASE AS w FROM orders) GROUP BY ROLLUP (label, w)

-- a correlated subquery may hold a rollup
SELECT id, (SELECT count(*) FROM (SELECT flag FROM lines WHERE lines.tiny = labels.id GROUP BY ROLLUP (flag))) FROM labels

-- grouping() of the only set is zero
SELECT flag, grouping(flag), grouping(tiny, flag), count(*) FROM lines GROUP BY flag, tiny
