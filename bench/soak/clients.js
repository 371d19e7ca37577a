/** The clients of the soak run. Each function does one step, checks it, and gives the kind of work that it was. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runQuery } from 'nunatak';
import { drawRequest } from '../chaos/workload.js';
import { haveSameRows } from '../support/duckdb.js';
import { rowsFrom } from '../support/query-file.js';
import { ageMetadata } from './ageing.js';

const [ACCOUNTS, ADDED_ROWS, KEPT_BATCHES] = [1000, 200, 20];
const WRITES_BETWEEN_UPKEEP = 25;

async function check(client, duckDb, sql, settings) {
  if (!haveSameRows(await rowsFrom(client, sql, settings), await duckDb(sql))) throw new Error(`Wrong answer: ${sql}`);
}

export function reader(client, duckDb, random) {
  return async () => {
    const { sql, settings } = drawRequest(random);
    await check(client, duckDb, sql, settings);
    return 'reads';
  };
}

/** No two of its statements are alike, so they fill every cache and the history. */
export function looker(client, duckDb, random) {
  return async () => {
    const sql = `SELECT name, ${random.integer(0, 1e9)} FROM customers WHERE id = ${random.integer(0, 39_999)}`;
    await check(client, duckDb, sql, { use_result_cache: true });
    return 'look-ups';
  };
}

export function canceller(client, random) {
  return async () => {
    await sleep(1000);
    const sql = 'SELECT count(DISTINCT a.id + b.id) FROM orders a JOIN orders b USING (customer)';
    const { id } = await client.submit({ sql, settings: drawRequest(random).settings }, { waitSeconds: 0 });
    await sleep(random.integer(0, 400));
    await client.cancel(id);
    const { state, error } = await client.get(id, 60);
    if (state !== 'cancelled') throw new Error(`A cancelled query is ${state}: ${error?.message}`);
    return 'cancels';
  };
}

/** DuckDB does each change to a table of its own. The table keeps its size, and is compacted and vacuumed as it goes. */
export async function writer(client, duckDb, random, lake) {
  const onBoth = (sql) => Promise.all([runQuery(client, { sql }), duckDb(sql)]);
  await onBoth('CREATE TABLE ledger (batch INTEGER, account INTEGER, amount BIGINT)');
  let [batch, writes] = [0, 0];
  const changes = [
    () =>
      `INSERT INTO ledger SELECT ${++batch}, (i * ${random.integer(1, 99)}) % ${ACCOUNTS}, i FROM range(${ADDED_ROWS}) t(i)`,
    () => `UPDATE ledger SET amount = amount + 1 WHERE account % 50 = ${random.integer(0, 49)}`,
    () => `MERGE INTO ledger USING (SELECT ${random.integer(0, ACCOUNTS)} AS wanted) ON account = wanted
      WHEN MATCHED THEN UPDATE SET amount = -amount WHEN NOT MATCHED THEN INSERT VALUES (${batch}, wanted, 0)`,
    () => `DELETE FROM ledger WHERE batch <= ${batch - KEPT_BATCHES}`,
  ];
  return async () => {
    await onBoth(changes[writes % changes.length]());
    if (++writes % WRITES_BETWEEN_UPKEEP === 0) {
      await ageMetadata(join(lake, 'ledger'));
      for (const sql of ['OPTIMIZE ledger', 'VACUUM ledger RETAIN 60 SECONDS']) await runQuery(client, { sql });
    }
    await check(client, duckDb, 'SELECT batch, count(*), sum(amount * account) FROM ledger GROUP BY batch');
    return 'writes';
  };
}
