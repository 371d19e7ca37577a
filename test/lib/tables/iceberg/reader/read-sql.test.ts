import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { DeleteFileRead } from '../../../../../lib/tables/iceberg/iceberg-read.js';
import { field, list, struct, type TestFile, useReads } from './reads.js';

const { answer, equality, positions, read, sqlOf, vector, wishes, write } = useReads();

const ID = field(1, 'id', 'long');
const range = (from: number, to: number, options?: string) =>
  write(`SELECT range AS id FROM range(${from}, ${to})`, 'id: 1', options);
const ids = async (...args: Parameters<typeof read>) => (await read(...args)).rows.map(([id]) => Number(id));
const byId = (...values: number[]) => equality([1], `SELECT unnest([${values}]::BIGINT[]) AS id`, 'id: 1');

/** As a stage's task runs, and as a whole query's does. */
const OPTIMIZERS = ['join_order,build_side_probe_side,late_materialization', 'late_materialization'];

describe('position deletes', () => {
  it('go by the recorded path, and may repeat, dangle or lie past the end', async () => {
    const [first, second] = [{ ...(await range(0, 4)), recordedPath: "s3://old/it's%20*" }, await range(4, 8)];
    const pairs: [string, number][] = [1, 1, 4, 64, -1].map((position) => [first.recordedPath, position]);
    const deletes = [await positions(...pairs, [first.location, 2], ['gone', 0], [second.location, 3])];
    expect(
      await ids(
        [ID],
        [first, second].map((file) => ({ ...file, deletes })),
      ),
    ).toEqual([0, 2, 3, 4, 5, 6]);
  });

  it('touch only the files that list them', async () => {
    const [first, second] = [await range(0, 2), await range(2, 4)];
    const older = await positions([first.location, 0], [second.location, 0]);
    const newer = await positions([second.location, 1]);
    const files = [
      { ...first, deletes: [older, newer] },
      { ...second, deletes: [newer] },
    ];
    expect(await ids([ID], files)).toEqual([1, 2]);
  });

  it('count from the start of a file that is read in parts, as vectors do', async () => {
    const file = await range(0, 8192, 'ROW_GROUP_SIZE 2048');
    const gone = [0, 2047, 2048, 2111, 2112, 4095, 6144, 8191];
    const kept = Array.from({ length: 8192 }, (_, id) => id).filter((id) => id & 2048 && !gone.includes(id));
    for (const each of [await positions(...gone.map((at): [string, number] => [file.location, at])), vector(gone)]) {
      const parts = [2048, 6144].map((from): TestFile => ({ ...file, rows: [from, from + 2048], deletes: [each] }));
      expect(await ids([ID], parts)).toEqual(kept);
    }
  });
});

describe('deletion vectors', () => {
  it('of a million positions add nothing to the SQL', async () => {
    const gone = Array.from({ length: 1_000_000 }, (_, at) => 2 * at);
    const sql = await sqlOf([ID], [{ ...(await range(0, 2_000_000)), deletes: [vector(gone)] }]);
    expect(sql.length).toBeLessThan(2000);
    expect((await answer(`SELECT count(*), min(id % 2) FROM (${sql})`)).rows).toEqual([['1000000', '1']]);
  });

  it("never reach into the next file, and keep the table's order", async () => {
    const files = [
      { ...(await range(0, 2)), deletes: [vector([0, 2, 64, 65, 2 ** 32])] },
      { ...(await range(2, 4)), deletes: [vector([])] },
      await range(4, 5),
      { ...(await range(5, 7)), deletes: [vector([1])] },
    ];
    expect(await ids([ID], files)).toEqual([1, 2, 3, 4, 5]);
    expect((await read([], files)).rows).toHaveLength(5);
  });

  it('are named when they are corrupt', async () => {
    const broken = { ...vector([0]), offset: 3 };
    await expect(read([ID], [{ ...(await range(0, 2)), deletes: [broken] }])).rejects.toMatchObject({
      code: 'BAD_DATA',
      message: `The deletion vector at byte 3 of ${broken.location} is corrupt: its length is wrong`,
    });
  });
});

