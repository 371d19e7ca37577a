import { expect, test } from 'vitest';
import { expectFailure } from '../../lake.js';
import { openIcebergLake } from '../iceberg-lake.js';

const lake = await openIcebergLake();

// Each change is a minute after the one before, from 00:01.
const table = lake.create('t', { columns: { before: 'int' } });
const first = await table.append('VALUES (1)');
table.setRef('release', 'tag');
const second = await table.append('VALUES (2)');
await table.append('VALUES (3)', { branch: 'audit' });
table.changeSchema(([field]) => void (field!.name = 'after'));
table.setRef('main', 'branch', first.snapshotId);

test.each(
  [
    ['', 'after', [1]],
    [`AT (VERSION => ${second.snapshotId})`, 'before', [1, 2]],
    [`AT (VERSION => '${second.snapshotId}')`, 'before', [1, 2]],
    ["AT (VERSION => 'release')", 'before', [1]],
    ["AT (VERSION => 'audit')", 'after', [1, 2, 3]],
    ["AT (VERSION => 'main')", 'after', [1]],
    ["AT (TIMESTAMP => TIMESTAMP '2024-01-01 00:03:59')", 'before', [1]],
    ["AT (TIMESTAMP => TIMESTAMP '2024-01-01 00:04:00')", 'before', [1, 2]],
    ["AT (TIMESTAMP => TIMESTAMP '2024-01-01 00:06:00')", 'before', [1, 2]],
    ["AT (TIMESTAMP => TIMESTAMP '2024-01-01 00:07:00')", 'before', [1]],
  ].map(([at, ...rest]) => [`${at}`.replace(/\d{15,}/, 'ID'), at, ...rest]),
)('FROM t %s has the rows and the schema of that time', async (_, at, name, values) => {
  const { columns, rows } = await lake.query(`FROM t ${at} ORDER BY 1`);
  expect([columns[0]!.name, rows.flat()]).toEqual([name, values]);
});

test('what the table never had, or has no more, is refused by name', async () => {
  const near = second.snapshotId - 1n;
  await expectFailure(lake.query(`FROM t AT (VERSION => ${near})`), 'NOT_FOUND', `t has no snapshot ${near}`);
  await expectFailure(
    lake.query("FROM t AT (VERSION => 'constructor')"),
    'NOT_FOUND',
    'no branch, tag or snapshot constructor',
  );
  await expectFailure(lake.query("FROM t AT (TIMESTAMP => DATE '2020-01-01')"), 'NOT_FOUND', 'current at 2020-01-01');
  table.alter((metadata) => metadata.snapshots.splice(1, 1));
  await expectFailure(
    lake.query("FROM t AT (TIMESTAMP => TIMESTAMP '2024-01-01 00:04:00')"),
    'NOT_FOUND',
    'current at 2024',
  );
});
