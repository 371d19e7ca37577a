/** What a cluster holds at one moment, and whether that has stopped growing. */
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { groupBy } from '../../lib/basics/collections.ts';
import { diskBytes, median } from '../support/measures.js';

const MEGABYTE = 1e6;
/** The last quarter of a run may be above the third by the third's own scatter, or by this share, or by so many units. */
const SLACK = { share: 0.03, units: 2 };

export async function levelsOf({ server, nats, lake }) {
  const levels = {};
  const processes = [...server.listeners.filter(({ role }) => role !== 'cluster'), { role: 'NATS', pid: nats.pid }];
  for (const [role, own] of groupBy(processes, (it) => it.role)) {
    const [memory, files] = [`${role}: memory, MB`, `${role}: open files`];
    Object.assign(levels, { [memory]: 0, [files]: 0 });
    for (const { pid } of own) {
      levels[memory] += (/VmRSS:\s*(\d+)/.exec(await readFile(`/proc/${pid}/status`, 'utf8'))[1] * 1024) / MEGABYTE;
      levels[files] += (await readdir(`/proc/${pid}/fd`)).length;
    }
  }
  const [general, streams] = await Promise.all(
    ['varz', 'jsz'].map(async (page) => (await fetch(`${nats.monitor}/${page}`)).json()),
  );
  return {
    ...levels,
    'NATS: subscriptions': general.subscriptions,
    'NATS: consumers': streams.consumers,
    'NATS: stored messages': streams.messages,
    'NATS: stored records, MB': streams.bytes / MEGABYTE,
    'NATS: disk, MB': diskBytes(nats.folder) / MEGABYTE,
    'Scratch and state folders, MB': diskBytes(server.stateDir) / MEGABYTE,
    'The written table, MB': diskBytes(join(lake, 'ledger')) / MEGABYTE,
  };
}

/** For each measure, its median in each quarter of the run. */
export function quartersOf(samples) {
  const quarter = (at) =>
    samples.slice(Math.floor((at * samples.length) / 4), Math.ceil(((at + 1) * samples.length) / 4));
  return Object.keys(samples[0]).map((name) => {
    const medians = [0, 1, 2, 3].map((at) => Math.round(median(quarter(at).map((sample) => sample[name]))));
    const [, , third, last] = medians;
    // Of a steady rise, the middle half of a quarter spans only half of what lies between two medians.
    const sorted = quarter(2)
      .map((sample) => sample[name])
      .sort((a, b) => a - b);
    const scatter = sorted[Math.floor(0.75 * sorted.length)] - sorted[Math.floor(0.25 * sorted.length)];
    return { name, medians, isLevel: last <= third + Math.max(scatter, SLACK.share * third, SLACK.units) };
  });
}
