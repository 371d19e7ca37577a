import { expect, onTestFinished, test } from 'vitest';
import { describeWithNats } from '../support/programs.js';
import { startServer } from '../support/servers.js';
import { eventually } from '../support/waiting.js';
import { queryAll, stateFolder } from '../support/warehouse.js';

describeWithNats('a cluster', () => {
  test('collects statistics, refreshes a view by its schedule, and answers from views, codes and its cache', async () => {
    const flags = ['--lake', stateFolder(), '--leaves', '2', '--statistics', 'auto', '--cached-result-size', '1MiB'];
    const cluster = await startServer('cluster', stateFolder(), ...flags);
    onTestFinished(async () => void (await cluster.stop()));
    const run = (sql: string, settings = {}) => queryAll(cluster.client, sql, settings);
    const rowsOf = async (sql: string) => (await run(sql)).rows.flat();

    await run("CREATE TABLE t PARTITIONED BY (k) AS SELECT 'k' || i % 2 AS k, i FROM range(2000) r(i)");
    await eventually(() => rowsOf("SELECT dictionary_size FROM system.statistics WHERE column_name = 'k'")).toEqual([
      '2',
    ]);
    await run(
      "CREATE MATERIALIZED VIEW v REFRESH EVERY INTERVAL '1 second' AS SELECT k, max(i) AS top FROM t GROUP BY k",
    );
    await run("INSERT INTO t VALUES ('new', 5000)");
    const sql = 'SELECT k, max(i) FROM t GROUP BY k ORDER BY k';
    const rows = [
      ['k0', '1998'],
      ['k1', '1999'],
      ['new', '5000'],
    ];
    expect(await run(sql)).toMatchObject({ rows, stats: { materializedViews: ['v'] } });
    expect(await run(sql)).toMatchObject({ rows, stats: { resultCacheHit: true } });
    const coded = { use_materialized_views: false, use_dictionaries: 'always', max_stage_tasks: 2 };
    expect(await run(sql, coded)).toMatchObject({ rows, stats: { dictionaryRetries: 1 } });
    await eventually(() => rowsOf('SELECT max(top) FROM v')).toEqual(['5000']);
  });
});
