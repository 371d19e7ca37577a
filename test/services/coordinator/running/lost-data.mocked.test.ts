import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { NunatakError } from '../../../../lib/errors.js';
import { Lineage } from '../../../../services/coordinator/running/lineage.js';
import { KeptParts } from '../../../../services/leaf/kept-parts.js';
import { ShuffleStore } from '../../../../services/shuffle/shuffle-store.js';
import { type Comparison, startComparison } from '../../../differential/comparison.js';
import { type Table, writeLake } from '../../../differential/lake.js';
import { generateQuery } from '../../../differential/queries.js';
import { Random } from '../../../differential/random.js';
import { expectSameAnswer } from '../../../support/duckdb.js';
import { TableWriter } from '../../../support/iceberg/table-writer.js';
import { PLAN_SHAPES } from '../../../support/warehouse.js';

// So that a small table is streamed as one of thousands of files is.
vi.mock('../../../../lib/planner/streamed-scans.js', async (original) => ({
  ...(await original<object>()),
  MOST_HELD_FILES: 20,
}));

// Real plans on real DuckDB, with a shuffle service that forgets all that it has at a chosen write.
let comparison: Comparison & { contents: Table[] };
const [written, lost] = [new Set<string>(), new Set<string>()];
let [writes, fatalWrite] = [0, Infinity];

beforeAll(async () => {
  comparison = await startComparison(async (duckdb, lake) => {
    const tables = await writeLake(duckdb, lake, new Random(1));
    const events = new TableWriter(join(lake, 'streamed'), { columns: { id: 'long' } });
    await events.append('FROM range(400)', { rowsPerFile: 10, filesPerManifest: 2 });
    await duckdb.answer('CREATE VIEW streamed AS FROM range(400) t(id)');
    return tables;
  });
  // The one leaf would have every part itself.
  vi.spyOn(KeptParts.prototype, 'has').mockReturnValue(false);
  const { read, write } = Object.getOwnPropertyDescriptors(ShuffleStore.prototype);
  vi.spyOn(ShuffleStore.prototype, 'write').mockImplementation(async function (this: ShuffleStore, object, ...rest) {
    if (++writes === fatalWrite) for (const name of written) lost.add(name);
    await write.value!.call(this, object, ...rest);
    written.add(`${object.run}/${object.name}`);
  });
  vi.spyOn(ShuffleStore.prototype, 'read').mockImplementation(async function (this: ShuffleStore, object, ...rest) {
    if (lost.has(`${object.run}/${object.name}`)) throw new NunatakError('UNAVAILABLE', 'It is gone');
    return read.value!.call(this, object, ...rest);
  });
});
afterAll(() => comparison.stop());

/** Runs a query once to count its writes, and again with the loss at one of them. */
async function withLoss(sql: string, settings: Record<string, number>, random: Random) {
  const { query } = comparison.warehouse;
  [writes, fatalWrite] = [0, Infinity];
  await query(sql, settings);
  [writes, fatalWrite] = [0, random.integer(2, Math.max(2, writes - 2))];
  const answer = await query(sql, settings);
  return { ...answer, losses: sum(answer.stats.stages, ({ retries }) => retries.dataLost ?? 0) };
}

it("generated queries have DuckDB's answers when shuffle data is lost as they run", async () => {
  let hit = 0;
  for (let seed = 0; seed < 24; seed++) {
    const random = new Random(seed);
    const { sql, ordered } = generateQuery(random, comparison.contents, 2);
    const answer = await withLoss(sql, random.pick([PLAN_SHAPES.broadcast, PLAN_SHAPES.partitioned]), random);
    expectSameAnswer(answer, await comparison.duckdb.answer(sql), { ordered });
    hit += Math.sign(answer.losses);
  }
  expect(hit).toBeGreaterThan(10);
});

it('all the readers of random rows see the same ones', async () => {
  const sql = `WITH drawn AS MATERIALIZED (SELECT uuid() AS lot FROM ${comparison.contents[0]!.name})
    SELECT count(*) = (SELECT count(*) FROM drawn), count(*) > 0 FROM drawn a JOIN drawn b USING (lot)`;
  let hit = 0;
  for (let seed = 0; seed < 8; seed++) {
    const { rows, losses } = await withLoss(sql, PLAN_SHAPES.partitioned, new Random(seed));
    expect(rows).toEqual([[true, true]]);
    hit += Math.sign(losses);
  }
  expect(hit).toBeGreaterThan(3);
});

it.each([
  ['its tasks run again', 'SELECT id % 7, count(*), sum(id) FROM streamed GROUP BY ALL', false],
  ['it is planned again', 'SELECT id % 7, count(*), sum(id::DOUBLE) FROM streamed GROUP BY ALL', true],
  ['it is under a LIMIT', 'SELECT id FROM streamed WHERE id % 3 = 0 LIMIT 100 OFFSET 5', true],
])('a streamed scan gives each row once when %s', async (_, sql, isPlannedAgain) => {
  expect((await comparison.warehouse.query(`EXPLAIN ${sql}`)).rows.join()).toContain('Scan streamed: at most');
  const replans = vi.spyOn(Lineage.prototype, 'offerForReuse').mockClear();
  let hit = 0;
  for (let seed = 0; seed < 4; seed++) {
    const settings: Record<string, number> = seed % 2 ? {} : { target_task_bytes: 1, max_stage_tasks: 8 };
    const answer = await withLoss(sql, settings, new Random(seed));
    expectSameAnswer(answer, await comparison.duckdb.answer(sql));
    hit += answer.losses;
  }
  expect([hit > 0, replans.mock.calls.length > 0]).toEqual([true, isPlannedAgain]);
});
