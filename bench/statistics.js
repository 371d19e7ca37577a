/** Runs a file of queries twice over Iceberg tables that were never analysed, beside plain DuckDB, and checks the answers. */
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { program } from 'commander';
import { haveSameRows, openDuckDb } from './support/duckdb.js';
import { printTable, timed } from './support/measures.js';
import { answerFrom, FOLDER_HELP, queriesIn, rowsFrom } from './support/query-file.js';
import { SETUPS, withServer } from './support/server.js';

const { setup, statistics, shown } = program
  .argument('<folder>', FOLDER_HELP)
  .option('--setup <name>', Object.keys(SETUPS).join(' or '), 'serve')
  .option('--statistics <when>', 'as the flag of a server', 'auto')
  .option('--shown <number>', 'how many of the queries that come nearest to the limit are listed', Number, 5)
  .parse()
  .opts();
const [folder] = program.args;
const source = resolve(folder, 'lake');
const limitOf = (plainMs) => 3 * plainMs + 100;

const lake = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
try {
  const names = await readdir(source);
  const sources = names.flatMap((name) => ['--table', `plain_${name}=${join(source, name)}`]);
  await withServer(['serve', '--statistics', 'manual', ...sources], lake, async ({ client }) => {
    for (const name of names) await rowsFrom(client, `CREATE TABLE ${name} AS FROM plain_${name}`);
  });
  const duckDb = await openDuckDb(source);
  const queries = await queriesIn(folder);
  for (const query of queries) Object.assign(query, { rows: await duckDb(query.sql), passes: [] });
  await withServer([...SETUPS[setup], '--statistics', statistics], lake, async ({ client, listeners }) => {
    const signal = (name) => new Set(listeners.map(({ pid }) => pid)).forEach((pid) => process.kill(pid, name));
    const ask = async (query) => {
      const { rows, ms } = await timed(() => answerFrom(client, query.sql));
      if (!haveSameRows(rows, query.rows)) throw new Error(`${query.name} has another answer`);
      query.passes.push(ms);
    };
    for (const query of queries) await ask(query);
    for (const query of queries) {
      // The server is frozen for DuckDB's turn, so that its background work neither slows that nor gains by the pause.
      signal('SIGSTOP');
      query.plain = (await timed(async () => ({ rows: await duckDb(query.sql) })).finally(() => signal('SIGCONT'))).ms;
      await ask(query);
    }
  });

  const nearness = ({ plain, passes }) => passes[1] / limitOf(plain);
  const total = (of) => Math.round(queries.reduce((all, query) => all + of(query), 0));
  printTable(
    ['Query', 'DuckDB, ms', 'First pass, ms', 'Second pass, ms', 'Limit, ms'],
    [
      ...queries
        .toSorted((a, b) => nearness(b) - nearness(a))
        .slice(0, shown)
        .map(({ name, plain, passes }) => [name, ...[plain, ...passes, limitOf(plain)].map(Math.round)]),
      [
        `All ${queries.length}`,
        total(({ plain }) => plain),
        ...[0, 1].map((at) => total(({ passes }) => passes[at])),
        '',
      ],
    ],
  );
  console.log(
    `${queries.filter((query) => nearness(query) > 1).length} of ${queries.length} are over the limit on the second pass.`,
  );
} finally {
  await rm(lake, { recursive: true, force: true });
}
