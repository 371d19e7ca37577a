/** Runs each query on each engine in turn, so that a machine whose speed drifts treats them alike. */
import { setTimeout as sleep } from 'node:timers/promises';
import { haveSameRows } from '../support/duckdb.js';
import { cpuOfAll } from '../support/measures.js';

const [REST_MS, LONGEST_REST_MS] = [100, 10_000];

const cpuOfEach = (pids) => Promise.all(pids.map((pid) => cpuOfAll([pid])));

/** Waits until an engine has cleaned up, and Trino has compiled. */
async function rest(pids) {
  let cpu = await cpuOfAll(pids);
  for (let waited = 0; waited < LONGEST_REST_MS; waited += REST_MS) {
    await sleep(REST_MS);
    const before = cpu;
    cpu = await cpuOfAll(pids);
    if (cpu - before <= REST_MS / 10) break;
  }
}

/**
 * An engine has a `name`, the `pids` of its processes, and `answer`, from SQL to rows. Those must be the first engine's, unless
 * it has an `expected` or an `agrees` of its own. It gets `warmUps` passes over all the queries first. Another answer fails the
 * process, but only at its end, so that one run shows them all.
 *
 * Gives for each engine the `ms` and `cpu` of each query's fastest run, and in `cpuByPid` the CPU time of each process.
 */
export async function race(queries, engines, runs, log = () => undefined) {
  for (const { answer, warmUps = 0, name } of engines) {
    for (let pass = 1; pass <= warmUps; pass++) {
      log(`${name} warms up, pass ${pass}`);
      for (const { sql } of queries) await answer(sql);
    }
  }
  const results = Object.fromEntries(engines.map(({ name }) => [name, {}]));
  for (const query of queries) {
    const answers = new Map();
    for (let run = 0; run < runs; run++) {
      for (const {
        name,
        pids,
        answer,
        expected = engines[0].answer,
        agrees = haveSameRows,
        mostRuns = runs,
      } of engines) {
        if (run >= mostRuns) continue;
        const [cpuBefore, began] = [await cpuOfEach(pids), performance.now()];
        const rows = await answer(query.sql);
        const ms = performance.now() - began;
        await rest(pids);
        const used = (await cpuOfEach(pids)).map((cpu, at) => [pids[at], cpu - cpuBefore[at]]);
        const cpu = used.reduce((all, [, own]) => all + own, 0);
        answers.set(expected, expected === answer ? rows : (answers.get(expected) ?? (await expected(query.sql))));
        if (!agrees(rows, answers.get(expected))) {
          console.error(`${name} gave another answer to ${query.name}`);
          process.exitCode = 1;
        }
        if (!(results[name][query.name]?.ms < ms))
          results[name][query.name] = { ms: Math.round(ms), cpu, cpuByPid: new Map(used) };
      }
    }
    log(`${query.name}: ${engines.map(({ name }) => `${name} ${results[name][query.name].ms}`).join(', ')}`);
  }
  return results;
}

export const totalOf = (times, measure = 'ms') => Object.values(times).reduce((all, it) => all + it[measure], 0);
