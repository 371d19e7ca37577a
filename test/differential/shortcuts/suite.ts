/** Changes tables at random, and asks each query with statistics, views, the result cache and dictionaries, and without. */
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ANONYMOUS } from '../../../lib/access/principal.js';
import { expectSameAnswer } from '../../support/duckdb.js';
import { rollBack } from '../../support/iceberg/edit-metadata.js';
import { salesRows, SHOP_ROWS } from '../../support/shop.js';
import { PLAN_SHAPES, startWarehouse, stateFolder } from '../../support/warehouse.js';
import { Random } from '../random.js';
import { Queries, type Shape, sqlOf } from './queries.js';

const VIEWS = ['v0', 'v1'];
const COLUMNS = 'id, shop, item, price, units, weight, day, paid';
const OFF = { use_result_cache: false, use_materialized_views: false, use_dictionaries: 'never' };

export function testShortcuts(seed: number, steps: number) {
  test(`no shortcut changes an answer in ${steps} random steps of seed ${seed}`, async () => {
    const lake = stateFolder();
    // The second has a state folder of its own, and so no statistics.
    const [on, off] = await Promise.all([
      startWarehouse({ lake, cachedResultSize: undefined, statistics: 'auto' }),
      startWarehouse({ lake }),
    ]);
    onTestFinished(async () => void (await Promise.all([on.stop(), off.stop()])));
    on.coordinator.runSchedules({ recheck: () => Promise.resolve(ANONYMOUS) });
    const random = new Random(seed);
    const queries = new Queries(random);
    const views = new Map<string, Shape>();
    const asked: [string, object][] = [];
    const seen = { rewrites: 0, partlyStale: 0, retries: 0, hits: 0 };
    const log: string[] = [];
    let names = 0;

    const run = async (...statements: string[]) => {
      for (const sql of statements) await on.query((log.push(sql), sql));
    };
    const rows = (count: number) => {
      const first = random.integer(0, 5000);
      return salesRows(first, first + count);
    };
    const oneMonth = () =>
      random.pick([`month(day) = ${random.integer(1, 10)}`, `month(day) = ${random.integer(1, 10)}`, 'day IS NULL']);
    const createSales = (verb: string) =>
      run(
        `${verb} TABLE sales PARTITIONED BY (${random.pick(['month(day)', 'month(day)', 'item', 'month(paid)'])}) AS ${rows(400)}`,
        'ANALYZE sales (item)',
      );
    const createView = async (name: string) => {
      const view = queries.view();
      await run(
        `CREATE OR REPLACE MATERIALIZED VIEW ${name} ${random.pick(['', 'PARTITIONED BY (bucket(3, c1))', 'PARTITIONED BY (c1)'])} AS ${sqlOf(view)}`,
      );
      views.set(name, view);
    };
    async function refreshAll() {
      await run(...VIEWS.map((name) => `REFRESH MATERIALIZED VIEW ${name}`));
      for (const view of views.values())
        expect(`${(await on.query(`EXPLAIN ${sqlOf(view)}`)).rows}`).toContain('Uses the materialized view');
    }
    const undo = async (table: string) => rollBack(join(lake, (log.push(`-- roll back ${table}`), table)));
    const append = () =>
      run(
        `INSERT INTO sales (${COLUMNS}) SELECT * REPLACE (if(id % 2 = 0, item, 'new ${names++}') AS item) FROM (${rows(200)}) WHERE ${oneMonth()}`,
      );

    const smallChanges = [
      append,
      append,
      () => run(`DELETE FROM sales WHERE ${oneMonth()} AND ${random.pick(['true', 'id % 3 = 0'])}`),
      () => run(`UPDATE sales SET day = day + 40, units = 3 WHERE ${oneMonth()} AND id % 2 = 0`),
      () => undo('sales'),
      () => run(`ALTER TABLE sales ADD extra${names++} INTEGER`),
      () => createView(random.pick(VIEWS)),
      refreshAll,
    ];
    const largeChanges = [
      () => run('DROP TABLE sales').then(() => createSales('CREATE')),
      () => createSales('CREATE OR REPLACE'),
      () => run('ALTER TABLE sales DROP price', 'ALTER TABLE sales ADD price DECIMAL(9, 2)'),
      () =>
        run(
          'ALTER TABLE sales RENAME units TO x',
          'ALTER TABLE sales RENAME id TO units',
          'ALTER TABLE sales RENAME x TO id',
        ),
      () => run('ALTER TABLE sales ALTER units TYPE BIGINT'),
      () => run(`UPDATE shops SET region = 'new ${names++}' WHERE shop = ${random.integer(0, 4)}`),
      () => run('OPTIMIZE sales'),
      () => undo(random.pick([...VIEWS, 'shops'])),
    ];

    async function ask(sql: string, settings: object) {
      log.push(`${sql} -- ${JSON.stringify(settings)}`);
      const actual = await on.query(sql, { ...settings, use_dictionaries: 'always' });
      expectSameAnswer(actual, await off.query(sql, OFF));
      const { materializedViews, dictionaryRetries, resultCacheHit } = actual.stats;
      seen.rewrites += materializedViews.length;
      seen.retries += dictionaryRetries;
      seen.hits += Number(resultCacheHit);
      if (materializedViews.length > 0)
        seen.partlyStale += Number(/have changed since/.test(`${(await on.query(`EXPLAIN ${sql}`)).rows}`));
      log.pop();
    }
    async function askSome() {
      for (const view of views.values()) {
        asked.push([sqlOf(queries.near(view)), random.pick([{}, {}, ...Object.values(PLAN_SHAPES)])]);
        await ask(...asked.at(-1)!);
      }
      await ask(...random.pick(asked.slice(-4)));
      await ask('SELECT item, min(id) FROM sales GROUP BY item', {});
    }

    try {
      await createSales('CREATE');
      await run(`CREATE TABLE shops AS ${SHOP_ROWS}`);
      for (const name of VIEWS) await createView(name);
      for (let step = 0; step < steps; step++) {
        const isLarge = step % 4 === 3;
        await random.pick(isLarge ? largeChanges : smallChanges)();
        await askSome();
        if (isLarge) await refreshAll();
      }
    } catch (error) {
      throw Object.assign(error as Error, {
        message: `${(error as Error).message}\nAfter:\n${log.join(';\n').replace(/ +/g, ' ')}`,
      });
    }
    for (const [what, count] of Object.entries(seen)) expect(count, what).toBeGreaterThan(0);
  });
}
