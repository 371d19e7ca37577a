import { statSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { literal } from '../../../../support/duckdb.js';
import { manifestListFile } from '../../../../support/iceberg/manifests.js';
import { openIcebergLake } from '../iceberg-lake.js';

const lake = await openIcebergLake();

const events = lake.create('events', {
  columns: {
    ...{
      id: 'int',
      at: 'timestamptz',
      local: 'timestamp',
      day: 'date',
      name: 'string',
      price: 'decimal(9,2)',
      ratio: 'double',
    },
    ...{ small: 'float', flag: 'boolean', clock: 'time', blob: 'binary', note: 'string' },
    place: { struct: { zip: 'int', town: { struct: { city: 'string' } } } },
  },
  partitionBy: ['day(at)'],
});
await events.append(
  `SELECT i, t AT TIME ZONE 'UTC', t, t::DATE, chr(97 + i::INT) || 'x', i + 0.5, i / 2, i / 4, i = 3, TIME '00:00' + to_hours(i),
     encode(chr(97 + i::INT)), CASE WHEN i > 0 THEN 'n' END, {zip: i, town: {city: chr(97 + i::INT)}}
   FROM (SELECT i, TIMESTAMP '2023-12-29 12:00' + to_days(i) AS t FROM range(10) r(i))`,
  { filesPerManifest: 2 },
);

async function expectRead(table: string, condition: string, ids: number[], files = ids.length, time_zone = 'UTC') {
  const { rows, stats } = await lake.query(`SELECT id FROM ${table} WHERE ${condition} ORDER BY id`, { time_zone });
  expect({ ids: rows.flat(), files: stats.filesScanned }).toEqual({ ids, files });
  return stats;
}

test.each<[string, number[], number?]>([
  ['"at" >= \'2024-01-06 12:00:01\'', [9]],
  ['"at"::DATE = \'2024-01-01\'', [3]],
  ['"at"::DATE > \'2024-01-05\'', [8, 9]],
  ['year("at") = 2023', [0, 1, 2]],
  ["local::DATE IN ('2023-12-30', '2024-01-05')", [1, 7]],
  ["local::DATE BETWEEN '2024-01-01' AND '2024-01-02'", [3, 4]],
  ["local > TIMESTAMPTZ '2024-01-06 13:00:00+00'", [9]],
  ["day < TIMESTAMPTZ '2023-12-30 00:00:01+00'", [0, 1]],
  ['extract(year FROM day) < 2024', [0, 1, 2]],
  ["name LIKE 'c%'", [2]],
  ["name NOT LIKE 'a%' AND id < 3", [1, 2]],
  ['id NOT IN (0, 2) AND id < 4', [1, 3]],
  ['id IN (1, 8, NULL)', [1, 8]],
  ['id IS NOT DISTINCT FROM 4', [4]],
  ['id > 7.5', [8, 9]],
  ['id < 1.5e0', [0, 1]],
  ['price > 8.499', [8, 9]],
  ['ratio BETWEEN 1 AND 1.5', [2, 3]],
  ['small = 0.25', [1]],
  ['small < 0.3::DOUBLE', [0, 1]],
  ['flag', [3]],
  ['flag IS NOT FALSE', [3]],
  ["clock < '01:00:00.5'", [0, 1]],
  ["blob = 'c'", [2]],
  ['note IS NULL', [0]],
  ["note IS DISTINCT FROM 'n'", [0]],
  ['place.zip = 5', [5]],
  ["place.town.city > 'h'", [8, 9]],
  ['id = 1 OR place.zip = 5', [1, 5]],
  ['id % 5 = 0', [0, 5], 10],
])('WHERE %s reads only the files that it must', async (condition, ids, files) => {
  await expectRead('events', condition, ids, files);
});

test('a local date in another zone keeps the days around it', async () => {
  await expectRead('events', '"at"::DATE = \'2024-01-02\'', [3], 3, 'Pacific/Kiritimati');
  await expectRead('events', '"at" < \'2023-12-31 02:00:01\'', [0, 1], 2, 'Pacific/Kiritimati');
});

test('the list rules out manifests', async () => {
  expect(await expectRead('events', '"at" < \'2023-12-30\'', [0])).toMatchObject({
    manifestsTotal: 5,
    manifestsOpened: 1,
  });
});

const NO_STATISTICS = { lower_bounds: null, upper_bounds: null, null_value_counts: null, value_counts: null };

test('each file is pruned by the spec that it was written with', async () => {
  const table = lake.create('evolved', {
    columns: { id: 'int', region: 'string' },
    partitionBy: ['region'],
    version: 1,
  });
  const add = async (query: string) =>
    table.commit({ add: (await table.dataFiles(query)).map((it) => ({ ...it, ...NO_STATISTICS })) });
  await add("VALUES (1, 'EU'), (2, 'US'), (3, NULL)");
  table.changeSpec(['bucket[1000](id)']);
  await add("VALUES (34, 'EU'), (35, 'US'), (36, 'US'), (90, 'US')");
  await expectRead('evolved', "region = 'EU'", [1, 34], 5);
  await expectRead('evolved', "lower(region) = 'eu'", [1, 34], 5);
  await expectRead('evolved', 'region IS NULL', [3], 5);
  await expectRead('evolved', 'id = 34', [34], 4);
  await expectRead('evolved', 'id IN (34, 35, 36)', [34, 35, 36], 6);
  await expectRead('evolved', 'id > 35', [36, 90], 7);
});

test('bounds from before a promotion still prune', async () => {
  const table = lake.create('promoted', { columns: { id: 'int', n: 'int', x: 'float', d: 'date' }, version: 3 });
  await table.append("VALUES (1, -1, 0.5, '1969-12-31'), (2, 7, 1.5, '2024-01-01')", { rowsPerFile: 1 });
  table.changeSchema((fields) =>
    fields.map((field, at) => ({ ...field, type: ['int', 'long', 'double', 'timestamp'][at] })),
  );
  for (const condition of ['n < 0', 'x = 0.5', "d < '1970-01-01 00:00:01'"])
    await expectRead('promoted', condition, [1]);
});

test('without a count of NaNs, an upper bound rules out numbers but not a NaN', async () => {
  const table = lake.create('nans', { columns: { id: 'int', x: 'double' } });
  const files = await table.dataFiles("VALUES (1, 1), (2, 'nan'::DOUBLE), (3, 50), (4, 60)", { rowsPerFile: 2 });
  table.commit({ add: files.map((file) => ({ ...file, nan_value_counts: null })) });
  await expectRead('nans', 'x > 55', [2, 4], 2);
  await expectRead('nans', 'x <> 1', [2, 3, 4], 2);
  await expectRead('nans', 'x > 40 AND x < 55', [3]);
  await expectRead('nans', 'x = 50', [3]);
});

test('a partition that was truncated by bytes keeps its rows', async () => {
  const table = lake.create('by_bytes', { columns: { id: 'int', name: 'string' }, partitionBy: ['truncate[2](name)'] });
  table.commit({ add: (await table.dataFiles("VALUES (1, 'éa')")).map((it) => ({ ...it, partition: ['é'] })) });
  await expectRead('by_bytes', "name = 'éa'", [1]);
});

test.each([
  ['-1.28', 12],
  ['-327.68', 8],
])('the decimal %s is found in the bucket %i, where PyIceberg puts it', async (value, bucket) => {
  const name = `padded${bucket}`;
  const table = lake.create(name, { columns: { id: 'int', d: 'decimal(9,2)' }, partitionBy: ['bucket[16](d)'] });
  table.commit({ add: (await table.dataFiles(`VALUES (1, ${value})`)).map((it) => ({ ...it, partition: [bucket] })) });
  await expectRead(name, `d = ${value}`, [1]);
});

test('a manifest is kept whose upper bound in the list was cut and not rounded up', async () => {
  const table = lake.create('cut', { columns: { id: 'int', name: 'string' }, partitionBy: ['name'], version: 1 });
  const name = '0123456789abcdefgh';
  const { snapshot, snapshotId } = await table.append(`VALUES (1, '${name}')`);
  const [path, bound] = [table.manifests()[0]!, Buffer.from(name.slice(0, 16))];
  const entry = {
    ...{ manifest_path: path, manifest_length: statSync(path).size },
    ...{ partition_spec_id: 0, added_snapshot_id: snapshotId },
    partitions: [{ contains_null: false, lower_bound: bound, upper_bound: bound }],
  };
  writeFileSync(snapshot['manifest-list'], manifestListFile(1, [entry], {}));
  await expectRead('cut', `name = '${name}'`, [1]);
  expect(await expectRead('cut', "name > '1'", [])).toMatchObject({ manifestsOpened: 0 });
});

const INSTANTS = [
  '1969-11-30 23:59:59.999999',
  '1969-12-31 23:30:00',
  '1970-01-01',
  '2023-12-31 23:00:00',
  '2024-01-01',
  '2024-03-31 01:00:00',
];
const LONG = 'x'.repeat(20);
/** For each type: its name in DuckDB, its transforms, values at its edges, and what a filter may wrap it in. */
const TYPES: Record<string, [string, string[], string[], string[]?]> = {
  int: [
    'INTEGER',
    ['bucket[3]', 'truncate[10]'],
    ['-11', '-10', '-1', '0', '9', '10'],
    ['DOUBLE', 'DECIMAL(12,1)', 'BIGINT'],
  ],
  long: [
    'BIGINT',
    ['bucket[3]', 'truncate[2]'],
    ['-9007199254740993', '0', '9007199254740992', '9007199254740993'],
    ['DOUBLE'],
  ],
  'decimal(9,2)': [
    'DECIMAL(9,2)',
    ['bucket[3]', 'truncate[50]'],
    ['-1.29', '-1.28', '-0.01', '0', '0.1', '1.28'],
    ['DOUBLE', 'DECIMAL(12,4)', 'INTEGER'],
  ],
  float: ['FLOAT', [], ['-inf', '-0.0', '0', '0.1', 'nan'], ['DOUBLE']],
  double: ['DOUBLE', [], ['-1e300', '-0.0', '0', '0.1', 'inf', 'nan']],
  boolean: ['BOOLEAN', [], ['true', 'false']],
  date: [
    'DATE',
    ['year', 'month', 'day', 'bucket[3]'],
    ['0044-03-15 (BC)', '1969-12-31', '1970-01-01', '2023-12-31', '2024-01-01'],
    ['TIMESTAMP', 'TIMESTAMPTZ'],
  ],
  time: ['TIME', ['bucket[3]'], ['00:00:00', '12:00:00.000001', '23:59:59.999999']],
  timestamp: [
    'TIMESTAMP',
    ['year', 'month', 'day', 'hour', 'bucket[3]'],
    INSTANTS,
    ['DATE', 'TIMESTAMPTZ', 'TIMESTAMP_S'],
  ],
  timestamptz: [
    'TIMESTAMPTZ',
    ['year', 'day', 'hour'],
    INSTANTS.map((it) => `${it.padEnd(19, ' 00:00:00')}+00`),
    ['DATE', 'TIMESTAMP'],
  ],
  timestamp_ns: [
    'TIMESTAMP_NS',
    ['day', 'bucket[3]'],
    [...INSTANTS, '2023-12-31 23:59:59.999999999'],
    ['DATE', 'TIMESTAMP'],
  ],
  string: [
    'VARCHAR',
    ['bucket[3]', 'truncate[1]'],
    ['', 'a', 'ab', 'é', '\uffee', '😀', '😀a', `${LONG}a`, `${LONG}b`],
  ],
  binary: ['BLOB', ['bucket[3]', 'truncate[1]'], ['', '\\x00', '\\x7F', '\\xFF', '\\xFF\\xFF']],
  uuid: ['UUID', ['bucket[3]'], ['0', '7', '8', 'f'].map((it) => `${it}0000000-0000-0000-${it}000-000000000000`)],
};

test.each(Object.entries(TYPES))(
  'pruning never changes a result on a column of %s',
  async (type, [sqlType, transforms, texts, casts = []]) => {
    const seed = Number(process.env.SEED ?? 20240229);
    const name = `edges_${type.replace(/\W/g, '')}`;
    const constants = texts.map((text) => `${literal(text)}::${sqlType}`);
    const table = lake.create(name, { columns: { id: 'int', c: type }, version: 3 });
    const parts = [];
    for (const [index, spec] of [[], ['c'], ...transforms.map((it) => [`${it}(c)`])].entries()) {
      table.changeSpec(spec);
      const values = [...constants, `NULL::${sqlType}`].map((value, at) => `(${100 * index + at}, ${value})`);
      const files = await table.dataFiles(`VALUES ${values.join()}`, { rowsPerFile: 2 });
      table.commit({
        add: index === 0 ? files : files.map((file) => ({ ...file, ...NO_STATISTICS })),
        filesPerManifest: 2,
      });
      parts.push(...values);
    }
    await lake.duck.answer(`CREATE TABLE ${name} AS FROM (VALUES ${parts.join()}) v(id, c)`);
    await lake.duck.answer("SET disabled_optimizers = 'statistics_propagation'");

    const hasYear = /^(date|timestamp)/.test(type);
    const wrappers = [
      (it: string) => it,
      (it: string) => it,
      ...casts.map((to) => (it: string) => `CAST(${it} AS ${to})`),
    ];
    const wrapper = fc.constantFrom(...wrappers, ...(hasYear ? [(it: string) => `year(${it})`] : []));
    const constant = fc.constantFrom(...constants);
    const order = fc.constantFrom('=', '<>', '<', '<=', '>', '>=', 'IS DISTINCT FROM', 'IS NOT DISTINCT FROM');
    const list = fc.constantFrom('IN (?, ?)', 'NOT IN (?, ?)', 'BETWEEN ? AND ?', 'IS NULL', 'IS NOT NULL');
    const simple = fc
      .tuple(
        wrapper,
        fc.oneof(
          order.map((it) => `${it} ?`),
          order.map((it) => `${it} ?`),
          list,
        ),
        constant,
        constant,
      )
      .map(([wrap, form, ...values]) => `${wrap('c')} ${form.replace(/\?/g, () => wrap(values.pop()!))}`);
    const compound = fc.tuple(simple, fc.constantFrom('AND', 'OR', 'AND NOT'), simple).map((words) => words.join(' '));
    const zone = fc.constantFrom('UTC', 'America/Los_Angeles', 'Pacific/Kiritimati');
    let skipped = 0;
    const property = fc.asyncProperty(fc.oneof(simple, simple, compound), zone, async (condition, time_zone) => {
      await lake.duck.answer(`SET TimeZone = ${literal(time_zone)}`);
      const expected = await lake.duck.answer(`SELECT id, coalesce(${condition}, false) FROM ${name} ORDER BY id`);
      const { rows, stats } = await lake.query(`SELECT id FROM ${name} WHERE ${condition} ORDER BY id`, { time_zone });
      expect(rows.flat()).toEqual(expected.rows.filter(([, meets]) => meets).map(([id]) => id));
      skipped += stats.filesTotal - stats.filesScanned;
    });
    await fc.assert(property, { seed, numRuns: Number(process.env.RUNS ?? 15), endOnFailure: true });
    expect(skipped).toBeGreaterThan(0);
    await lake.duck.answer("SET TimeZone = 'UTC'");
    const partitions = await lake.values(
      `SELECT DISTINCT partition.c::VARCHAR FROM "${name}$partitions" WHERE partition.c::VARCHAR NOT LIKE '%0.0'`,
    );
    expect(partitions).toEqual(
      (
        await lake.duck.answer(`SELECT DISTINCT c::VARCHAR FROM ${name} WHERE c::VARCHAR NOT LIKE '%0.0' ORDER BY 1`)
      ).rows.flat(),
    );
  },
);
