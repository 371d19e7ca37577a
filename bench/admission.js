/**
 * Replays seeded traces through the real `Admission` and `ContainerLog`, with CacheSack and with each fixed policy. Time is
 * simulated, so a seed gives the same figures on any machine.
 */
import { program } from 'commander';
import { sum } from '../lib/basics/collections.js';
import { POLICIES } from '../lib/cache/blocks.js';
import { replay } from './admission/replay.js';
import { eventsOf, TRACES } from './admission/traces.js';
import { printTable } from './support/measures.js';

const MOST_MEAN_RATIO = 0.93;
const MOST_TRACE_RATIO = 1.02;
const AMPLIFICATION_LIMIT = 1.4;
const SMALL_HOURS = 2;

program
  .option('--seed <number>', 'of the traces', Number, 101)
  .option('--small', `${SMALL_HOURS} hours of each trace and not 24, whose costs are printed but not judged`)
  .parse();
const { seed, small } = program.opts();
if (!Number.isSafeInteger(seed)) program.error('--seed must be an integer');

const results = TRACES.map((trace) => {
  const events = eventsOf(trace, seed, small ? SMALL_HOURS : undefined);
  const sack = replay(events, trace.capacityBytes);
  const fixed = POLICIES.map((policy) => replay(events, trace.capacityBytes, policy));
  return {
    name: trace.name,
    costs: [...fixed, sack].map(({ cost }) => cost / fixed[POLICIES.indexOf('never')].cost),
    ratio: sack.cost / Math.min(...fixed.map(({ cost }) => cost)),
    amplification: sack.amplification,
    mostAmplification: Math.max(...[...fixed, sack].map(({ amplification }) => amplification)),
  };
});

const mean = (measure) => Math.exp(sum(results, (result) => Math.log(measure(result))) / results.length);
const means = results[0].costs.map((_, column) => mean(({ costs }) => costs[column]));
const best = means.indexOf(Math.min(...means.slice(0, -1)));
const meanRatio = means.at(-1) / means[best];
const worstRatio = Math.max(...results.map(({ ratio }) => ratio));
const mostAmplification = Math.max(...results.map((result) => result.mostAmplification));

const figures = (...numbers) => numbers.map((number) => number.toFixed(3));
console.log(`Costs as shares of that of no cache, with seed ${seed}.\n`);
printTable(
  ['Trace', ...POLICIES, 'CacheSack', "Against the trace's best", 'Write amplification'],
  [
    ...results.map(({ name, costs, ratio, amplification }) => [name, ...figures(...costs, ratio, amplification)]),
    ['Geometric mean', ...figures(...means), ...figures(mean(({ ratio }) => ratio)), ''],
  ],
);

function check(label, value, bar, isMet, isJudged = !small) {
  console.log(`${label}: ${value.toFixed(3)} (${bar}${isJudged ? (isMet ? '' : ', MISSED') : ', not judged'})`);
  if (isJudged && !isMet) process.exitCode = 1;
}
check(`Mean against ${POLICIES[best]}`, meanRatio, `at most ${MOST_MEAN_RATIO}`, meanRatio <= MOST_MEAN_RATIO);
check('Worst trace against its best', worstRatio, `at most ${MOST_TRACE_RATIO}`, worstRatio <= MOST_TRACE_RATIO);
const isAmplificationMet = mostAmplification < AMPLIFICATION_LIMIT;
check('Write amplification, any policy', mostAmplification, `under ${AMPLIFICATION_LIMIT}`, isAmplificationMet, true);
