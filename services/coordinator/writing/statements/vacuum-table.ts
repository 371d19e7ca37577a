import type { Vacuum } from '../../../../lib/sql/writing/write-statement.js';
import type { Outcome } from '../../statement-runner.js';
import { changesOf } from './target.js';
import type { WriteTools } from './write-tools.js';

const DEFAULT_RETAIN_MS = 7 * 86_400_000;

/** It changes no row, so it may be stopped at any point and run again. */
export async function vacuumTable({ table: name, retainMs }: Vacuum, tools: WriteTools): Promise<Outcome> {
  const table = await (await changesOf(tools)).openStored(name.path);
  const running = new Set(tools.services.jobs.runningIds());
  const { snapshots, files, bytes } = await table.vacuum(retainMs ?? DEFAULT_RETAIN_MS, running, tools.writer);
  const counts = Object.entries({ snapshots_expired: snapshots, files_removed: files, bytes_removed: bytes });
  const columns = counts.map(([column, count]) => ({ name: column, type: 'BIGINT', values: [`${count}`] }));
  return { result: await tools.queries.table(columns) };
}
