import { expect, test } from 'vitest';
import { TableMetadata } from '../../../../../lib/tables/iceberg/metadata/table-metadata.js';
import { TablePaths } from '../../../../../lib/tables/iceberg/metadata/table-paths.js';

function paths(location: string, foundAt?: string, map: Record<string, string> = {}, properties = {}) {
  const metadata = new TableMetadata('m.json', { 'format-version': 2, location, properties });
  return new TablePaths(
    metadata,
    Object.entries(map).map(([from, to]) => ({ from, to })),
    foundAt,
  );
}

test.each([
  ['s3://old/t', 's3a://old/t/data/a%20b#?*.parquet', '/new/t/data/a%20b#?*.parquet'],
  ['s3n://old/t/', 's3://old/t/data/f', '/new/t/data/f'],
  ['s3://old/t', 's3a://old/t2/f', 's3://old/t2/f'],
  ['file:/old/t', 'file:///old/t/f', '/new/t/f'],
  ['/old/t', 'file://localhost/elsewhere/f', '/elsewhere/f'],
  ['hdfs://host:9000/old/t', '/old/t/f', '/new/t/f'],
  ['/old/t', 'hdfs://host:9000/old/t/f', '/new/t/f'],
  ['./warehouse/t', 'warehouse/t/f', '/new/t/f'],
  ['warehouse/t', './warehouse/imported/f', '/new/imported/f'],
  ['/old/t', 'data/f', '/new/t/data/f'],
])('a table from %s that is now in /new/t has %s at %s', (location, recorded, expected) => {
  expect(paths(location, '/new/t/metadata/v1.metadata.json').resolve(recorded)).toBe(expected);
});

test('the longest rule of the map wins, and over a move', () => {
  const table = paths('s3://old/t', '/new/t/metadata/v1.metadata.json', {
    's3a://old/': '/a',
    's3://old/t/data': 's3://b/x/',
  });
  expect(['s3://old/t/f', 's3://old/t/data/f'].map((it) => table.resolve(it))).toEqual(['/a/t/f', 's3://b/x/f']);
});

test('metadata that is kept apart from its table does not move it', () => {
  const table = paths('s3://b/t', 's3://c/metadata/v1.metadata.json', {}, { 'write.metadata.path': 's3://c/metadata' });
  expect(table.resolve('s3://b/t/f')).toBe('s3://b/t/f');
});

test('metadata that lies beside its manifest list, as that was recorded, has not moved', () => {
  const snapshots = [{ 'snapshot-id': 1, 'timestamp-ms': 0, 'manifest-list': 's3a://b/iceberg/t/metadata/snap.avro' }];
  const metadata = new TableMetadata('m.json', { 'format-version': 2, location: 's3a://b/t', snapshots });
  const table = new TablePaths(metadata, [], 's3://b/iceberg/t/metadata/v1.metadata.json');
  expect(table.resolve('s3a://b/t/f')).toBe('s3://b/t/f');
});

test('a remote table reads local files only where the map says', () => {
  for (const table of [
    paths('s3://b/t', undefined, { '/in/': '/out/' }),
    paths('/', 's3://b/t/v1.metadata.json', { '/in/': '/out/' }),
  ]) {
    expect(table.resolve('file:/in/f')).toBe('/out/f');
    expect(() => table.resolve('/private/f')).toThrow('names the local file /private/f');
    expect(() => table.resolve('/in/../private/f')).toThrow('--path-map');
  }
});
