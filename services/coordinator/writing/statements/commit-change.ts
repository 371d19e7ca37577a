import { hasErrorCode } from '../../../../lib/errors.js';
import type { Change, WritableTable } from '../../../../lib/tables/iceberg/writing/writable-table.js';
import { storedResult } from '../../results/result-reader.js';
import type { Outcome } from '../../statement-runner.js';
import { LostRace } from './lost-race.js';
import type { WriteTools } from './write-tools.js';

/** It has no rows, so nothing is left that could fail once the statement has taken effect. */
export function done(rowsAffected: number | null = null): Outcome {
  return { result: storedResult([], [], 'UTC'), rowsAffected };
}

export async function commitChange(table: WritableTable, change: Change, tools: WriteTools): Promise<number | null> {
  const { writer } = tools;
  let isBegun = false;
  try {
    const commit = await tools.decisively(() => {
      isBegun = true;
      return table.commit(change, writer);
    });
    if (change.kind === 'rows')
      tools.services.collector.noticeChange(table.name, change.rowsAffected, tools.request.stats.pool);
    return commit.rowsAffected;
  } catch (error) {
    // A commit that is stopped before it begins removes its files.
    if (!isBegun) await table.commit(change, { ...writer, signal: AbortSignal.abort(error) }).catch(() => undefined);
    throw hasErrorCode(error, 'CONFLICT') ? new LostRace(error) : error;
  }
}
