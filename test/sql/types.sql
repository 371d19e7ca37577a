-- every type crosses an exchange as payload
SELECT id, everything.* FROM labels FULL JOIN (SELECT row_number() OVER () AS n, * FROM test_all_types()) everything ON id % 4 = n

-- every type crosses an exchange inside a list and a struct
SELECT id, nested.* FROM labels FULL JOIN (SELECT row_number() OVER () AS n, [{v: COLUMNS(*)}, NULL] FROM test_all_types()) nested ON id % 4 = n

-- every type is a key of a group
-- @partitioned
SELECT * EXCLUDE (id, n), count(*)
FROM (SELECT id FROM labels) JOIN (SELECT row_number() OVER () AS n, * FROM test_all_types()) ON id % 4 = n GROUP BY ALL

-- every type is a key of a set operation
WITH everything AS (
  SELECT * EXCLUDE (n) FROM (SELECT id FROM labels) JOIN (SELECT row_number() OVER () AS n, * FROM test_all_types()) ON id % 4 = n)
SELECT * EXCLUDE (id) FROM everything EXCEPT ALL SELECT * EXCLUDE (id) FROM everything WHERE id = 1

-- every type is held in the state of min()
-- @partitioned
SELECT n, min(COLUMNS(* EXCLUDE (id, n)))
FROM (SELECT id FROM labels) JOIN (SELECT row_number() OVER () AS n, * FROM test_all_types()) ON id % 4 = n GROUP BY n

-- every type is held in the state of first()
-- @partitioned
SELECT n, first(COLUMNS(* EXCLUDE (id, n)))
FROM (SELECT id FROM labels) JOIN (SELECT row_number() OVER () AS n, * FROM test_all_types()) ON id % 4 = n GROUP BY n

-- every type is held in the state of list()
-- @partitioned
SELECT n, list(COLUMNS(* EXCLUDE (id, n)))
FROM (SELECT id FROM labels) JOIN (SELECT row_number() OVER () AS n, * FROM test_all_types()) ON id % 4 = n GROUP BY n

-- every type is held in the state of arg_max()
-- @serial
SELECT arg_max(COLUMNS(* EXCLUDE (id, n)), id)
FROM (SELECT id FROM labels) JOIN (SELECT row_number() OVER () AS n, * FROM test_all_types()) ON id % 2 + 1 = n

-- intervals that are equal and not alike meet
SELECT count(*), min(id) FROM orders GROUP BY [INTERVAL 1 MONTH, INTERVAL 30 DAYS, INTERVAL 720 HOURS, INTERVAL 1 DAY][1 + id % 4]

-- both zeros and all NaNs meet, also inside lists and structs
SELECT count(*), min(id) FROM lines GROUP BY [if(id % 2 = 0, ratio, -ratio)], {r: if(id % 3 = 0, ratio, -ratio)::FLOAT}

-- times with offsets meet as DuckDB compares them
SELECT count(*), min(id) FROM orders GROUP BY ['12:00:00+00', '13:00:00+01', '11:00:00-01', '12:00:00+01'][1 + id % 4]::TIMETZ

-- collations hold in groups, windows and DISTINCT ON
SELECT (SELECT count(*) FROM (SELECT DISTINCT word COLLATE NOCASE FROM lines)),
  (SELECT sum(n) FROM (SELECT count(*) OVER (PARTITION BY word COLLATE NOCASE) AS n FROM lines)),
  (SELECT sum(id) FROM (SELECT DISTINCT ON (word COLLATE NOCASE.NOACCENT) id FROM orders ORDER BY id))

-- aggregates that count values ignore a collation
SELECT mode(w), cardinality(histogram(w)), entropy(w), count(DISTINCT w)
FROM (SELECT ['a', 'a', 'A', 'A', 'B', 'B', 'B'][1 + id % 7] COLLATE NOCASE AS w FROM orders)

-- aggregates that count values ignore a collation inside a list
SELECT mode(w), entropy(w), count(DISTINCT w)
FROM (SELECT [['a', 'a', 'A', 'A', 'B', 'B', 'B'][1 + id % 7] COLLATE NOCASE] AS w FROM orders)

-- aggregates that count values ignore a collation in a query that reads the clock
SELECT mode(w), entropy(w), now() > DATE '2020-01-01'
FROM (SELECT ['a', 'a', 'A', 'A', 'B', 'B', 'B'][1 + id % 7] COLLATE NOCASE AS w FROM orders)

-- a language's collation makes groups
SELECT count(*), min(id) FROM lines GROUP BY word COLLATE de, upper(word) COLLATE NOACCENT

-- collations hold inside lists and structs
SELECT (SELECT count(*) FROM (SELECT DISTINCT [word COLLATE NOCASE] FROM lines)),
  (SELECT count(*) FROM (SELECT 1 FROM lines GROUP BY {w: word COLLATE NOCASE})),
  (SELECT sum(n) FROM (SELECT count(*) OVER (PARTITION BY [word COLLATE NOCASE]) AS n FROM lines)),
  (SELECT count(*) FROM orders a JOIN lines b ON [a.word COLLATE NOCASE] = [b.word])

-- a collation on one arm holds for a set operation
SELECT (SELECT count(*) FROM (SELECT word COLLATE NOCASE, flag FROM lines UNION SELECT upper(word), flag FROM orders)),
  (SELECT count(*) FROM (SELECT word COLLATE NOCASE, flag FROM orders INTERSECT ALL SELECT upper(word), flag FROM lines))

-- a language's collation orders the result
-- @ordered
SELECT word, id FROM orders ORDER BY word COLLATE de, id LIMIT 70

-- keys of different types are brought to one
SELECT tiny FROM lines INTERSECT SELECT price FROM orders UNION SELECT single FROM events EXCEPT SELECT unsigned FROM labels

-- enums sort by position after an exchange
-- @ordered
SELECT zone::ENUM('b', 'a') AS z, count(*), min(zone::ENUM('b', 'a')) FROM events GROUP BY z ORDER BY z

-- JSON stays JSON after an exchange
SELECT j, json_array(j) FROM (SELECT DISTINCT to_json(pair) AS j FROM lines)

-- a bare NULL keeps its type
SELECT DISTINCT NULL AS nothing, [NULL], {a: NULL}, tiny FROM lines ORDER BY tiny

-- an aggregate that DuckDB cannot export still has the right answer
-- @fallback cannot export
SELECT list(j ORDER BY j) FROM (SELECT DISTINCT to_json(pair) AS j FROM lines)

-- a VARIANT keeps its type
-- @fallback VARIANT
SELECT variant_typeof(v), count(*) FROM (SELECT DISTINCT tiny::VARIANT AS v FROM lines) GROUP BY ALL

-- a VARIANT lies inside a struct, a list and a map
-- @fallback VARIANT
SELECT {a: v}, [v, NULL], map([1], [v]) FROM (SELECT DISTINCT {n: tiny::INTEGER, words: ['a']}::VARIANT AS v FROM lines)
