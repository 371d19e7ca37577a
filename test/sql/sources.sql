-- VALUES and range() add their rows once to a union
SELECT id FROM orders UNION ALL VALUES (-1), (-2) UNION ALL FROM range(1000, 1003) UNION ALL SELECT 7

-- VALUES is the preserved side of a join
SELECT n, label, id FROM (VALUES (1, 'a'), (NULL, 'b'), (-9, NULL)) v(n, label) LEFT JOIN lines ON skewed = n

-- range() is fully joined to a table
SELECT n, id FROM range(-5, 20) r(n) FULL JOIN orders ON id = n

-- a series of days is joined to a table
SELECT d, count(id) FROM generate_series(DATE '2024-02-18', DATE '2024-02-25', INTERVAL 1 DAY) g(d) LEFT JOIN lines ON day = d GROUP BY d

-- table functions are called for each row
SELECT id, n, item, position FROM orders, range(tiny) r(n), unnest(items) WITH ORDINALITY u(item, position)

-- a lateral unnest keeps rows that have no elements
SELECT id, item FROM orders LEFT JOIN LATERAL unnest(items) u(item) ON true

-- JSON is taken apart for each row
SELECT orders.id, key, value FROM orders, json_each(to_json(pair))

-- unnests run side by side, and into structs
SELECT id, unnest(items), unnest([word, 'x']), unnest(pair), unnest([[id], [1, 2]], recursive := true) FROM orders

-- a cross join with a table that has no filter keeps both sides
SELECT count(*), sum(a.id), sum(b.wide) FROM (SELECT id FROM orders WHERE id % 9 = 0) a CROSS JOIN labels b

-- a cross join of whole tables is counted
SELECT count(*) FROM orders, labels

-- a table function takes options by name
SELECT id, a FROM orders, repeat_row(7, 'x', num_rows = 2) r(a, b)

-- a query has no table
-- @serial
SELECT 1 + 1, 'a', [1, 2], NULL, (SELECT max(n) FROM range(5) r(n))

-- an empty table is on each side of each operator
SELECT (SELECT count(*) FROM vacant FULL JOIN orders USING (id)), (SELECT count(*) FROM orders WHERE tiny NOT IN (SELECT tiny FROM vacant)),
  (SELECT count(*) FROM (SELECT id FROM orders EXCEPT SELECT id FROM vacant)), (SELECT max(word) FROM vacant)

-- NOT IN sees a NULL that only one task holds
SELECT id, wide NOT IN (SELECT nullif(id, 77) FROM orders), nullif(id, 9) IN (SELECT id FROM orders WHERE id + 0 = 8) FROM lines

-- a scalar subquery has one row for each key
SELECT id, (SELECT word FROM orders WHERE orders.id = lines.wide) FROM lines

-- unions match columns by name
SELECT id, word FROM orders UNION BY NAME SELECT tiny, id FROM labels

-- natural joins and USING merge their columns
SELECT * FROM (SELECT id, tiny FROM orders) NATURAL FULL JOIN (SELECT id, tiny, word FROM lines) FULL JOIN (SELECT id FROM labels) USING (id)

-- PIVOT takes listed values
PIVOT (SELECT flag, tiny, price FROM lines) ON tiny IN (0, 1, 2) USING sum(price), count(*) GROUP BY flag

-- PIVOT finds its values
PIVOT (SELECT flag, zone, wide FROM events) ON zone USING max(wide)

-- PIVOT makes many columns
PIVOT (SELECT flag, unsigned, wide FROM lines) ON unsigned USING sum(wide) GROUP BY flag

-- UNPIVOT makes rows of columns
UNPIVOT (SELECT id, tiny, skewed, wide FROM orders) ON COLUMNS(* EXCLUDE id) INTO NAME measure VALUE amount

-- COLUMNS() expands in aggregates and filters
SELECT flag, max(COLUMNS('^(tiny|wide|word)$')) FROM lines WHERE COLUMNS(['id', 'wide']) > 9 GROUP BY ALL

-- names may repeat, and may be those that stages use
SELECT id AS c0, word AS c0, tiny AS filler, wide AS "a ""b""", input0.* EXCLUDE (items) FROM orders input0

-- lambdas capture columns and nest
SELECT id, list_transform(items, lambda x, i: list_filter([x, i, tiny], lambda id: id > x - wide)), [y + id FOR y IN items IF y > 0],
  list_reduce(items, lambda a, b: a + b, 0), items[2:], word[:-2]
FROM orders

-- literals survive being printed
SELECT id, -1.0, 1e308, -0.0::DOUBLE, 'nan'::FLOAT, -9223372036854775808, 'a''b\c' || word, 'x' || chr(0) || word, '\x00\xFF'::BLOB,
  INTERVAL '1 month -2 days 3 microseconds', 0.1::FLOAT + single, MAP {'k': [1]}, 'infinity'::DATE, TRY(word::INT)
FROM orders

-- window frames of every unit
SELECT id, sum(wide) OVER (PARTITION BY flag ORDER BY day RANGE BETWEEN INTERVAL 2 DAYS PRECEDING AND CURRENT ROW),
  count(*) OVER (PARTITION BY tiny ORDER BY price DESC RANGE BETWEEN 1.5 PRECEDING AND 2 FOLLOWING EXCLUDE TIES),
  list(id ORDER BY wide, id) OVER (PARTITION BY flag, tiny ORDER BY id ROWS id % 3 PRECEDING),
  nth_value(word, 2) OVER (PARTITION BY tiny ORDER BY id), cume_dist() OVER (ORDER BY wide), fill(wide) OVER (PARTITION BY flag ORDER BY id)
FROM orders

-- an ASOF join keeps right rows whose keys the left side lacks
-- @serial
SELECT a.id, b.id FROM labels a ASOF FULL JOIN orders b ON a.id % 2 = b.id % 9 AND a.id >= b.id

-- an ASOF join tells whether there is a match
SELECT a.id FROM orders a ASOF ANTI JOIN labels b ON a.flag = b.flag AND a.id <= b.id
