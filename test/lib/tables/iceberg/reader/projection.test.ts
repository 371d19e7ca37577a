import { describe, expect, it } from 'vitest';
import type { Field } from '../../../../../lib/tables/fields/field.js';
import type { RawNode } from './raw-parquet.js';
import { field, list, map, type Options, struct, type TestFile, useReads } from './reads.js';

const { answer, read, sqlOf, wishes, write, writeRaw } = useReads();

/** Types and rows must be those of `query`. */
async function expectRead(fields: Field[], files: TestFile[], query: string, options?: Options) {
  const [actual, expected] = [await read(fields, files, options), await answer(query)];
  expect(actual.rows).toEqual(expected.rows);
  expect(actual.columns).toEqual(expected.columns.map(({ type }, at) => ({ name: fields[at]!.name, type })));
}

const int = (name: string, more: Partial<RawNode> = {}): RawNode => ({ name, type: 'INT32', ...more });
const group = (name: string, children: RawNode[], more: Partial<RawNode> = {}) => ({ name, children, ...more });
const REPEATED = { repetition_type: 'REPEATED' } as const;

describe('matching by field id', () => {
  it('follows columns that swapped names, and finds a re-added column empty', async () => {
    const file = await write("SELECT 1 AS a, 2 AS b, 'old' AS c", 'a: 1, b: 2, c: 3');
    const fields = [field(2, 'a', 'int'), field(1, 'b', 'int'), field(4, 'c', 'string')];
    await expectRead(fields, [file], 'SELECT 2, 1, NULL::VARCHAR');
  });

  it('evolves structs inside lists and maps, and keeps NULL ones NULL', async () => {
    const ids = (id: number) => `{__duckdb_field_id: ${id}, x: ${id + 1}, y: ${id + 2}}`;
    const file = await write(
      `FROM (VALUES ({x: 1, y: 2}, [{x: 3, y: NULL::INT}, NULL], MAP {1: {x: 5, y: 6}, 2: NULL}), (NULL, NULL, NULL), ({x: NULL, y: NULL}, [], MAP {})) t(s, l, m)`,
      `s: ${ids(10)}, l: {__duckdb_field_id: 2, element: ${ids(20)}}, m: {__duckdb_field_id: 3, key: 29, value: ${ids(30)}}`,
    );
    const evolved = (id: number) =>
      struct(field(id + 2, 'x', 'long'), field(id + 3, "it's", 'string', { initialDefault: "o'k" }));
    const value = (x: string) => `{x: ${x}::BIGINT, "it's": 'o''k'}`;
    await expectRead(
      [field(10, 's', evolved(10)), field(2, 'l', list(20, evolved(20))), field(3, 'm', map(29, 'long', evolved(30)))],
      [file],
      `VALUES (${value('2')}, [${value('NULL')}, NULL], MAP {1::BIGINT: ${value('6')}, 2: NULL}), (NULL, NULL, NULL), (${value('NULL')}, [], MAP {})`,
    );
  });

  it('tells apart names that repeat, differ only by case, or are those of virtual columns', async () => {
    const twins = (id: number) => ['x', 'X', 'x', 'file_index'].map((name, at) => int(name, { field_id: id + at }));
    const columns = [...twins(1), group('s', twins(11), { field_id: 10 })];
    const files = [0, 10].map((n) => ({
      ...writeRaw(columns, [[n + 1, n + 2, n + 3, n + 4, [n + 5, n + 6, n + 7, n + 8]]]),
      constants: { 20: `${n}` },
    }));
    const fields = [
      ...[3, 2, 4, 20].map((id) => field(id, `f${id}`, 'int')),
      field(10, 's', struct(field(13, 'x', 'int'), field(12, 'y', 'int'))),
    ];
    await expectRead(fields, files, 'VALUES (3, 2, 4, 0, {x: 7, y: 6}), (13, 12, 14, 10, {x: 17, y: 16})');
  });

  it('keeps the order of files whose schemas alternate', async () => {
    const files = [];
    for (let n = 0; n < 6; n++) files.push(await write(`SELECT ${n} AS c${n % 2}`, `c${n % 2}: 1`));
    await expectRead([field(1, 'n', 'long')], files, 'FROM range(6)');
  });

  it('lets DuckDB push filters and parts of an unchanged struct into the scan', async () => {
    const file = await write(
      'SELECT range::INT AS a, {x: range, y: 2} AS s FROM range(9)',
      'a: 1, s: {__duckdb_field_id: 2, x: 3, y: 4}',
    );
    const fields = [field(1, 'b', 'long'), field(2, 't', struct(field(3, 'x', 'long'), field(4, 'y', 'int')))];
    const sql = await sqlOf(fields, [file]);
    const { rows } = await answer(`EXPLAIN (FORMAT json) SELECT t.x FROM (${sql}) WHERE b > 5`);
    expect(rows[0]![1]).toMatch(/"Filters": "[^"]*> ?5/);
    expect(rows[0]![1]).toMatch(/"Projections": "\w+\.x"/);
  });
});

