-- a scalar subquery tells apart values that their collation makes equal
SELECT id, (SELECT count(*) FROM lines WHERE lines.id < ascii(o.w))
FROM (SELECT id, ['a', 'A', 'b', 'B', NULL][1 + id % 5] COLLATE NOCASE AS w FROM orders WHERE id < 40) o

-- EXISTS tells apart values that their collation makes equal
SELECT id, EXISTS (FROM labels WHERE labels.id % 2 + 90 < ascii(o.w))
FROM (SELECT id, ['a', 'A', 'b', 'B', NULL][1 + id % 5] COLLATE NOCASE AS w FROM orders WHERE id < 40) o

-- a lateral top-N tells apart values that their collation makes equal
SELECT o.id, l.id
FROM (SELECT id, ['a', 'A', 'b', 'B', NULL][1 + id % 5] COLLATE NOCASE AS w FROM orders WHERE id < 40) o,
  LATERAL (SELECT id FROM lines WHERE lines.id < ascii(o.w) ORDER BY id DESC LIMIT 2) l

-- a lateral window tells apart values that their collation makes equal
SELECT o.id, l.*
FROM (SELECT id, ['a', 'A', 'b', 'B', NULL][1 + id % 5] COLLATE NOCASE AS w FROM orders WHERE id < 40) o,
  LATERAL (SELECT id, count(*) OVER () FROM lines WHERE lines.id BETWEEN 60 AND ascii(o.w)) l

-- a lateral DISTINCT tells apart values that their collation makes equal
SELECT o.id, l.*
FROM (SELECT id, ['a', 'A', 'b', 'B', NULL][1 + id % 5] COLLATE NOCASE AS w FROM orders WHERE id < 40) o,
  LATERAL (SELECT DISTINCT id // 20 FROM lines WHERE lines.id < ascii(o.w)) l

-- a lateral UNION tells apart values that their collation makes equal
-- @serial
-- @fallback collated
SELECT o.id, l.*
FROM (SELECT id, ['a', 'A', 'b', 'B', NULL][1 + id % 5] COLLATE NOCASE AS w FROM orders WHERE id < 40) o,
  LATERAL (SELECT id // 20 FROM lines WHERE lines.id < ascii(o.w) UNION SELECT 99) l

-- a lateral EXCEPT tells apart values that their collation makes equal
-- @serial
-- @fallback collated
SELECT o.id, l.*
FROM (SELECT id, ['a', 'A', 'b', 'B', NULL][1 + id % 5] COLLATE NOCASE AS w FROM orders WHERE id < 40) o,
  LATERAL (SELECT id FROM lines WHERE id < 100 EXCEPT SELECT id FROM lines WHERE lines.id < ascii(o.w)) l

-- a recursion tells apart values that their collation makes equal
-- @serial
-- @fallback collated
SELECT id, (WITH RECURSIVE r(n) AS (SELECT 60 UNION SELECT n + 1 FROM r WHERE n < ascii(o.w)) SELECT count(*) FROM r)
FROM (SELECT id, ['a', 'A', 'b', 'B', NULL][1 + id % 5] COLLATE NOCASE AS w FROM orders WHERE id < 40) o

-- a subquery on a list tells apart values that their collation makes equal
SELECT id, (SELECT count(*) FROM lines WHERE lines.id < ascii(o.w[1]))
FROM (SELECT id, [['a', 'A', 'b'][1 + id % 3] COLLATE NOCASE] AS w FROM orders WHERE id < 40) o
