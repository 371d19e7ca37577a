/** Times several shapes of plan with global dictionaries and without, and checks that the answers are the same. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { program } from 'commander';
import { haveSameRows } from './support/duckdb.js';
import { median, printTable } from './support/measures.js';
import { answerFrom } from './support/query-file.js';
import { SETUPS, withServer } from './support/server.js';

const { rows, runs } = program
  .option('--rows <number>', 'in the large table', Number, 10_000_000)
  .option('--runs <number>', 'the median of this many runs counts', Number, 5)
  .parse()
  .opts();

const pick = (salt, values) => `hash(i, ${salt}) % ${values}`;
const EVENTS = `
  SELECT i AS id, (${pick(1, 100_000)})::INTEGER AS account, (${pick(2, 1000)})::INTEGER AS amount,
    'C' || ${pick(3, 50)} AS country,
    'Mozilla/5.0 (X11; Linux) Browser/' || ${pick(6, 40)} AS agent, '/catalogue/section/' || ${pick(7, 200)} AS page
  FROM range(${rows}) t(i)`;
const ACCOUNTS = "SELECT i::INTEGER AS account, 'The customer segment ' || i % 20 AS segment FROM range(100000) t(i)";
const PAGES = "SELECT '/catalogue/section/' || i AS page, i % 7 AS team FROM range(200) t(i)";
const PARTITIONED = { broadcast_limit_bytes: 0, max_stage_tasks: 2 };
const SHAPES = {
  'Group by one short text': ['SELECT country, sum(amount) FROM events GROUP BY ALL'],
  'Group by one long text': ['SELECT agent, sum(amount) FROM events GROUP BY ALL'],
  'Group by two long texts': ['SELECT agent, page, sum(amount) FROM events GROUP BY ALL'],
  'Join on a long text': [
    'SELECT team, max(amount + id) FROM events JOIN pages USING (page) WHERE id > team GROUP BY ALL',
  ],
  "Group by the large side's text after a join": [
    'SELECT agent, max(id - accounts.account) FROM events JOIN accounts USING (account) GROUP BY ALL',
  ],
  "Group by the small side's text after a join": [
    'SELECT segment, max(id - accounts.account) FROM events JOIN accounts USING (account) GROUP BY ALL',
  ],
  'Shuffle two long texts': [
    'SELECT agent, page, max(id - accounts.account) FROM events JOIN accounts USING (account) GROUP BY ALL',
    PARTITIONED,
  ],
};

async function measure(client, [sql, settings]) {
  const times = { never: [], always: [] };
  let expected;
  for (let round = 0; round < runs; round++) {
    for (const [mode, own] of Object.entries(times)) {
      const began = performance.now();
      const { rows, stats } = await answerFrom(client, sql, { ...settings, use_dictionaries: mode });
      own.push(performance.now() - began);
      if (!haveSameRows(rows, (expected ??= rows))) throw new Error(`Dictionaries changed the answer of ${sql}`);
      if (mode === 'always' && stats.dictionaries.length === 0) throw new Error(`No dictionary was used for ${sql}`);
    }
  }
  const isChosen = (await answerFrom(client, sql, settings)).stats.dictionaries.length > 0;
  const [never, always] = [median(times.never), median(times.always)];
  return { cells: [Math.round(never), Math.round(always), `${(never / always).toFixed(2)}x`], isChosen };
}

const lake = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
try {
  const lines = new Map(Object.keys(SHAPES).map((name) => [name, []]));
  for (const command of Object.values(SETUPS)) {
    await withServer([...command, '--statistics', 'manual'], lake, async ({ client }) => {
      for (const [name, sql] of Object.entries({ events: EVENTS, accounts: ACCOUNTS, pages: PAGES })) {
        await answerFrom(client, `CREATE TABLE IF NOT EXISTS ${name} AS ${sql}`);
        await answerFrom(client, `ANALYZE ${name} SAMPLE ${name === 'events' ? 5 : 100} PERCENT`);
      }
      for (const [name, shape] of Object.entries(SHAPES)) lines.get(name).push(await measure(client, shape));
    });
  }
  printTable(
    ['Plan', ...Object.keys(SETUPS).flatMap((name) => [`${name}, ms`, 'On codes, ms', 'Gain']), 'Chosen by default'],
    [...lines].map(([name, own]) => [name, ...own.flatMap(({ cells }) => cells), own[0].isChosen ? 'yes' : 'no']),
  );
} finally {
  await rm(lake, { recursive: true, force: true });
}