describe('lists of older forms', () => {
  const listOf = (child: RawNode) => group('a', [child], { converted_type: 'LIST', field_id: 1 });
  const x = int('x', { field_id: 3 });
  const ofStructs = [field(1, 'a', list(2, struct(field(3, 'y', 'long'), field(9, 'z', 'int'))))];
  const structs = 'SELECT [{y: 1::BIGINT, z: NULL::INT}, {y: NULL, z: NULL}]';

  it('reads a repeated primitive, with or without a group around it', async () => {
    const files = [
      writeRaw([listOf(int('array', REPEATED))], [[[[1, 2]]], [null]]),
      writeRaw([int('a', { ...REPEATED, field_id: 1 })], [[[3]], [[]]]),
    ];
    await expectRead([field(1, 'a', list(2, 'long'))], files, 'VALUES ([1::BIGINT, 2]), (NULL), ([3]), ([])');
  });

  it.each([{ name: 'array' }, { name: 'a_tuple' }, { name: 'item', field_id: 2 }])(
    'takes a repeated group of one field for a struct: %o',
    async (more) => {
      const file = writeRaw([listOf(group('', [x], { ...REPEATED, ...more }))], [[[[[1], [null]]]]]);
      await expectRead(ofStructs, [file], structs);
    },
  );

  it('takes a repeated group of several fields, or outside a list, for a struct', async () => {
    const several = listOf(group('list', [int('w', { field_id: 4 }), x], REPEATED));
    const pairs = [1, null].map((value) => [7, value]);
    await expectRead(ofStructs, [writeRaw([several], [[[pairs]]])], structs);
    await expectRead(
      ofStructs,
      [writeRaw([group('a', [x], { ...REPEATED, field_id: 1 })], [[[[1], [null]]]])],
      structs,
    );
  });

  it.each(['bag', 'array'])('reads three levels whose middle one is named %s', async (name) => {
    const column = listOf(group(name, [group('array_element', [x], { field_id: 2 })], REPEATED));
    await expectRead(ofStructs, [writeRaw([column], [[[[[[1]], [[null]]]]]])], structs);
  });

  it('reads a list of lists of two levels each', async () => {
    const inner = group('array', [int('array', REPEATED)], { ...REPEATED, converted_type: 'LIST' });
    const file = writeRaw([listOf(inner)], [[[[[[1, 2]], [[3]]]]]]);
    await expectRead([field(1, 'a', list(2, list(3, 'long')))], [file], 'SELECT [[1::BIGINT, 2], [3]]');
  });
});

