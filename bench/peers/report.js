/** The tables and the chart of the performance page. */
import { tableOf } from '../support/measures.js';
import { totalOf } from './race.js';

const times = (value) => `${value.toFixed(2)}x`;

/** A row for each figure whose races have been held. */
export function summaryOf({ tpch, small, tpcds, deletes }) {
  const ratio = (work, name, other, measure) =>
    work?.times[name] && totalOf(work.times[name], measure) / totalOf(work.times[other], measure);
  const [large, growth] = [`TPC-H scale ${tpch?.scale}`, `TPC-H scale ${small?.scale} to ${tpch?.scale}, \`cluster\``];
  const both = tpch && small;
  const rows = [
    [`${large}, \`serve\``, "time against DuckDB's", ratio(tpch, 'serve', 'DuckDB')],
    [`${large}, \`cluster\``, "time against DuckDB's", ratio(tpch, 'cluster', 'DuckDB')],
    [`${large}, Trino`, "time against `cluster`'s", ratio(tpch, 'Trino', 'cluster')],
    [
      `${large}, \`cluster\` with 8 tasks a stage`,
      "CPU of all processes against DuckDB's",
      ratio(tpch, '8 tasks', 'DuckDB', 'cpu'),
    ],
    [`TPC-H scale ${small?.scale}, \`serve\``, "time against DuckDB's", ratio(small, 'serve', 'DuckDB')],
    [`TPC-H scale ${small?.scale}, \`cluster\``, "time against DuckDB's", ratio(small, 'cluster', 'DuckDB')],
    [`TPC-DS scale ${tpcds?.scale}, \`cluster\``, "time against DuckDB's", ratio(tpcds, 'cluster', 'DuckDB')],
    [
      `TPC-H scale ${deletes?.scale} as Iceberg, \`cluster\``,
      'time with 1% of rows deleted against none',
      ratio(deletes, 'thinned', 'whole'),
    ],
    [growth, 'growth of time', both && totalOf(tpch.times.cluster) / totalOf(small.times.cluster)],
    [growth, "growth of the coordinator's peak memory", both && tpch.coordinatorBytes / small.coordinatorBytes],
  ];
  const held = rows.filter(([, , value]) => value).map(([work, measure, value]) => [work, measure, times(value)]);
  return tableOf(['Work', 'Measure', 'Ratio'], held);
}

/** Milliseconds, by query and engine. */
export function queriesOf(results) {
  const engines = Object.values(results);
  const rows = Object.keys(engines[0]).map((query) => [query, ...engines.map((engine) => engine[query].ms)]);
  const totals = (title, measure) => [title, ...engines.map((engine) => totalOf(engine, measure))];
  return tableOf(['Query', ...Object.keys(results)], [...rows, totals('Total', 'ms'), totals('CPU', 'cpu')]);
}

/** Where a cluster's time goes, in the half of the queries that DuckDB answers soonest and in the other half. */
export function profileOf({ times: { DuckDB: plain, cluster }, listeners }) {
  const names = Object.keys(plain).sort((a, b) => plain[a].ms - plain[b].ms);
  const middle = Math.ceil(names.length / 2);
  const halves = [names.slice(0, middle), names.slice(middle), names];
  const row = (title, measure) => [
    title,
    ...halves.map((half) => Math.round(half.reduce((all, name) => all + measure(name), 0) / half.length)),
  ];
  const cpuOf = (roles) => (name) =>
    [...cluster[name].cpuByPid]
      .filter(([pid]) => roles.includes(listeners.find((it) => it.pid === pid)?.role ?? 'nats'))
      .reduce((all, [, cpu]) => all + cpu, 0);
  return tableOf(
    ['Mean of a query, ms', 'Shorter half', 'Longer half', 'All'],
    [
      row('Time of DuckDB', (name) => plain[name].ms),
      row('Time of `cluster`', (name) => cluster[name].ms),
      row('CPU of DuckDB', (name) => plain[name].cpu),
      row('CPU of the leaves', cpuOf(['leaf'])),
      row('CPU of the coordinator', cpuOf(['coordinator'])),
      row('CPU of the shuffle node and NATS', cpuOf(['shuffle', 'nats'])),
    ],
  );
}

/** One bar for each engine's total time. Its colours suit a light page and a dark one. */
export function chartOf({ scale, times: results }) {
  const titles = { DuckDB: 'DuckDB', serve: 'Nunatak, one process', cluster: 'Nunatak, two leaves', Trino: 'Trino' };
  const bars = Object.entries(titles)
    .filter(([name]) => results[name])
    .map(([name, title]) => ({ title, seconds: totalOf(results[name]) / 1000 }));
  const longest = Math.max(...bars.map(({ seconds }) => seconds));
  const shapes = bars.map(({ title, seconds }, at) => {
    const [y, width] = [40 + 32 * at, Math.round((400 * seconds) / longest)];
    const colour = title.startsWith('Nunatak') ? '#2f81f7' : '#8b949e';
    return `<text x="160" y="${y + 16}" text-anchor="end">${title}</text>
<rect x="170" y="${y}" width="${width}" height="22" fill="${colour}"/>
<text x="${178 + width}" y="${y + 16}">${seconds.toFixed(1)} s</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="640" height="${48 + 32 * bars.length}" font-family="sans-serif" font-size="14" fill="#768390">
<text x="170" y="22" font-weight="bold">TPC-H scale ${scale}: all 22 queries, on the same cores</text>
${shapes.join('\n')}
</svg>
`;
}

/** Puts `text` between the page's two comments of that name. */
export function withSection(page, name, text) {
  const section = new RegExp(`(<!-- ${name} -->\\n)[^]*?(<!-- /${name} -->)`);
  if (!section.test(page)) throw new Error(`The page has no section ${name}`);
  return page.replace(section, (_, start, end) => `${start}\n${text}\n${end}`);
}
