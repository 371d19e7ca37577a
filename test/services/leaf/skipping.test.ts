import { type ColumnSource, parquetWriteBuffer } from 'hyparquet-writer';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../differential/random.js';
import { type Condition, conditionsOn, openScanning } from './scanning.js';

const { duck, startLeaf, newPath, save, expected } = await openScanning();

const ROWS = 8192;
const SPAN = 600;
const instant = (n: number) => new Date(n * 1001);

/** Each makes, of a small whole number, a stored value and the text of a constant that equals it. */
const COLUMNS: { type: string; stored: ColumnSource['type']; value(n: number): unknown; text?(n: number): string }[] = [
  { type: 'BIGINT', stored: 'INT32', value: (n) => n },
  { type: 'BIGINT', stored: 'INT64', value: (n) => BigInt(n) * (2n ** 53n + 1n) },
  {
    type: 'VARCHAR',
    stored: 'STRING',
    value: (n) => (n === 0 ? '' : `${['a', 'é', '😀', '\uffee'][Math.abs(n >> 6) % 4]!.repeat(7)}${n}`),
  },
  {
    type: 'DOUBLE',
    stored: 'DOUBLE',
    value: (n) => (n % 50 === 49 ? NaN : n === 0 ? -0 : n / 8),
    text: (n) => `${n / 8}`,
  },
  { type: 'DOUBLE', stored: 'FLOAT', value: (n) => Math.fround(n / 10) },
  { type: 'BOOLEAN', stored: 'BOOLEAN', value: (n) => n > 0 },
  {
    type: 'TIMESTAMP',
    stored: 'TIMESTAMP',
    value: instant,
    text: (n) => instant(n).toISOString().replace('T', ' ').slice(0, -1),
  },
];
const types = [...COLUMNS.map(({ type }) => type), 'INTEGER'];
const { compare, among, isNull, join } = conditionsOn(types);

/** Values come in clusters and NULLs in stretches, so that pages and row groups differ. */
function makeFile(random: Random) {
  const columnData = COLUMNS.map(({ stored, value }, at): ColumnSource => {
    const data: unknown[] = [];
    while (data.length < ROWS) {
      const [centre, spread, nulls] = [
        random.integer(-SPAN, SPAN),
        random.pick([0, 3, 40]),
        random.pick([0, 0, 0.2, 1]),
      ];
      data.push(
        ...random.times(1, 900, () => (random.chance(nulls) ? null : value(centre + random.integer(0, spread)))),
      );
    }
    const features = {
      columnIndex: random.chance(0.8),
      bloomFilter: random.chance(0.7),
      statistics: random.chance(0.8),
    };
    return { name: `c${at}`, type: stored, data: data.slice(0, ROWS), ...features };
  });
  columnData.push({ name: 'row', type: 'INT32', data: Int32Array.from({ length: ROWS }, (_, row) => row) });
  const bytes = parquetWriteBuffer({
    columnData,
    rowGroupSize: random.integer(300, 1000),
    pageSize: random.integer(200, 900),
  });
  return Buffer.from(bytes);
}

function makeCondition(random: Random, columns: number[], depth: number): Condition {
  if (depth > 0 && random.chance(0.5))
    return join(random.pick(['and', 'or']), ...random.times(2, 3, () => makeCondition(random, columns, depth - 1)));
  const at = random.pick(columns);
  const constant = (n = random.chance(0.1) ? 0 : random.integer(-SPAN, SPAN)) =>
    COLUMNS[at]!.text?.(n) ?? `${COLUMNS[at]!.value(n)}`;
  return random.oneOf(
    () => compare(at, '=', constant()),
    () => compare(at, random.pick(['<>', '<', '<=', '>', '>=']), constant()),
    () => among(at, random.times(1, 30, constant)),
    () => isNull(at, random.pick(['null', 'notNull'])),
  );
}

const inOrder = (rows: unknown[][]) => JSON.stringify(rows.sort(([a], [b]) => Number(a) - Number(b)));

test.for([1, 2, 3, 4])('skipping and a tiny mirror never change a result (seed %i)', async (seed) => {
  const random = new Random(seed);
  let local = save(makeFile(random));
  if (seed % 4 === 0) {
    const location = newPath();
    await duck.write(location, `FROM '${local.location}'`, 'ROW_GROUP_SIZE 2048');
    local = { location, size: readFileSync(location).length };
  }
  const { store, scan } = startLeaf(140 * 1024);
  const remote = store.put('file', readFileSync(local.location));
  let ruledOut = 0;
  for (let query = 0; query < 25; query++) {
    const tested = random.some([...COLUMNS.keys()], 1, 2);
    const request = { types, columns: [COLUMNS.length, ...tested], where: makeCondition(random, tested, 2) };
    const edges = [0, ...[1, 2].map((third) => 2700 * third + random.integer(-500, 500)), ROWS];
    const right = await expected(local.location, request);
    for (const file of [remote, local]) {
      const scans = await Promise.all(
        [0, 1, 2].map((at) => scan(file, { ...request, rows: [edges[at]!, edges[at + 1]!] })),
      );
      const found = scans.flatMap(({ rows }) => rows);
      expect(found.length, request.where.sql).toBe(right.length);
      expect(inOrder(found) === inOrder(right), request.where.sql).toBe(true);
      ruledOut += scans.filter(({ runs }) => runs.length !== 1).length;
    }
  }
  expect(ruledOut).toBeGreaterThan(10);
});
