/** Trino, as `../shared/infra/trino.sh` runs it, with a Hive table over each folder of a lake. */
import { execFile } from 'node:child_process';
import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePorts } from '../../test/infra/daemon.ts';
import { PROGRAMS_DIR } from '../../test/infra/installed.ts';
import { askTrino } from '../../test/infra/trino.ts';

/** Trino rounds the average or the quotient of decimals to their scale, also where a filter then uses it. */
const TOLERANCE = { relative: 0.002, absolute: 0.01 };

export async function trino(script, lake, duckDb, stops) {
  const [state, [port]] = [await mkdtemp(join(tmpdir(), 'nunatak-bench-')), await freePorts(1)];
  const env = { ...process.env, TRINO_PORT: `${port}` };
  const call = (verb) => promisify(execFile)(script, [verb, PROGRAMS_DIR, state], { env });
  stops.push(() => call('down').finally(() => rm(state, { recursive: true, force: true })));
  await call('install');
  await call('up');
  const answer = (sql) => askTrino(`http://127.0.0.1:${port}`, 'hive', inItsDialect(sql));
  await answer('CREATE SCHEMA main');
  for (const table of await readdir(lake)) {
    const columns = (await duckDb.answer(`DESCRIBE "${table}"`)).map(([name, type]) => `"${name}" ${type}`);
    const location = `file://${join(lake, table)}`.replaceAll("'", "''");
    await answer(`CREATE TABLE "${table}" (${columns.join(', ')}) WITH (external_location = '${location}')`);
    await answer(`ANALYZE "${table}"`);
  }
  const pid = parseInt(await readFile(join(state, 'trino.pid'), 'utf8'));
  return { name: 'Trino', pids: [pid], answer, agrees, warmUps: 1, mostRuns: 2 };
}

/** It takes no semicolon, and cannot group by the name that query 15 gives a column. */
function inItsDialect(sql) {
  return sql.replace(/;\s*$/, '').replace(/(GROUP BY\s+)supplier_no/g, '$1l_suppkey');
}

/** Rows that tie may come in any order, so they are put in that of their exact values. */
function agrees(actual, expected) {
  const exactPart = (row) => row.filter((value) => !/^-?\d+\.\d+(E\d+)?$/.test(`${value}`)).join();
  const sorted = (rows) => rows.toSorted((a, b) => exactPart(a).localeCompare(exactPart(b))).flat();
  const [values, wanted] = [sorted(actual), sorted(expected)];
  const isNear = (a, b) =>
    /\./.test(`${a}${b}`) && Math.abs(a - b) <= Math.max(TOLERANCE.absolute, TOLERANCE.relative * Math.abs(b));
  return (
    values.length === wanted.length &&
    values.every((value, at) => `${value}` === `${wanted[at]}` || isNear(value, wanted[at]))
  );
}
