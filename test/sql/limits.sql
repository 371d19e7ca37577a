-- a sample of rows has that many in all
SELECT count(*), count(DISTINCT id) FROM (SELECT id FROM orders WHERE id % 9 > 0 LIMIT 1000) USING SAMPLE 17 ROWS

-- a reservoir sample of a share has that share of the whole
-- @serial
SELECT count(*) FROM lines USING SAMPLE reservoir(20%) REPEATABLE (7)

-- samples of everything and of nothing
SELECT (SELECT count(*) FROM lines USING SAMPLE 100% (bernoulli)), (SELECT count(*) FROM lines TABLESAMPLE 0% (bernoulli))

-- a sampled side of a join is the same for every task
SELECT count(DISTINCT o.id), count(*) FROM lines, (FROM orders USING SAMPLE 3 ROWS) o

-- a limit and an offset come from subqueries
-- @ordered
SELECT id, word FROM orders ORDER BY id DESC LIMIT (SELECT count(*) FROM labels) OFFSET (SELECT min(id) FROM lines)

-- top-N carries columns that it does not sort by
-- @ordered
SELECT id, word, items FROM orders ORDER BY id DESC LIMIT 5

-- a limit of NULL is no limit
SELECT id FROM orders WHERE id % 2 = 0 LIMIT (SELECT max(id) FROM vacant)

-- a limit is a share of the rows
-- @ordered
SELECT id FROM orders ORDER BY wide, id LIMIT 12.5% OFFSET 3

-- a limit without an order counts over all tasks
SELECT count(*) FROM (FROM lines WHERE id > 20 LIMIT 100 OFFSET 30)

-- a limit without an order takes a table's first rows
-- @ordered
SELECT id, word FROM orders LIMIT 40 OFFSET 25

-- a table is read in its order
-- @ordered
SELECT id, word FROM lines WHERE id % 3 = 0

-- rows are numbered in a table's order
SELECT id, row_number() OVER (), lag(word) OVER () FROM orders WHERE id % 3 = 0

-- an inner order reaches an aggregate
SELECT list(id), string_agg(word), first(id) FROM (FROM orders ORDER BY wide DESC, id)

-- an inner order reaches the result through a filter
-- @ordered
SELECT id + 1 FROM (FROM orders ORDER BY wide DESC, id LIMIT 50) WHERE id % 2 = 0

-- the largest limit does not overflow with its offset
SELECT id FROM orders ORDER BY id LIMIT 4611686018427387903 OFFSET 80

-- a positional join pairs rows in their tables' order
SELECT a.id, b.id, b.word FROM (FROM orders WHERE id % 2 = 0) a POSITIONAL JOIN lines b

-- a positional join of whole tables feeds an aggregate
-- @serial
SELECT a.tiny, sum(b.id) FROM orders a POSITIONAL JOIN labels b GROUP BY ALL

-- a limit applies to a union of all rows
SELECT (SELECT count(*) FROM (SELECT id FROM orders UNION ALL SELECT id FROM lines LIMIT 170 OFFSET 3)),
  (SELECT count(*) FROM (SELECT id FROM orders UNION ALL SELECT id FROM lines LIMIT 30%))

-- top-N applies to a union of all rows
-- @ordered
SELECT id, word FROM orders UNION ALL SELECT id, word FROM lines ORDER BY 2 DESC, id LIMIT 60

-- the latest whole row of each key is kept
SELECT * FROM orders QUALIFY row_number() OVER (PARTITION BY tiny ORDER BY id DESC) = 1

-- the best few narrow rows of each key are kept, with their ranks
SELECT tiny, id, row_number() OVER (PARTITION BY tiny ORDER BY id) AS place FROM orders QUALIFY place <= 3

-- the best few rows of a join are kept for each key
SELECT a.*, b.word FROM orders a JOIN labels b ON a.id % 7 = b.id QUALIFY row_number() OVER (PARTITION BY a.flag ORDER BY a.id) <= 2
