import { afterAll, expect, test } from 'vitest';
import { startWarehouse } from '../../../support/warehouse.js';

const warehouse = await startWarehouse();
afterAll(warehouse.stop);

test.each([
  ["SELECT 'é' FROM t FOR VERSION AS OF 1", 'Write table AT (VERSION => ...)'],
  ["FROM t\n  timestamp as of '2024-01-01'", 'Write table AT (VERSION => ...)'],
  ["FROM t AT (VERSION => 'v1') AS x", 'An alias comes before AT.'],
  ['FROM t AT(VERSION=>1) x JOIN u USING (n)', 'An alias comes before AT.'],
  ['DESCRIBE s.t AT (VERSION => 1)', "Write FROM before the table's name."],
  ['SHOW COLUMNS FROM t', 'Write DESCRIBE table.'],
  ['SHOW CREATE TABLE t', 'Write DESCRIBE table.'],
  ['SHOW STATS FOR t', 'Write SUMMARIZE table'],
  ["SHOW TABLES FROM s LIKE 't%'", 'Query information_schema'],
  ["SELECT safe_cast(trim('é') AS INT64)", 'Write TRY_CAST.'],
  ['SELECT AS STRUCT 1 AS a', 'Write a struct as {a: 1, b: 2}.'],
  ['SELECT @limit_rows', 'Write $name for a parameter.'],
  ['SELECT CAST(1 AS geography)', 'There is GEOMETRY'],
  ['SELECT [1][SAFE_OFFSET(0)]', 'write a[n + 1] for a[OFFSET(n)]'],
  ['EXPLAIN\nSELECT Approx_Distinct(1)', 'write approx_count_distinct(x).\n\nLine 2, column 8'],
  ['SELECT date_sub(1)', 'AS DATE).\n\tCandidate functions:'],
  ['SELECT aprox_count_distinct(1)', 'Did you mean "approx_count_distinct"?'],
  ["SELECT date_diff('day', current_date, finish)", 'is missing\n'],
  ["SELECT 'FOR VERSION AS OF' FROM FROM", 'syntax error at or near "FROM"\n'],
])('%j is answered with %j', (sql, advice) => expect(warehouse.query(sql)).rejects.toThrow(advice));
