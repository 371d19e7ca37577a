import { expect, test } from 'vitest';
import { openIcebergLake } from './iceberg-lake.js';

const lake = await openIcebergLake();

const table = lake.create('t', { columns: { id: 'long', day: 'date', tag: 'binary' }, partitionBy: ['day'] });
const first = await table.append("VALUES (1, '2024-01-01', 'a'), (9007199254740993, '2024-01-01', 'b')");
table.changeSpec(['tag']);
const second = await table.append("VALUES (3, '2024-01-02', '\\xFF'), (4, '2024-01-02', '\\xFF')", { rowsPerFile: 1 });
table.commit({ add: [await table.positionDeletes([first.files[0]!, [0]])] });

const texts = (list: string, from: string) =>
  lake.rows(`SELECT COLUMNS(*)::VARCHAR FROM (SELECT ${list} FROM ${from})`);

test('$snapshots has exact ids', async () => {
  const list = "committed_at, snapshot_id, parent_id, operation, summary['total-records'], is_current, refs";
  expect(await texts(list, '"t$snapshots" ORDER BY 1')).toEqual([
    ['2024-01-01 00:02:00+00', `${first.snapshotId}`, null, 'append', '2', 'false', '[]'],
    ['2024-01-01 00:04:00+00', `${second.snapshotId}`, `${first.snapshotId}`, 'append', '4', 'false', '[]'],
    ['2024-01-01 00:05:00+00', expect.any(String), `${second.snapshotId}`, 'delete', '4', 'true', '[main]'],
  ]);
});

test('$files has data and delete files, with their partitions and statistics', async () => {
  const list =
    'sequence_number, content, record_count, partition.day, partition.tag, upper_bounds[1], null_value_counts[1]';
  expect(await texts(list, '"t$files" ORDER BY ALL')).toEqual([
    ['1', '0', '2', '2024-01-01', null, '9007199254740993', '0'],
    ['2', '0', '1', null, '\\xFF', '3', '0'],
    ['2', '0', '1', null, '\\xFF', '4', '0'],
    ['3', '1', '1', '2024-01-01', null, null, null],
  ]);
  expect(await lake.rows('FROM "t$files"')).toHaveLength(4);
  expect(await lake.values(`SELECT file_path FROM "t$files" AT (VERSION => ${first.snapshotId})`)).toEqual([
    first.files[0]!.file_path,
  ]);
});

test('$partitions adds up the files of each partition', async () => {
  const list =
    'spec_id, partition.day, record_count, file_count, total_data_file_size_in_bytes, position_delete_file_count';
  const bytes = ({ files }: typeof first) => `${files.reduce((total, file) => total + file.file_size_in_bytes, 0)}`;
  expect(await texts(list, '"t$partitions" ORDER BY 1')).toEqual([
    ['0', '2024-01-01', '2', '1', bytes(first), '1'],
    ['1', null, '2', '2', bytes(second), '0'],
  ]);
});

test('a table that was never partitioned is one partition', async () => {
  await lake.create('flat', { columns: { id: 'int' } }).append('VALUES (1), (2)', { rowsPerFile: 1 });
  expect(await texts('record_count, file_count', '"flat$partitions"')).toEqual([['2', '2']]);
});
