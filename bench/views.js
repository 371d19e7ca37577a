/** Times dashboard roll-ups on materialized views and on plain DuckDB in turn, and measures what a refresh reads. */
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { program } from 'commander';
import { haveSameRows, openDuckDb } from './support/duckdb.js';
import { median, megabytes, printTable, timed } from './support/measures.js';
import { answerFrom } from './support/query-file.js';
import { SETUPS, withServer } from './support/server.js';

const { runs, setup } = program
  .argument('<folder>', 'holds TPC-H as lake/TABLE/*.parquet')
  .option('--runs <number>', 'the median of this many runs counts', Number, 5)
  .option('--setup <name>', Object.keys(SETUPS).join(' or '), 'serve')
  .parse()
  .opts();
const source = resolve(program.args[0], 'lake');

const REVENUE = 'sum(l_extendedprice * (1 - l_discount))';
const SALES = `lineitem JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
  JOIN nation ON c_nationkey = n_nationkey`;
const shipments = (table) => `
  SELECT l_shipdate, l_shipmode, l_returnflag, l_linestatus, ${REVENUE} AS revenue, sum(l_quantity) AS quantity,
    avg(l_discount) AS discount, max(l_extendedprice) AS largest, count(*) AS lines
  FROM ${table} GROUP BY ALL`;
const VIEWS = {
  shipments: shipments('lineitem'),
  sales: `SELECT date_trunc('month', o_orderdate) AS month, n_name, n_regionkey, c_mktsegment, ${REVENUE} AS revenue,
    count(*) AS lines FROM ${SALES} GROUP BY ALL`,
};
const QUERIES = {
  'Revenue by month': `SELECT date_trunc('month', l_shipdate), ${REVENUE} FROM lineitem GROUP BY ALL ORDER BY 1`,
  'Lines by status': `SELECT l_returnflag, l_linestatus, sum(l_quantity), avg(l_discount), count(*) FROM lineitem
    WHERE l_shipdate <= DATE '1998-09-02' GROUP BY ALL ORDER BY ALL`,
  'Ship modes in a year': `SELECT l_shipmode, ${REVENUE}, max(l_extendedprice) FROM lineitem WHERE year(l_shipdate) = 1995 GROUP BY ALL`,
  'Best days': `SELECT l_shipdate, ${REVENUE} AS revenue FROM lineitem WHERE l_returnflag <> 'R' GROUP BY ALL
    ORDER BY revenue DESC LIMIT 10`,
  'Nations by year': `SELECT n_name, year(o_orderdate), ${REVENUE} FROM ${SALES} GROUP BY ALL ORDER BY ALL`,
  'Regions of a segment': `SELECT r_name, ${REVENUE}, count(*) FROM ${SALES} JOIN region ON n_regionkey = r_regionkey
    WHERE c_mktsegment = 'BUILDING' AND o_orderdate >= DATE '1996-01-01' GROUP BY ALL`,
};

async function rollUps(run, duckDb) {
  for (const [name, sql] of Object.entries(VIEWS)) await run(`CREATE MATERIALIZED VIEW ${name} AS ${sql}`);
  const lines = [];
  for (const [name, sql] of Object.entries(QUERIES)) {
    const [plain, ours] = [[], []];
    for (let round = 0; round < runs; round++) {
      plain.push(await timed(async () => ({ rows: await duckDb(sql) })));
      ours.push(await timed(() => run(sql)));
      if (!haveSameRows(ours.at(-1).rows, plain.at(-1).rows)) throw new Error(`"${name}" has another answer`);
      if (ours.at(-1).stats.materializedViews.length === 0) throw new Error(`"${name}" used no view`);
    }
    lines.push([name, ...[plain, ours].map((all) => median(all.map(({ ms }) => ms))), ours[0].ms]);
  }
  const total = ['Total', ...[1, 2, 3].map((at) => lines.reduce((all, line) => all + line[at], 0))];
  printTable(
    ['Roll-up', 'DuckDB, ms', 'With views, ms', 'Times as fast', 'First run, ms'],
    [...lines, total].map(([name, plain, ours, first]) => [
      name,
      ...[plain, ours, plain / ours, first].map(Math.round),
    ]),
  );
}

async function refresh(run) {
  const columns = 'l_shipdate, l_shipmode, l_returnflag, l_linestatus, l_extendedprice, l_discount, l_quantity';
  await run(`CREATE TABLE months PARTITIONED BY (month(l_shipdate)) AS SELECT ${columns} FROM lineitem
    WHERE l_shipdate BETWEEN DATE '1993-01-01' AND DATE '1997-02-28'`);
  const whole = await timed(() =>
    run(`CREATE MATERIALIZED VIEW monthly PARTITIONED BY (month(l_shipdate)) AS ${shipments('months')}`),
  );
  await run("UPDATE months SET l_quantity = l_quantity + 1 WHERE l_shipdate = DATE '1995-06-17'");
  const part = await timed(() => run('REFRESH MATERIALIZED VIEW monthly'));
  const expected = await run(shipments('months'), { use_materialized_views: false });
  if (!haveSameRows((await run('FROM monthly')).rows, expected.rows))
    throw new Error('The refreshed view has other rows');
  const share = ({ stats }) => `${((100 * stats.bytesScanned) / whole.stats.bytesScanned).toFixed(1)}%`;
  printTable(
    ['Refresh', 'Scanned', 'Share', 'Time, ms'],
    Object.entries({ 'All 50 partitions': whole, 'After a change to one': part }).map(([name, it]) => [
      ...[name, megabytes(it.stats.bytesScanned), share(it), Math.round(it.ms)],
    ]),
  );
}

const lake = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
try {
  const tables = (await readdir(source)).flatMap((name) => ['--table', `${name}=${join(source, name)}`]);
  await withServer([...SETUPS[setup], ...tables], lake, async ({ client }) => {
    const run = (sql, settings) => answerFrom(client, sql, { use_materialized_views: true, ...settings });
    await rollUps(run, await openDuckDb(source));
    await refresh(run);
  });
} finally {
  await rm(lake, { recursive: true, force: true });
}
