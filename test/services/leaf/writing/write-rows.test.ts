import { readFileSync } from 'node:fs';
import { parquetReadObjects } from 'hyparquet';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import type { Sink } from '../../../../lib/protocol/sink.js';
import { Engine } from '../../../../lib/sql/engine.js';
import type { Field, FieldType } from '../../../../lib/tables/fields/field.js';
import { checkedSql } from '../../../../lib/tables/iceberg/writing/written-file-checks.js';
import { writeRows } from '../../../../services/leaf/writing/write-rows.js';
import { stateFolder } from '../../../support/warehouse.js';

const field = (id: number, type: FieldType, isRequired = false): Field => ({ id, name: `c${id}`, type, isRequired });

async function setUp() {
  const folder = stateFolder();
  const engine = await Engine.open({ directories: [folder], files: [] }, `${folder}/spill`);
  onTestFinished(() => engine.close());
  await engine.configure({ threads: '2' });
  const write = (fields: Field[], query: string, more: Partial<Sink> = {}, layout: Partial<Sink['layout']> = {}) => {
    const dataFolder = { location: '/t/', recorded: '/t/' };
    const sink: Sink = {
      ...{ table: { catalog: 'lake', schema: 'main', name: 't' }, job: 'job', inserts: true, deletes: false },
      ...{ isOrdered: false, leastFileBytes: 0, mostPartitions: 100, ...more },
      layout: { tableId: 'id', fields, specId: 0, partitionFields: [], dataFolder, properties: {}, ...layout },
    };
    const tools = { engine, folder, threadMemoryBytes: 2 ** 30, signal: new AbortController().signal };
    return writeRows(sink, `SELECT *, true AS is_counted FROM (${query})`, undefined, tools);
  };
  const rows = async (sql: string) => (await engine.read(sql)).getRowsJson();
  return { write, rows };
}

async function metricsOf(type: string, values: string, properties = {}) {
  const { files } = await (
    await setUp()
  ).write([field(1, type)], `SELECT unnest(${values}) AS value0`, {}, { properties });
  const { lower, upper, values: count, nulls, nans } = files[0]!.entry.columns[0]!;
  const [least, most] = [lower, upper].map((it) => (it === undefined ? it : Buffer.from(it, 'base64').toString('hex')));
  return { count, nulls, nans, least, most };
}

const utf8 = (text: string) => Buffer.from(text).toString('hex');
const double = (value: number) => Buffer.from(Float64Array.of(value).buffer).toString('hex');

test.each([
  ['boolean', '[true, false]', '00', '01'],
  ['int', '[-1, 2]', 'ffffffff', '02000000'],
  ['decimal(4,1)', '[-12.8, 12.8]::DECIMAL(4,1)[]', '80', '0080'],
  ['decimal(30,0)', '[-1, 65536]::DECIMAL(30,0)[]', 'ff', '010000'],
  ['double', "['0.0']::DOUBLE[]", double(-0), double(0)],
  ['double', "['-0.0', 'nan']::DOUBLE[]", double(-0), double(0)],
  ['double', "['inf', '-inf', '1']::DOUBLE[]", double(-Infinity), double(Infinity)],
  ['double', "['nan', NULL]::DOUBLE[]", undefined, undefined],
  ['string', "['', '\uffff', '𝄞']", '', utf8('𝄞')],
  ['string', "[repeat('é', 400)]", utf8('é'.repeat(16)), utf8(`${'é'.repeat(15)}ê`)],
  ['string', "[repeat('a', 16)]", utf8('a'.repeat(16)), utf8('a'.repeat(16))],
  ['string', '[repeat(chr(55295), 17)]', utf8('\ud7ff'.repeat(16)), utf8(`${'\ud7ff'.repeat(15)}\ue000`)],
  ['string', "['a' || repeat(chr(1114111), 17)]", utf8(`a${'\u{10ffff}'.repeat(15)}`), utf8('b')],
  ['binary', "[unhex(repeat('ff', 300)), unhex('00')]", '00', undefined],
  ['uuid', "[repeat('f', 32), repeat('0', 32)]::UUID[]", '0'.repeat(32), 'f'.repeat(32)],
])('the bounds of a %s in %s', async (type, values, least, most) => {
  expect(await metricsOf(type, values)).toMatchObject({ least, most });
});

