import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { type Cell, lookupSnapshot, rowsReadSchema, rowsReadSql } from '../../../lib/tables/lookup-table.js';
import { ANY_ROW } from '../../../lib/tables/predicate.js';
import type { TaskFiles } from '../../../lib/tables/reading/task-files.js';
import type { ScanContext } from '../../../lib/tables/table.js';
import { openDuckDb } from '../../support/duckdb.js';
import { stateFolder } from '../../support/warehouse.js';

test.each<[string, Cell, string]>([
  ['VARCHAR', '"a"\n\\é', `'"a"' || chr(10) || '\\é'`],
  ['VARCHAR', 'null', "'null'"],
  ['BIGINT', '9007199254740993', '9007199254740993'],
  ['DECIMAL(38,2)', '123456789012345678901234567890.12', "'123456789012345678901234567890.12'"],
  ['DOUBLE', 'NaN', "'NaN'"],
  ['BOOLEAN', false, 'false'],
  ['BLOB', 'a\\x00', "'a\\x00'"],
  ['TIMESTAMP WITH TIME ZONE', '2024-01-02T03:04:05.678Z', "'2024-01-02 03:04:05.678+00'"],
  ['VARCHAR[]', ['a, b', 'NULL', null], "['a, b', 'NULL', NULL]"],
  ['MAP(VARCHAR, VARCHAR)', { 'a=b': '"c"' }, `MAP {'a=b': '"c"'}`],
  ['MAP(INTEGER, BIGINT)', { 1: '9007199254740993' }, 'MAP {1: 9007199254740993}'],
  ['STRUCT(a VARCHAR, b BLOB, c DATE)', { a: '"', b: '\\xFF', c: '2024-01-02' }, `('"', '\\xFF', '2024-01-02')`],
])('a cell of the type %s that is %j reaches a task unchanged, and so does NULL', async (type, cell, sql) => {
  const snapshot = lookupSnapshot({
    name: { catalog: 'lake', schema: 'main', name: 't' },
    version: '1',
    columns: [{ name: 'v', type }],
    estimatedRows: 2,
    pages: () => [[[cell]], [], [[null]]],
  });
  const { batches } = await snapshot.scan({ columns: [], conditions: [], predicate: ANY_ROW }, {} as ScanContext);
  const files = [];
  for await (const splits of batches) files.push(...splits.map(({ file }) => ({ file })));
  const read = rowsReadSchema.parse(snapshot.describeRead({ columns: [0], predicate: ANY_ROW, files }));
  const taskFiles = { scratchPath: () => join(stateFolder(), randomUUID()) } as TaskFiles;
  const duck = await openDuckDb();
  onTestFinished(duck.close);
  const answer = await duck.answer(await rowsReadSql(read, [{ name: 'v', prototype: 'NULL' }], taskFiles));
  expect(answer).toEqual(await duck.answer(`SELECT CAST(${sql} AS ${type}) AS v UNION ALL SELECT NULL`));
});
