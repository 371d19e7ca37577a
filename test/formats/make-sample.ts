/**
 * Stores one of everything in `/srv/sample`, for `test/formats/samples/N`. Run it when a format's version changes, and add the
 * result beside the older samples, which are never made again.
 */
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { DiskBudget } from '../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../lib/cache/budget/memory-budget.js';
import { BlockStore } from '../../services/cache/store/block-store.js';
import { contentOf, keysOf, MIB } from '../services/cache/store/blocks.js';
import { startWarehouse } from '../support/warehouse.js';

const ROOT = '/srv/sample';
const STATEMENTS = `
  CREATE TABLE orders AS SELECT i::INTEGER AS id, ['north', 'south'][1 + i % 2] AS region FROM range(10) t(i);
  DELETE FROM orders WHERE id = 9;
  ANALYZE orders;
  CREATE VIEW northern AS SELECT id::TINYINT AS id FROM orders WHERE region = 'north';
  CREATE MATERIALIZED VIEW totals REFRESH EVERY INTERVAL '300 days' AS SELECT region, sum(id) AS total FROM orders GROUP BY region;
  CREATE TABLE dropped AS SELECT 7 AS n;
  DROP TABLE dropped`;

const [lake, stateDir] = [join(ROOT, 'lake'), join(ROOT, 'state')];
for (const folder of [ROOT, lake]) mkdirSync(folder);
const warehouse = await startWarehouse({ lake, stateDir });
for (const sql of STATEMENTS.split(';')) await warehouse.query(sql.trim());
await warehouse.jobs.submit({ sql: 'SELECT 42 AS answer' }, { idempotencyKey: 'once', waitSeconds: 60 });
await warehouse.stop();
const token = ['token', 'create', '--user', 'analyst', '--read', 'main.orders', '--state-dir', stateDir];
execFileSync(process.execPath, [join(import.meta.dirname, '../../bin/nunatak.js'), ...token]);
rmSync(join(ROOT, 'state/scratch'), { recursive: true, force: true });

const budgets = { memory: new MemoryBudget(0), disk: new DiskBudget(16 * MIB) };
const store = await BlockStore.open({ directory: join(ROOT, 'cache'), log: pino({ level: 'silent' }), ...budgets });
for (const key of keysOf(3, 100)) store.admit(key, 'sales', ...contentOf(key));
await store.flush();
await store.close();
