/** Times Nunatak, plain DuckDB and Trino in turn, on the same files and cores, and checks every answer. Linux only. */
import { execFileSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { program } from 'commander';
import { format, resolveConfig } from 'prettier';
import { race } from './peers/race.js';
import { chartOf, profileOf, queriesOf, summaryOf, withSection } from './peers/report.js';
import { WORKS } from './peers/works.js';
import { queriesIn } from './support/query-file.js';

const DOCS = join(import.meta.dirname, '../docs');

const options = program
  .option('--scale <number>', 'of TPC-H. The small TPC-H and TPC-DS have a tenth of it', Number, 10)
  .option('--runs <number>', 'the best of this many runs counts', Number, 3)
  .option('--only <works>', `some of ${Object.keys(WORKS).join()}`, Object.keys(WORKS).join())
  .option('--no-trino', 'leave Trino out')
  .option('--write', 'put the figures and the chart in docs/performance.md')
  .option('--shared <folder>', 'has tools/tpc-data and infra/trino.sh', '../shared')
  .parse()
  .opts();
const chosen = options.only.split(',');
const unknown = chosen.find((name) => !WORKS[name]);
if (unknown !== undefined) program.error(`There is no work "${unknown}"`);
if (options.write && (chosen.length < Object.keys(WORKS).length || !options.trino))
  program.error('The page holds the figures of one whole run, so --write goes with neither --only nor --no-trino');

async function dataOf(kind, scale) {
  const output = execFileSync(join(options.shared, 'tools/tpc-data'), [kind, `${scale}`], {
    stdio: ['ignore', 'pipe', 2],
  });
  const folder = `${output}`.trim();
  return { lake: join(folder, 'lake'), queries: await queriesIn(folder) };
}

const results = {};
for (const name of chosen) {
  const stops = [];
  const hold = (queries, engines) => race(queries, engines, options.runs, (line) => console.error(`${name}: ${line}`));
  const trinoScript = options.trino && join(options.shared, 'infra/trino.sh');
  try {
    results[name] = await WORKS[name]({ dataOf, hold, stops, trinoScript, scale: options.scale });
  } finally {
    for (const stop of stops.reverse()) await stop();
  }
  console.log(`${name}\n\n${queriesOf(results[name].times)}`);
}
if (results.tpcds) console.log(profileOf(results.tpcds));
console.log(summaryOf(results));

if (options.write && !process.exitCode) {
  const filepath = join(DOCS, 'performance.md');
  let page = withSection(await readFile(filepath, 'utf8'), 'ratios', summaryOf(results));
  page = withSection(page, 'queries', queriesOf(results.tpch.times));
  page = withSection(page, 'profile', profileOf(results.tpcds));
  await writeFile(filepath, await format(page, { ...(await resolveConfig(filepath)), filepath }));
  await writeFile(join(DOCS, 'performance.svg'), chartOf(results.tpch));
}