test('NULLs and NaNs are counted, and a property can turn bounds off', async () => {
  const values = "['nan', '-nan', NULL, '1']::FLOAT[]";
  expect(await metricsOf('float', values)).toEqual({
    count: 4,
    nulls: 1,
    nans: 2,
    least: '0000803f',
    most: '0000803f',
  });
  const properties = { 'write.metadata.metrics.column.c1': 'counts' };
  expect(await metricsOf('float', values, properties)).toEqual({ count: 4, nulls: 1, nans: 2 });
});

test('a fixed column is stored with its length, in dictionaries, plain pages and lists', async () => {
  const { write, rows } = await setUp();
  const list = { kind: 'list', element: field(5, 'fixed[1]') } as const;
  const fields = [field(1, 'fixed[16]'), field(2, 'long'), field(3, 'fixed[300]'), field(4, list)];
  const query = `SELECT if(range % 7 = 0, NULL, unhex(md5(range::VARCHAR))) AS value0, range AS value1,
    encode(repeat((range % 3)::VARCHAR, 300)) AS value2, [encode('a'), NULL][: range % 3] AS value3 FROM range(9000)`;
  const properties = { 'write.parquet.row-group-size-bytes': '1000000' };
  const { path } = (await write(fields, query, { isOrdered: true }, { properties })).files[0]!;
  expect(await rows(`FROM read_parquet('${path}')`)).toEqual(await rows(query));
  expect(await rows(`SELECT field_id, type_length FROM parquet_schema('${path}') WHERE type LIKE 'FIXED%'`)).toEqual([
    ['1', '16'],
    ['3', '300'],
    ['5', '1'],
  ]);
  const compressors = { GZIP: (bytes: Uint8Array) => new Uint8Array(gunzipSync(bytes)) };
  const read = await parquetReadObjects({
    file: new Uint8Array(readFileSync(path)).buffer,
    columns: ['c1'],
    compressors,
  });
  expect(Buffer.from(read[1]!.c1 as Uint8Array).toString('hex')).toBe('c4ca4238a0b923820dcc509a6f75849b');
});

test('arranged rows go to even files, in the order of their key, and no file has two groups', async () => {
  const { write, rows } = await setUp();
  const query = `SELECT range AS value0, hash(range)::DOUBLE AS value1, (range < 270000)::INT AS group_number,
    -range AS sort_key FROM range(300000) ORDER BY 2`;
  const properties = { 'write.target-file-size-bytes': '500000' };
  const arranged = { sortKey: 'sort_key', rowGroupRows: 8192 };
  const output = await write([field(1, 'long'), field(2, 'double')], query, { arranged }, { properties });
  const paths = JSON.stringify(output.files.map(({ path }) => path)).replaceAll('"', "'");
  const places = `SELECT c1 + row_number() OVER () AS place FROM read_parquet(${paths})`;
  expect(await rows(`SELECT place, count(*) FROM (${places}) GROUP BY 1`)).toEqual([['300000', '300000']]);
  expect(output.files[0]!.entry.rows).toBe(30000);
  expect(output.files[0]!.entry.splitOffsets).toHaveLength(4);
  for (const { entry } of output.files.slice(1)) expect(Math.abs(entry.size - 450_000)).toBeLessThan(100_000);
  expect(output.rows).toBe(300000);
});

test('too many partitions are refused before a file is written', async () => {
  const partitionFields = [{ id: 1000, name: 'p', transform: 'identity', sourceId: 1 }];
  const query = 'SELECT range AS value0, range AS partition0 FROM range(101)';
  const { write } = await setUp();
  await expect(write([field(1, 'long')], query, {}, { partitionFields })).rejects.toThrow('partitions at most');
});

test('required fields are checked at any depth, but not below a NULL', async () => {
  const { rows } = await setUp();
  const struct = { kind: 'struct', fields: [field(4, 'int', true), field(5, 'date')] } as const;
  const map = field(1, { kind: 'map', key: field(2, 'fixed[2]', true), value: field(3, struct) });
  const check = (value: string) =>
    rows(`SELECT ${checkedSql(map, 'v')} FROM (SELECT ${value}::MAP(BLOB, STRUCT(c4 INT, c5 DATE)) AS v)`);
  await check("MAP {'ab': NULL, 'cd': {c4: 1, c5: NULL}}");
  await check('NULL');
  await expect(check("MAP {'ab': {c4: NULL, c5: NULL}}")).rejects.toThrow('c1.c3.c4 is NOT NULL');
  await expect(check("MAP {'ab': {c4: 1, c5: 'infinity'}}")).rejects.toThrow('c1.c3.c5 was given an infinite');
  await expect(check("MAP {'a': NULL}")).rejects.toThrow('c1.c2 holds values of exactly 2 bytes');
});