describe('equality deletes', () => {
  it('match NULL with NULL and NaN with NaN, on their key alone', async () => {
    const file = await write(
      "FROM (VALUES (0::BIGINT, NULL, 1::DOUBLE), (1, NULL, 2), (2, 'a', 'nan'), (3, 'a', NULL), (4, '', 1)) t(id, s, d)",
      'id: 1, s: 2, d: 3',
    );
    const query = "FROM (VALUES (1::DOUBLE, NULL, 4), ('nan', 'a', 4)) t(d, s, id)";
    const deletes = [await equality([3, 2], query, 'id: 1, s: 2, d: 3')];
    const keyColumns = [field(2, 's', 'string'), field(3, 'd', 'double')];
    expect(await ids([ID], [{ ...file, deletes }], { keyColumns })).toEqual([1, 3, 4]);
  });

  it('match a promoted key inside a struct, of which the delete file has no more', async () => {
    const nested = 's: {__duckdb_field_id: 2, k: 4}';
    const old = await write('SELECT 3::BIGINT AS id', 'id: 1');
    const file = await write(
      'FROM (VALUES (0, {x: 1, k: 5}), (1, {x: 1, k: 6}), (2, NULL)) t(id, s)',
      `id: 1, ${nested}`,
    );
    const type = struct(field(3, 'x', 'int', { isRequired: true }), field(4, 'k', 'long'));
    const survivors = async (query: string) => {
      const deletes = [await equality([4], query, nested)];
      const keyColumns = [field(2, 's', type, { initialDefault: ['0', '5'] })];
      return ids(
        [ID],
        [file, old].map((each) => ({ ...each, deletes })),
        { keyColumns },
      );
    };
    expect(await survivors('SELECT {k: 5::BIGINT} AS s')).toEqual([1, 2]);
    expect(await survivors('SELECT {k: NULL::INT} AS s')).toEqual([0, 1, 3]);
  });

  it("match a key that is a file's partition value", async () => {
    const deletes = [await equality([2], "SELECT 'eu' AS region", 'region: 2')];
    const files = [
      { ...(await range(0, 2)), constants: { 2: 'eu' }, deletes },
      { ...(await range(2, 4)), constants: { 2: 'us' }, deletes },
    ];
    expect(await ids([ID], files, { keyColumns: [field(2, 'region', 'string')] })).toEqual([2, 3]);
  });

  it('are refused when their key is missing, empty or inside a list', async () => {
    const file = await range(0, 2);
    const keyColumns = [field(2, 'k', 'int', { initialDefault: '1' }), field(3, 'l', list(4, 'int'))];
    for (const [fields, message] of [
      [[2], 'lacks the required field k (id 2)'],
      [[], 'has no key'],
      [[4], 'deletes by field 4'],
    ] as const) {
      const broken = await equality([...fields], 'SELECT 1 AS id', 'id: 1');
      await expect(read([ID], [{ ...file, deletes: [broken] }], { keyColumns })).rejects.toMatchObject({
        code: 'BAD_DATA',
        message: expect.stringContaining(`${broken.location} ${message}`),
      });
    }
  });

  it('from many commits take one join and two scans', async () => {
    const [file, commits] = [await range(0, 200), 150];
    const deletes: DeleteFileRead[] = [];
    for (let id = 0; id < commits; id++) deletes.push(await byId(id));
    const files = deletes.map((_, commit) => ({ ...file, deletes: deletes.slice(commit) }));
    const sql = await sqlOf([ID], files);
    expect(sql.match(/JOIN|read_parquet/g)).toEqual(['read_parquet', 'JOIN', 'read_parquet']);
    const { rows } = await answer(`SELECT id::INT, count(*)::INT FROM (${sql}) GROUP BY id ORDER BY id`);
    const counts = Array.from({ length: 200 }, (_, id) => [id, id < commits ? commits - 1 - id : commits]);
    expect(rows).toEqual(counts.filter(([, count]) => count));
  });

  it('stay with their files when there are over a thousand different lists of them', async () => {
    const file = await range(0, 11);
    const deletes: DeleteFileRead[] = [];
    for (let id = 0; id < 11; id++) deletes.push(await byId(id));
    const files = Array.from({ length: 1100 }, (_, n) => ({
      ...file,
      constants: { 2: `${n}` },
      deletes: deletes.filter((_, id) => !((n >> id) & 1)),
    }));
    const sql = await sqlOf([ID, field(2, 'n', 'int')], files);
    const { rows } = await answer(`SELECT n, sum(1 << id)::INT FROM (${sql}) GROUP BY n ORDER BY n`);
    expect(rows).toEqual(files.map((_, n) => [n, n]).slice(1));
  });
});

