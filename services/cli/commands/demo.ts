import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { NunatakError } from '../../../lib/errors.js';
import { Engine } from '../../../lib/sql/engine.js';
import { quoteText } from '../../../lib/sql/quote.js';
import type { Options } from '../options/options.js';
import { writeOutput } from '../output/output.js';
import { stopSignal } from '../processes/stop-signals.js';
import { runStatements } from './run-statements.js';
import { withWarehouse } from './warehouse.js';

/** A made-up shop. Hashes stand in for random numbers, so that it is the same every time. */
const TABLES = {
  'products.parquet': `
    SELECT i::INTEGER AS product_id, ['tents', 'boots', 'ropes', 'skis', 'stoves', 'maps'][1 + i % 6] AS category,
      (5 + hash(i, 'price') % 40000 / 100)::DECIMAL(9, 2) AS price
    FROM range(500) t(i)`,
  'customers.parquet': `
    SELECT i AS customer_id, ['Norway', 'Chile', 'Japan', 'Canada', 'Nepal', 'Iceland'][1 + floor(sqrt(hash(i) % 36))::INTEGER] AS country
    FROM range(100000) t(i)`,
  orders: `
    SELECT i AS order_id, (hash(i, 'customer') % 100000)::BIGINT AS customer_id, (hash(i, 'product') % 500)::INTEGER AS product_id,
      (1 + hash(i, 'quantity') % 5)::INTEGER AS quantity, TIMESTAMP '2025-01-01' + to_seconds(i * 31) AS ordered_at,
      date_trunc('month', ordered_at)::DATE AS month
    FROM range(1000000) t(i)`,
};

const TOUR = [
  {
    title: 'Revenue by category: each task joins and adds up its share, and a second stage merges the sums.',
    sql: `SELECT category, count(*) AS orders, sum(quantity * price) AS revenue
FROM orders JOIN products USING (product_id)
GROUP BY category ORDER BY revenue DESC`,
  },
  {
    title: "December's buyers by country: only December's folder is read.",
    sql: `SELECT country, count(DISTINCT customer_id) AS buyers
FROM orders JOIN customers USING (customer_id)
WHERE month = DATE '2025-12-01'
GROUP BY country ORDER BY buyers DESC`,
  },
  {
    title: "The longest waits between one customer's orders: rows are shuffled by customer for the window.",
    sql: `SELECT customer_id, date_diff('day', lag(ordered_at) OVER (PARTITION BY customer_id ORDER BY ordered_at), ordered_at) AS days
FROM orders ORDER BY days DESC, customer_id LIMIT 3`,
  },
];

/** Left to itself, one machine runs so small a query as a single task. */
const SHOW_STAGES = { target_task_bytes: '64KiB', max_stage_tasks: '4' };

/** Marks a folder whose files the demo may replace. */
const MARKER = '.nunatak-demo';

export async function runDemo(options: Options): Promise<void> {
  const lake = resolve(options.dir ?? join(options.stateDir, 'demo'));
  const signal = stopSignal();
  await withWarehouse({ ...options, lake: await makeLake(lake), table: [] }, signal, (api) => {
    async function* tour(): AsyncGenerator<string | Uint8Array> {
      yield `Made a sample lake of Parquet files in ${lake}\n`;
      for (const { title, sql } of TOUR) {
        yield `\n-- ${title}\n${sql};\n\n`;
        yield* runStatements(api, [sql, `EXPLAIN ANALYZE ${sql}`], SHOW_STAGES, 'table', signal);
      }
      const command = process.env.npm_command === undefined ? 'nunatak' : 'npx nunatak';
      const flag = `--lake ${/^[\w@%+=:,./\\-]+$/.test(lake) ? lake : `'${lake.replaceAll("'", "'\\''")}'`}`;
      yield `
Try next:
  ${command} query ${flag} "DESCRIBE orders"
  ${command} query --lake YOUR_FOLDER "SHOW TABLES"
  ${command} serve ${flag}      # the web console and the HTTP API, on port 8080
  ${command} cluster ${flag}    # a process for each role; needs nats-server
`;
    }
    return writeOutput(undefined, tour(), signal);
  });
}

async function makeLake(lake: string): Promise<string> {
  await mkdir(lake, { recursive: true });
  const names = await readdir(lake);
  const taken = names.includes(MARKER) ? undefined : Object.keys(TABLES).find((name) => names.includes(name));
  if (taken) {
    throw new NunatakError('CONFLICT', `The demo would overwrite ${join(lake, taken)}. Give it another --dir.`);
  }
  await writeFile(join(lake, MARKER), '');
  const engine = await Engine.open({ directories: [lake], files: [] }, join(lake, '.spill'));
  try {
    for (const [name, sql] of Object.entries(TABLES)) {
      const layout = name === 'orders' ? ', PARTITION_BY (month), OVERWRITE_OR_IGNORE' : '';
      await engine.read(`COPY (${sql}) TO ${quoteText(join(lake, name))} (FORMAT parquet${layout})`);
    }
  } finally {
    engine.close();
  }
  return lake;
}