describe('a field that a file has no id for', () => {
  const mapped = (id: number, ...names: string[]) => ({ id, names });

  it('is found through the name mapping, at any depth and under any of its names', async () => {
    const files = [
      await write('SELECT 1 AS "a.b", [{p: 2, q: 3}] AS l, 0 AS unmapped'),
      await write('SELECT [{r: 5}] AS l, 4 AS renamed'),
    ];
    const nameMapping = [
      mapped(1, 'a.b', 'renamed'),
      { ...mapped(2, 'l'), fields: [{ ...mapped(3, 'element'), fields: [mapped(4, 'q', 'r')] }] },
      { names: ['unmapped'] },
    ];
    const fields = [
      field(1, 'n', 'int'),
      field(2, 'm', list(3, struct(field(4, 'p', 'int')))),
      field(5, 'unmapped', 'int'),
    ];
    await expectRead(fields, files, 'VALUES (1, [{p: 3}], NULL::INT), (4, [{p: 5}], NULL)', { nameMapping });
  });

  it('is found through the name mapping where its id is stored as -1', async () => {
    const file = writeRaw([int('a', { field_id: -1 }), int('b', { field_id: -1 })], [[1, 2]]);
    await expectRead([field(1, 'b', 'int')], [file], 'SELECT 2', { nameMapping: [mapped(1, 'b')] });
  });

  it('never takes a column that has another id', async () => {
    const file = await write('SELECT 1 AS a', 'a: 1');
    await expectRead([field(2, 'a', 'int')], [file], 'SELECT NULL::INT', { nameMapping: [mapped(2, 'a')] });
  });

  it('takes its partition value, then its mapped column, then its default, then NULL', async () => {
    const file = await write('FROM (VALUES (1), (NULL)) t(a)');
    const [plain, defaulted] = [field(1, 'a', 'int'), field(1, 'a', 'int', { initialDefault: '7' })];
    const options = { nameMapping: [mapped(1, 'a')] };
    const partitioned = ['5', null].map((value) => ({ ...file, constants: { 1: value } }));
    await expectRead([defaulted], [...partitioned, file], 'VALUES (5), (5), (NULL), (NULL), (1), (NULL)', options);
    await expectRead([defaulted], [file], 'VALUES (7), (7)', { nameMapping: [mapped(1, 'b')] });
    await expectRead([plain], [file], 'VALUES (NULL::INT), (NULL)', { nameMapping: [mapped(1, 'b')] });
  });

  it('takes a partition value inside a struct', async () => {
    const files = [
      { ...(await write('VALUES ({x: 1}), (NULL)', 'col0: {__duckdb_field_id: 1, x: 2}')), constants: { 3: 'eu' } },
      { ...(await write('SELECT 1 AS other', 'other: 9')), constants: { 3: 'us' } },
      { ...(await write('SELECT 1 AS other', 'other: 9')), constants: { 3: null } },
    ];
    const fields = [field(1, 's', struct(field(2, 'x', 'int'), field(3, 'region', 'string')))];
    await expectRead(fields, files, "VALUES ({x: 1, region: 'eu'}), (NULL), ({x: NULL, region: 'us'}), (NULL)");
  });

  it('takes a nested default', async () => {
    const point = struct(field(3, 'x', 'long'), field(4, 'tags', list(5, 'string')));
    const fields = [
      field(2, 'p', point, { initialDefault: ['-9223372036854775808', ['a, b', null]] }),
      field(6, 'm', map(7, 'string', list(9, 'date')), { initialDefault: [['k', ['2020-02-29']]] }),
      field(10, 'e', map(11, 'int', 'int'), { initialDefault: [] }),
      field(13, 'n', struct(field(14, 'x', 'int', { isRequired: true, initialDefault: '0' }))),
    ];
    await expectRead(
      fields,
      [await write('SELECT 1 AS a', 'a: 1')],
      `SELECT {x: (-9223372036854775808)::BIGINT, tags: ['a, b', NULL]}, MAP {'k': [DATE '2020-02-29']}, MAP {}::MAP(INT, INT), NULL::STRUCT(x INT)`,
    );
  });
});

