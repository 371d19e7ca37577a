/**
 * Stores one of everything in `/srv/sample`, for `test/formats/samples/N`. Run it when a format's version changes, and add the
 * result beside the older samples, which are never made again.
 */
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { z } from 'zod';
import { DiskBudget } from '../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../lib/cache/budget/memory-budget.js';
import { FileStore } from '../../lib/state/file-store.js';
import { Records } from '../../lib/state/store.js';
import { RestViewNotes } from '../../lib/tables/catalogs/rest/rest-view-notes.js';
import { BlockStore } from '../../services/cache/store/block-store.js';
import { tokensInNats } from '../../services/cli/roles/token-source.js';
import { History } from '../../services/cli/shell/history.js';
import { markClosed } from '../../services/coordinator/access/authenticator.js';
import { Submissions } from '../../services/coordinator/jobs/submissions.js';
import { RunLog } from '../../services/coordinator/schedules/run-log.js';
import { contentOf, keysOf, MIB } from '../services/cache/store/blocks.js';
import { startWarehouse } from '../support/warehouse.js';
import { BARE_CATALOG, LEASE, NATS_URL, SCHEDULE_RUN, SUBMISSIONS, TYPED, VIEW_NOTE } from './cluster-records.js';

const ROOT = '/srv/sample';
const STATEMENTS = `
  CREATE TABLE orders AS SELECT i::INTEGER AS id, ['north', 'south'][1 + i % 2] AS region FROM range(10) t(i);
  DELETE FROM orders WHERE id = 9;
  ANALYZE orders;
  CREATE VIEW northern AS SELECT id::TINYINT AS id FROM orders WHERE region = 'north';
  CREATE MATERIALIZED VIEW totals REFRESH EVERY INTERVAL '300 days' AS SELECT region, sum(id) AS total FROM orders GROUP BY region;
  CREATE TABLE dropped AS SELECT 7 AS n;
  DROP TABLE dropped;
  CREATE SCHEMA archive;
  CREATE TABLE archive.sorted AS SELECT i AS a, i % 3 AS b FROM range(6) t(i);
  ALTER TABLE archive.sorted ADD COLUMN c INTEGER;
  OPTIMIZE archive.sorted ZORDER BY (a, b)`;

const [lake, stateDir] = [join(ROOT, 'lake'), join(ROOT, 'state')];
for (const folder of [ROOT, lake]) mkdirSync(folder);
const warehouse = await startWarehouse({ lake, stateDir });
for (const sql of STATEMENTS.split(';')) await warehouse.query(sql.trim());
await warehouse.jobs.submit({ sql: 'SELECT 42 AS answer' }, { idempotencyKey: 'once', waitSeconds: 60 });
await warehouse.jobs.submit({ sql: 'FROM missing' }, { waitSeconds: 60 });
await warehouse.stop();
const token = ['token', 'create', '--user', 'analyst', '--read', 'main.orders', '--state-dir', stateDir];
execFileSync(process.execPath, [join(import.meta.dirname, '../../bin/nunatak.js'), ...token]);
rmSync(join(ROOT, 'state/scratch'), { recursive: true, force: true });

const state = new FileStore(join(stateDir, 'records'));
await new RunLog(state).write('0a', 1, SCHEDULE_RUN, 0);
await new Records(state, 'leadership', 1, z.unknown()).put('leader', LEASE, 0);
await new RestViewNotes('rest', state).write(BARE_CATALOG, VIEW_NOTE, VIEW_NOTE.tables);
for (const each of [SUBMISSIONS.load, SUBMISSIONS.gzipped]) await new Submissions(state).add(each);
// One that is large enough to be cut up would be too large for a sample.
const [{ id }, json] = [SUBMISSIONS.inPieces, Buffer.from(JSON.stringify(SUBMISSIONS.inPieces))];
const pieces = { [`${id}_0_0`]: json.subarray(0, 100), [`${id}_0_1`]: json.subarray(100) };
for (const [key, bytes] of Object.entries(pieces)) await state.put('submission-pieces', key, bytes, 0);
await new Records(state, 'submissions', 1, z.unknown()).put(id, { pieces: Object.keys(pieces) }, 0);

await markClosed(tokensInNats(state, NATS_URL, stateDir).closedMark);
const history = await History.open(join(stateDir, 'shell-history'), console.error);
for (const entry of TYPED) await history.add(entry);

const budgets = { memory: new MemoryBudget(0), disk: new DiskBudget(16 * MIB) };
const store = await BlockStore.open({ directory: join(ROOT, 'cache'), log: pino({ level: 'silent' }), ...budgets });
for (const key of keysOf(3, 100)) store.admit(key, 'sales', ...contentOf(key));
await store.flush();
await store.close();
