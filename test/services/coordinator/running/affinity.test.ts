import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { LocalBus } from '../../../../lib/protocol/local-bus.js';
import type { TaskOrder } from '../../../../lib/protocol/messages.js';
import { quoteText } from '../../../../lib/sql/quote.js';
import { describeWithMinio, type Minio, startMinio } from '../../../support/minio.js';
import { startWarehouse, temporaryFolder, type Warehouse } from '../../../support/warehouse.js';

describeWithMinio('two leaves of one slot over a remote lake', () => {
  let minio: Minio;
  let warehouse: Warehouse;

  beforeAll(async () => {
    const [folder, duckdb] = [temporaryFolder(), await DuckDBInstance.create()];
    const connection = await duckdb.connect();
    for (const [name, rows] of Object.entries({ sales: 100_000, red: 10, green: 10, blue: 10 })) {
      const path = quoteText(join(folder.path, `${name}.parquet`));
      await connection.run(
        `COPY (SELECT i AS id, i % 10 AS kind FROM range(${rows}) t(i)) TO ${path} (ROW_GROUP_SIZE 4096)`,
      );
    }
    duckdb.closeSync();
    minio = await startMinio();
    const lake = await minio.makeBucket('lake');
    await minio.upload(folder.path, lake).finally(folder.remove);
    warehouse = await startWarehouse({
      lake,
      stores: minio.stores(),
      slots: 1,
      pools: [{ name: 'default', slots: 1 }],
    });
  });
  afterAll(async () => {
    await warehouse.stop();
    await minio.stop();
  });

  /** The leaves of the tasks that read remote files, in the order of those tasks. */
  async function leavesOf(sql: string, tasks = 2) {
    const publish = vi.spyOn(LocalBus.prototype, 'publish');
    await warehouse.query(sql, { target_task_bytes: 1, max_stage_tasks: tasks });
    const calls = publish.mock.calls.filter(([{ subject }]) => subject.startsWith('nunatak.tasks.'));
    publish.mockRestore();
    return calls
      .map(([{ subject }, order]) => ({ subject, ...(order as TaskOrder) }))
      .filter(({ spec }) => 'sql' in spec && spec.inputs.some(({ remote }) => remote))
      .sort((a, b) => a.target.name.localeCompare(b.target.name))
      .map(({ subject }) => subject);
  }

  it('gives each the same half of a file, by rows or by keys, whichever table is joined to it', async () => {
    const halves = await leavesOf('SELECT sum(kind) FROM sales');
    expect(new Set(halves).size).toBe(2);
    expect(await leavesOf('SELECT max(n) FROM (SELECT id, count(*) AS n FROM sales GROUP BY id)')).toEqual(halves);
    for (const small of ['red', 'green', 'blue'])
      expect(await leavesOf(`SELECT sum(s.id + t.kind) FROM sales s JOIN ${small} t ON s.kind = t.id`)).toEqual(halves);
  });

  it('hints the tasks that wait', async () => {
    const before = await warehouse.metric('nunatak_pool_hints_total');
    expect(await leavesOf('SELECT sum(id) FROM sales', 8)).toHaveLength(8);
    expect(await warehouse.metric('nunatak_pool_hints_total')).toBeGreaterThan(before);
  });
});
