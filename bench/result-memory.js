/** The peak memory of the process that serves the API, while it streams a small result and a large one. Linux only. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { program } from 'commander';
import { runQuery } from 'nunatak';
import { openDuckDb } from './support/duckdb.js';
import { megabytes, peakMemory } from './support/measures.js';
import { SETUPS, startServer } from './support/server.js';

program
  .option('--rows <number>', 'rows in the large result; the small one has a hundredth', Number, 50_000_000)
  .parse();
const sizes = { small: Math.ceil(program.opts().rows / 100), large: program.opts().rows };

async function measure(command, lake, table) {
  const server = await startServer(command, lake);
  try {
    const job = await runQuery(server.client, { sql: `FROM ${table}` });
    let [lines, bytes] = [0, 0];
    for await (const piece of await server.client.download(job.id, 'csv')) {
      bytes += piece.length;
      for (let at = -1; (at = piece.indexOf(0x0a, at + 1)) >= 0;) lines++;
    }
    if (lines !== sizes[table] + 1) throw new Error(`Got ${lines} lines for ${sizes[table]} rows and a header`);
    return { peak: await peakMemory(server.pid), bytes };
  } finally {
    await server.stop();
  }
}

const lake = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
try {
  const duckDb = await openDuckDb(lake);
  for (const [table, rows] of Object.entries(sizes)) {
    const columns = `i AS id, DATE '2020-01-01' + (i % 2000)::INTEGER AS day, (hash(i) % 100000 / 100)::DECIMAL(9, 2) AS amount,
      'note ' || hash(i, 'note') AS note`;
    const path = join(lake, `${table}.parquet`).replaceAll("'", "''");
    await duckDb(`COPY (SELECT ${columns} FROM range(${rows}) t(i)) TO '${path}'`);
  }
  console.log(`| Setup | ${sizes.small} rows | ${sizes.large} rows | Ratio | CSV sent |\n|${'---|'.repeat(5)}`);
  for (const [name, command] of Object.entries(SETUPS)) {
    const [small, large] = [await measure(command, lake, 'small'), await measure(command, lake, 'large')];
    const ratio = `${(large.peak / small.peak).toFixed(2)}x`;
    console.log(
      `| ${[name, megabytes(small.peak), megabytes(large.peak), ratio, megabytes(large.bytes)].join(' | ')} |`,
    );
  }
} finally {
  await rm(lake, { recursive: true, force: true });
}
