-- a recursion walks a table
WITH RECURSIVE walk(node, depth) AS (
  SELECT id, 0 FROM orders WHERE id % 40 = 1
  UNION ALL SELECT orders.id, depth + 1 FROM walk JOIN orders ON orders.id // 2 = node WHERE depth < 5)
SELECT depth, count(*), sum(node) FROM walk GROUP BY depth

-- a recursion with UNION ends at its fixed point
WITH RECURSIVE edges AS (SELECT DISTINCT id % 23 AS source, wide % 23 AS target FROM orders),
  reached(node) AS (SELECT 1::BIGINT UNION SELECT target FROM reached JOIN edges ON source = node)
SELECT node, count(id) FROM reached LEFT JOIN lines ON skewed = node GROUP BY node

-- a recursion with a key reads its earlier rounds
WITH RECURSIVE best(node, cost) USING KEY (node) AS (
  SELECT 1::BIGINT, 0
  UNION ALL SELECT target, min(best.cost + 1)
  FROM best JOIN (SELECT id % 17 AS source, wide % 17 AS target FROM orders WHERE wide IS NOT NULL) ON source = best.node
  WHERE target NOT IN (SELECT node FROM recurring.best) GROUP BY target)
FROM best

-- a recursion is read twice
WITH RECURSIVE steps(n) AS (SELECT min(id) FROM lines UNION ALL SELECT n + 7 FROM steps WHERE n < (SELECT max(id) FROM orders))
SELECT a.n, b.n, word FROM steps a JOIN steps b ON a.n = b.n + 7 JOIN orders ON id = a.n

-- a recursion nests in another
WITH RECURSIVE a(n) AS (
  SELECT count(*) % 3 FROM lines
  UNION ALL (WITH RECURSIVE b(m) AS (SELECT n FROM a UNION ALL SELECT m + 1 FROM b JOIN labels ON id = m WHERE m % 3 < 2)
    SELECT max(m) + 1 FROM b HAVING max(m) < 12))
FROM a

-- a recursion is correlated
SELECT id, (WITH RECURSIVE halves(n) AS (SELECT wide UNION ALL SELECT n // 2 FROM halves WHERE n > 0) SELECT count(*) FROM halves)
FROM orders

-- a limit stops a recursion that has no end
-- @serial
WITH RECURSIVE endless(n) AS (SELECT min(id) FROM orders UNION ALL SELECT n + 1 FROM endless) FROM endless LIMIT 5

-- random() in a CTE is drawn once for all its readers
WITH drawn AS MATERIALIZED (SELECT id, random() AS r FROM orders)
SELECT count(*), count(*) FILTER (a.r = b.r) FROM drawn a JOIN drawn b USING (id)

-- uuid() in a CTE joins to itself
WITH drawn AS (SELECT id, uuid() AS token FROM orders) SELECT a.id, b.id FROM drawn a JOIN drawn b USING (token)

-- a volatile side of a join is the same for every task
SELECT count(DISTINCT r), count(*) FROM lines, (SELECT random() AS r FROM range(3))

-- a volatile scalar subquery is drawn once
SELECT count(DISTINCT r) FROM (SELECT (SELECT random()) + id * 0 AS r FROM lines)

-- a volatile column is drawn for each row, and once
SELECT count(DISTINCT token), bool_and(r = again), bool_and(r < 2)
FROM (SELECT token, r, r AS again FROM (SELECT uuid() AS token, random() AS r FROM lines))

-- a volatile key groups and sorts
SELECT sum(n), (SELECT count(*) FROM (FROM lines ORDER BY random() LIMIT 9))
FROM (SELECT count(*) AS n FROM lines GROUP BY floor(random() * 5))

-- an arbitrary choice in a CTE is the same for all its readers
WITH chosen AS MATERIALIZED (SELECT id FROM orders LIMIT 20), kept AS MATERIALIZED (SELECT DISTINCT ON (tiny) id FROM orders)
SELECT (SELECT count(*) FROM chosen a JOIN chosen b USING (id)), (SELECT count(*) FROM kept a JOIN kept b USING (id))

-- the clock is the same in every task
SELECT count(DISTINCT now() + to_seconds(id * 0)), count(DISTINCT current_date + (id * 0)::INT) FROM lines

-- CTEs read CTEs, and hide tables and each other
WITH orders AS (SELECT tiny, sum(wide) AS total FROM lines GROUP BY tiny), high AS (FROM orders WHERE total > (SELECT avg(total) FROM orders))
SELECT * FROM high UNION ALL (WITH high AS (SELECT tiny, -total FROM orders) FROM high UNION ALL FROM high)

-- a volatile filter on a partition's column is drawn for each row
SELECT count(DISTINCT shard), count(*) < (SELECT count(*) FROM events) FROM events WHERE random() + shard * 0 < 0.7

-- a sorted CTE keeps its order for each reader
WITH s AS (SELECT id FROM lines ORDER BY id DESC)
SELECT (SELECT list(id) FROM s), (SELECT first(id) FROM s)
