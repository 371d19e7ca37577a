/** Runs random statements here and in plain DuckDB, and compares the two tables after each. */
import { expect, onTestFinished, test } from 'vitest';
import { type Answer, expectSameAnswer, openDuckDb } from '../../support/duckdb.js';
import { PLAN_SHAPES, startWarehouse, stateFolder } from '../../support/warehouse.js';
import { Random } from '../random.js';
import { Statements, type Step } from './statements.js';

const NEWEST_SNAPSHOT = 'SELECT snapshot_id FROM "t$snapshots" ORDER BY committed_at DESC LIMIT 1';

export function testWrites(seed: number, count: number) {
  test(`${count} random statements of seed ${seed} leave the table that plain DuckDB has`, async () => {
    const [warehouse, duckDb] = await Promise.all([startWarehouse({ lake: stateFolder() }), openDuckDb()]);
    onTestFinished(() => warehouse.stop().finally(duckDb.close));
    const random = new Random(seed);
    const statements = new Statements(random);
    const log: string[] = [];
    /** What the table held in the snapshots that are still there. */
    const past = new Map<unknown, Answer>();

    function ours(sql: string) {
      const [shape, settings] = random.pick(Object.entries(PLAN_SHAPES));
      log.push(`${sql}; -- ${shape}`);
      return warehouse.query(sql, settings);
    }

    async function apply({ sql, plain, fails }: Step) {
      if (fails) return expect(ours(sql)).rejects.toMatchObject({ code: 'INVALID_QUERY' });
      let counted: unknown;
      for (const each of plain ?? [sql]) counted = (await duckDb.answer(each)).rows[0]?.[0];
      for (const each of sql.split('; ')) {
        const { job } = await ours(each);
        if (counted !== undefined) expect(job.rowsAffected).toBe(Number(counted));
      }
      if (sql.startsWith('VACUUM')) past.clear();
      if (counted && counted !== '0')
        past.set((await warehouse.query(NEWEST_SNAPSHOT)).rows[0]![0], await duckDb.answer('FROM t'));
    }

    async function compare() {
      for (const sql of ['FROM t', `SELECT count(*) AS n, sum(id) AS ids FROM t WHERE ${statements.condition()}`])
        expectSameAnswer(await ours(sql), await duckDb.answer(sql));
      if (past.size === 0 || random.chance(0.7)) return;
      const [snapshot, answer] = random.pick([...past]);
      expectSameAnswer(await ours(`FROM t AT (VERSION => ${snapshot})`), answer);
    }

    try {
      await apply(statements.create());
      for (let done = 0; done < count; done++) {
        await apply(done < 2 ? statements.insert() : statements.next());
        await compare();
      }
    } catch (error) {
      const shown = log.filter((sql, at) => at === log.length - 1 || !/^(FROM|SELECT)/.test(sql));
      throw Object.assign(error as Error, { message: `${(error as Error).message}\nAfter:\n${shown.join('\n')}` });
    }
  });
}