it('reads no key and makes no join for files without deletes', async () => {
  const file = await write('SELECT 1 AS id, 2 AS k', 'id: 1, k: 2');
  const deletes = [await equality([2], 'SELECT 2 AS k', 'k: 2')];
  const options = { keyColumns: [field(2, 'k', 'int')] };
  expect(await sqlOf([ID], [file, file], options)).not.toMatch(/JOIN|UNION|file_row_number/);
  const other = await write('SELECT 3 AS id, 2 AS k', 'id: 1, k: 2');
  expect(await ids([ID], [file, { ...other, deletes }], options)).toEqual([1]);
  expect(wishes.findLast(({ location }) => location === file.location)!.columns).toEqual([0]);
});

it.each(OPTIMIZERS)('keeps deleted rows from a filter that they would fail, without %s', async (optimizers) => {
  const file = await write("FROM (VALUES (0, '1'), (1, 'oops'), (2, '3')) t(id, s)", 'id: 1, s: 2');
  await answer(`SET disabled_optimizers = '${optimizers}'`);
  for (const each of [vector([1]), await positions([file.location, 1]), await byId(1)]) {
    const sql = await sqlOf([ID, field(2, 's', 'string')], [{ ...file, deletes: [each] }]);
    const query = `SELECT s FROM (${sql}) WHERE s::INT > 1 AND id > 0`;
    expect((await answer(query)).rows).toEqual([['3']]);
    expect((await answer(`EXPLAIN (FORMAT json) ${query}`)).rows[0]![1]).toMatch(/"Filters": "[^"]*> ?0/);
  }
});