describe('stored types', () => {
  const instant = "'1969-12-31 23:59:59.123456";
  it.each([
    ['long', '7::INT', '7::BIGINT'],
    ['int', '-7::TINYINT', '-7'],
    ['long', '4294967295::UINTEGER', '4294967295::BIGINT'],
    ['double', '0.1::FLOAT', '0.1::FLOAT::DOUBLE'],
    ['decimal(30,2)', '-1.25::DECIMAL(4,2)', '-1.25::DECIMAL(30,2)'],
    ['timestamp', "DATE '1500-03-01'", "TIMESTAMP '1500-03-01'"],
    ['timestamp_ns', "DATE '2020-03-01'", "TIMESTAMP_NS '2020-03-01'"],
    ['timestamp', `TIMESTAMPTZ ${instant}+00'`, `TIMESTAMP ${instant}'`],
    ['timestamptz', `TIMESTAMP ${instant}'`, `TIMESTAMPTZ ${instant}+00'`],
    ['timestamptz', "TIMESTAMP_MS '2020-01-01 00:00:00.5'", "TIMESTAMPTZ '2020-01-01 00:00:00.5+00'"],
    ['timestamp', `TIMESTAMP_NS ${instant}789'`, `TIMESTAMP ${instant}'`],
    ['timestamptz', "TIMESTAMPTZ_NS '2020-01-01 00:00:00.0000019+00'", "TIMESTAMPTZ '2020-01-01 00:00:00.000001+00'"],
    ['timestamp_ns', `TIMESTAMPTZ_NS ${instant}789+00'`, `TIMESTAMP_NS ${instant}789'`],
    ['timestamp_ns', `TIMESTAMPTZ ${instant}+00'`, `TIMESTAMP_NS ${instant}'`],
    ['timestamptz_ns', `TIMESTAMP_NS ${instant}789'`, `TIMESTAMPTZ_NS ${instant}789+00'`],
    ['timestamptz_ns', `TIMESTAMPTZ ${instant}+00'`, `TIMESTAMPTZ_NS ${instant}+00'`],
    ['time', "TIMETZ '01:02:03.5+00'", "TIME '01:02:03.5'"],
    ['string', "encode('é')", "'é'"],
    ['string', `'{"a": 1}'::JSON`, `'{"a": 1}'`],
    ['binary', "'é\\'", "encode('é\\')"],
    ['uuid', "unhex('f79c3e09677c4bbda4793f349cb785e7')", "UUID 'f79c3e09-677c-4bbd-a479-3f349cb785e7'"],
    ['fixed[16]', "UUID 'f79c3e09-677c-4bbd-a479-3f349cb785e7'", "unhex('f79c3e09677c4bbda4793f349cb785e7')"],
    ['unknown', '1', 'NULL::INT'],
  ])('reads as %s what was stored as %s', async (type, stored, expected) => {
    const file = await write(`FROM (VALUES (${stored}), (NULL)) t(a)`, 'a: 1');
    await expectRead([field(1, 'a', type)], [file], `VALUES (${expected}), (NULL)`);
  });

  it('reads INT96 as UTC, to the precision of the field', async () => {
    const value = Buffer.alloc(12);
    value.writeBigInt64LE(3_600_000_001_002n);
    value.writeInt32LE(2_440_589, 8);
    const columns = [1, 2].map((id): RawNode => ({ name: `c${id}`, type: 'INT96', field_id: id }));
    const file = writeRaw(columns, [[value, value]]);
    const time = "'1970-01-02 01:00:00.000001";
    const [local, zoned, exact] = [
      field(1, 'a', 'timestamp'),
      field(2, 'b', 'timestamptz'),
      field(2, 'b', 'timestamp_ns'),
    ];
    await expectRead([local, zoned], [file], `SELECT TIMESTAMP ${time}', TIMESTAMPTZ ${time}+00'`);
    await expectRead([exact], [file], `SELECT TIMESTAMP_NS ${time}002'`);
    await expect(read([local, exact], [file])).rejects.toMatchObject({ code: 'UNSUPPORTED' });
    value.writeInt32LE(5_373_484, 8);
    const far = writeRaw(columns, [[value, value]]);
    await expect(read([field(2, 'b', 'timestamptz_ns')], [far])).rejects.toThrow('outside the years');
  });

  it('reads a variant, with or without its annotation', async () => {
    const parts = ['value', 'metadata'].map((name): RawNode => ({ name, type: 'BYTE_ARRAY' }));
    const files = [
      await write('SELECT {n: 1}::VARIANT AS a'),
      writeRaw([group('a', parts, { field_id: 1 })], [[[Buffer.of(0x0c, 42), Buffer.of(1, 0, 0)]], [null]]),
    ];
    const sql = await sqlOf([field(1, 'v', 'variant')], files, { nameMapping: [{ id: 1, names: ['a'] }] });
    expect((await answer(`SELECT v::JSON::VARCHAR FROM (${sql}) WHERE v IS NOT NULL`)).rows).toEqual([
      ['{"n":1}'],
      ['42'],
    ]);
  });
});

