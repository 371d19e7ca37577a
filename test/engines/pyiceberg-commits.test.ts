import { afterAll, beforeAll, expect, it } from 'vitest';
import { type PyIceberg, startPyIceberg } from '../infra/pyiceberg.js';
import { definition, job, openWritingLake, rows } from '../lib/tables/iceberg/writing/writing-lake.js';
import { describeWithInstalled } from './programs.js';

const lake = await openWritingLake();

describeWithInstalled(['python'], 'PyIceberg, of the metadata that we commit,', () => {
  let python: PyIceberg;
  beforeAll(async () => {
    python = await startPyIceberg({ lake: lake.path });
    await python.run('from pyiceberg.table import StaticTable');
  });
  afterAll(() => python.stop());
  const ids = async (name: string, filter = 'true') =>
    python.run('sorted(StaticTable.from_metadata(file).scan(filter, ("id",)).to_arrow()["id"].to_pylist())', {
      file: await lake.metadataFile(name),
      filter,
    });

  it('prunes by partitions of every type, also in manifests that were merged or rewritten', async () => {
    const columns = {
      ...{ id: 'int', flag: 'boolean', big: 'long', real: 'double', price: 'decimal(9,2)', day: 'date', time: 'time' },
      ...{ local: 'timestamp', instant: 'timestamptz', text: 'string', bytes: 'binary', '1 é': 'float' },
    };
    const terms = [
      ...Object.keys(columns).slice(1),
      'hour(local)',
      'day(instant)',
      'bucket[4](big)',
      'truncate[1](text)',
    ];
    const row = (
      id: number,
      n: number,
    ) => `(${id}, ${n} > 0, ${n} * 4000000000000000001, ${n} / 2, ${n} * 1.28, DATE '1970-01-01' + ${n},
      TIME '12:00' + to_hours(${n}), TIMESTAMP '1970-01-01' + to_hours(${n}), to_timestamp(${n} * 86400), 'é${n}', 'b${n}', ${n})`;
    await lake.make('typed', definition(columns, terms, { 'commit.manifest.min-count-to-merge': '2' }));
    const [pair, single] = await lake.insert('typed', `VALUES ${[row(1, -1), row(2, -1), row(3, 0), row(4, 1)]}`);
    await lake.insert('typed', `VALUES ${row(5, 2)}`);
    await lake.insert('typed', `VALUES (6${', NULL'.repeat(11)})`);
    const table = await lake.open('typed');
    await table.commit(
      rows([await lake.positions(table, pair!.path, 0), await lake.positions(table, single!.path, 0)]),
      job(),
    );

    const filters = [
      ...[
        'true',
        'flag = false',
        'big = -4000000000000000001',
        'big > 0',
        'real < 0',
        'price = -1.28',
        'price >= 1.28',
      ],
      ...["day < '1970-01-01'", "time > '13:30:00'", "local < '1970-01-01T00:00:00'", "text = 'é2'", 'text IS NULL'],
      "instant >= '1970-01-02T00:00:00+00:00'",
    ];
    expect(await lake.ids('typed')).toEqual([2, 4, 5, 6]);
    for (const filter of filters)
      expect(await ids('typed', filter), filter).toEqual(await lake.ids(`typed WHERE ${filter}`));
  });

  it('reads a table that was altered, replaced and vacuumed', async () => {
    await lake.make('changed', definition({ id: 'int', part: 'string' }, ['part', 'bucket[2](id)']), "VALUES (1, 'a')");
    await lake.alter('changed', { kind: 'widenColumn', path: ['id'], type: 'long' });
    // PyIceberg cannot filter on a widened column, since it takes the old files' bounds for longs.
    expect(await ids('changed', "part = 'a'")).toEqual([1]);
    await lake.make('changed', definition({ id: 'int', part: 'string' }, ['part']));
    expect(await ids('changed')).toEqual([]);
    await lake.insert('changed', "VALUES (2, 'b')");
    await (await lake.open('changed')).vacuum(0, new Set(), job());
    expect(await ids('changed', "part = 'b'")).toEqual([2]);
  });
});