describe('any mix of schemas and deletes', () => {
  // The model: a row is the values of fields 1 to 4, of which 3 lies in the struct 5.
  type Row = Record<number, number | null>;
  const KEYS = [1, 2, 3, 4];
  const DEFAULTS: Row = { 1: null, 2: 1, 3: 2, 4: null };
  const inner = field(3, 'c', 'long', { initialDefault: '2' });
  const FIELDS = [
    field(1, 'a', 'long'),
    field(2, 'b', 'long', { initialDefault: '1' }),
    field(5, 's', struct(field(6, 'x', 'int'), inner), { initialDefault: [null, '2'] }),
    field(4, 'd', 'long'),
  ];
  const value = fc.option(fc.nat(2), { freq: 4 });
  const row = fc.record({ 1: value, 2: value, 3: value, 4: value });
  const form = { type: fc.constantFrom('INT', 'BIGINT'), names: fc.shuffledSubarray([...'abcd'], { minLength: 4 }) };
  const stored = fc.shuffledSubarray(KEYS, { minLength: 1 });
  const table = fc.record({
    data: fc.array(
      fc.record({
        ...form,
        stored,
        rows: fc.array(row, { minLength: 1, maxLength: 8 }),
        partition: fc.option(value, { nil: undefined, freq: 2 }),
        skipped: fc.constantFrom(0, 0, 1),
        vector: fc.option(fc.array(fc.nat(8), { maxLength: 3 }), { freq: 2 }),
        listed: fc.subarray([0, 1, 2, 3, 4]),
      }),
      { minLength: 1, maxLength: 6 },
    ),
    equalities: fc.array(fc.record({ ...form, stored, rows: fc.array(row, { minLength: 1, maxLength: 2 }) }), {
      maxLength: 3,
    }),
    marks: fc.array(fc.array(fc.tuple(fc.nat(5), fc.nat(8)), { minLength: 1, maxLength: 8 }), { maxLength: 2 }),
    filter: fc.option(fc.tuple(fc.constantFrom(...KEYS), value)),
    optimizers: fc.constantFrom(...OPTIMIZERS),
  });

  function parquetOf(file: { type: string; names: string[]; stored: number[]; rows: Row[] }): [string, string] {
    const cell = (each: Row, id: number) => `${each[id]}::${file.type}`;
    const rows = file.rows.map((each) =>
      file.stored.map((id) => (id === 3 ? `{k: ${cell(each, id)}}` : cell(each, id))),
    );
    const fieldIds = file.stored.map(
      (id, at) => `${file.names[at]}: ${id === 3 ? '{__duckdb_field_id: 5, k: 3}' : id}`,
    );
    const names = file.names.slice(0, file.stored.length);
    return [`FROM (VALUES ${rows.map((cells) => `(${cells})`)}) t(${names})`, fieldIds.join()];
  }

  it('gives the rows that a model gives', async () => {
    const property = fc.asyncProperty(table, async ({ data, equalities, marks, filter, optimizers }) => {
      const deletes: DeleteFileRead[] = [];
      for (const each of equalities) deletes.push(await equality(each.stored, ...parquetOf(each)));
      for (const pairs of marks)
        deletes.push(await positions(...pairs.map(([n, at]): [string, number] => [`f${n}`, at])));
      const files: TestFile[] = [];
      for (const [n, file] of data.entries()) {
        files.push({
          ...(await write(...parquetOf(file))),
          recordedPath: `f${n}`,
          rows: file.skipped ? [file.skipped, file.rows.length] : undefined,
          constants: file.partition === undefined ? {} : { 4: file.partition?.toString() ?? null },
          deletes: [
            ...deletes.filter((_, at) => file.listed.includes(at)),
            ...(file.vector ? [vector(file.vector)] : []),
          ],
        });
      }

      const expected = data.flatMap((file, n) =>
        file.rows.flatMap((written, position) => {
          const filled: Row = { ...DEFAULTS, 4: file.partition ?? null };
          for (const id of file.stored) filled[id] = (written as Row)[id]!;
          const isDeleted = [
            ...equalities.map((each) =>
              each.rows.some((key: Row) => each.stored.every((id) => key[id] === filled[id])),
            ),
            ...marks.map((pairs) => pairs.some(([target, at]) => target === n && at === position)),
          ].some((hits, at) => hits && file.listed.includes(at));
          const isRead = position >= file.skipped && (!filter || filled[filter[0]] === filter[1]);
          return isRead && !isDeleted && !file.vector?.includes(position) ? [KEYS.map((id) => filled[id])] : [];
        }),
      );

      const columns = ['a', 'b', 's.c', 'd'];
      const where = filter ? `${columns[filter[0] - 1]} ${filter[1] === null ? 'IS' : '='} ${filter[1]}` : 'true';
      await answer(`SET disabled_optimizers = '${optimizers}'`);
      const select = columns.map((column) => `${column}::INT`);
      const { rows } = await answer(`SELECT ${select} FROM (${await sqlOf(FIELDS, files)}) WHERE ${where}`);
      expect(rows.sort()).toEqual(expected.sort());
    });
    await fc.assert(property, { seed: 11, numRuns: 60, endOnFailure: true });
  });
});