describe('a file that does not fit', () => {
  const expectRefusal = async (fields: Field[], file: TestFile, message: string, options?: Options) =>
    expect(read(fields, [file], options)).rejects.toMatchObject({
      code: 'BAD_DATA',
      message: expect.stringContaining(`${file.location} ${message}`),
    });

  it.each([
    ['int', '1::BIGINT', 'BIGINT'],
    ['long', "'1'", 'VARCHAR'],
    ['float', '1::DOUBLE', 'DOUBLE'],
    ['decimal(9,2)', '1::DECIMAL(9,3)', 'DECIMAL(9,3)'],
    ['decimal(9,2)', '1::DECIMAL(10,2)', 'DECIMAL(10,2)'],
    ['timestamptz', "DATE '2020-01-01'", 'DATE'],
    ['int', '[1]', 'a list'],
    [struct(field(2, 'x', 'int')), '1', 'INTEGER'],
  ])('is refused when a field of type %o is stored as %s', async (type, stored, name) => {
    const file = await write(`SELECT ${stored} AS a`, 'a: 1');
    await expectRefusal([field(1, 'f', type)], file, `stores the field f (id 1) as ${name}, which cannot be read as`);
  });

  it('is refused when it lacks a required field that has no default', async () => {
    const required = field(2, 'b', 'int', { isRequired: true });
    const nested = await write('SELECT {x: 1} AS s', 's: {__duckdb_field_id: 1, x: 3}');
    await expectRefusal([field(1, 's', struct(required))], nested, 'lacks the required field b (id 2)');
    await expectRefusal(
      [required],
      await write('SELECT 1 AS b'),
      'has no field ids, and the table has no property schema.name-mapping.default',
    );
  });

  it('is read without ids or a mapping only where names and positions agree', async () => {
    const file = await write('SELECT 1 AS "A", [{x: 2}] AS b');
    const b = (name: string) => field(2, 'b', list(3, struct(field(4, name, 'int'), field(5, 'y', 'int'))));
    const fields = [b('x'), field(1, 'a', 'int'), field(6, 'added', 'int')];
    await expectRead(fields, [file], 'SELECT [{x: 2, y: NULL::INT}], 1, NULL::INT');
    await expectRead([field(1, 'a', 'int')], [file], 'SELECT NULL::INT', { nameMapping: [] });
    for (const changed of [field(1, 'renamed', 'int'), field(7, 'a', 'int'), b('renamed')])
      await expectRefusal([changed], file, 'has no field ids');
  });

  it('is refused when two columns stand for one field', async () => {
    const options = { nameMapping: [{ id: 1, names: ['a', 'b'] }] };
    await expectRefusal([field(1, 'a', 'int')], await write('SELECT 1 a, 2 b'), 'has more than one column', options);
  });

  it('is refused, even when no column is read, for the wrong number of rows or a lost end', async () => {
    const file = await write('FROM range(3)');
    expect((await read([], [file])).rows).toHaveLength(3);
    await expectRefusal([], { ...file, totalRows: 4 }, 'has 3 rows, but its manifest says 4');
    await expectRefusal([], { ...file, size: file.size - 1 }, 'is not a valid Parquet file');
  });
});

it('says where the values of each column come from, for pruning', async () => {
  const file = await write("SELECT DATE '2020-01-01' AS d, 0 AS unused, 1 AS n, encode('a') AS s", 'd: 1, n: 2, s: 3');
  const fields = [
    field(2, 'promoted', 'long'),
    field(3, 'unannotated', 'string'),
    field(1, 'in other units', 'timestamp'),
    field(4, 'partition', 'int'),
    field(5, 'defaulted', 'date', { initialDefault: '1970-01-03' }),
    field(6, 'added', 'int'),
  ];
  await sqlOf(fields, [{ ...file, constants: { 4: '9' } }]);
  const { columns, filter } = wishes.at(-1)!;
  expect(columns).toEqual([2, 3, 0]);
  expect(fields.map((_, column) => filter!.sourceOf(column))).toEqual([
    { position: 2, type: 'INTEGER' },
    { position: 3, type: 'VARCHAR' },
    undefined,
    { bounds: { min: 9n, max: 9n, nulls: 0 } },
    { bounds: { min: 2n, max: 2n, nulls: 0 } },
    { bounds: { nulls: 1 } },
  ]);
});
