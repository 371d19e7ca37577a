import { NunatakError } from '../../../lib/errors.js';
import { checkCacheable, millisecondsOf, type Recurrence } from '../../../lib/sql/parsing/cache-statement.js';
import type { SchemaName } from '../../../lib/sql/lifting/stand-in.js';
import type { Statement } from '../../../lib/sql/parsing/statement.js';
import type { Prepared, Preparer } from '../planning/preparer.js';
import { isLookup } from '../planning/remote-reads.js';
import type { StoredResult } from '../results/result-reader.js';
import type { QueryRunner, Request } from '../running/query-runner.js';
import type { NewSchedule, Schedules } from '../schedules/schedules.js';
import { warmedColumns } from './warm-table.js';

export interface CacheSelectTools {
  readonly request: Request;
  readonly preparer: Preparer;
  readonly queries: QueryRunner;
  readonly schedules: Schedules;
}

/** Loads a table's columns into the cache tier, and then stores the schedule that the statement may ask for. */
export async function cacheSelect(
  { query, every }: Statement & { kind: 'cache' },
  prepared: Prepared,
  tools: CacheSelectTools,
  began: number,
): Promise<StoredResult> {
  const { request, preparer, queries, schedules } = tools;
  await preparer.use(request.signal, (engine) => checkCacheable(engine, query));
  const lookup = prepared.tables.find(isLookup);
  if (lookup)
    throw new NunatakError('INVALID_QUERY', `${lookup.name.name} is a look-up table, which has no files to cache`);
  const schedule = every && (await scheduleOf(every, prepared.session, tools));
  // A refusal should not come after an hour of loading.
  if (schedule) await schedules.check(schedule);
  const warmed = await queries.warm(prepared, began);
  request.signal.throwIfAborted();
  const id = schedule && !warmed.isLocal ? await schedules.add(schedule, Date.now()) : undefined;
  return queries.table(warmedColumns(warmed, id));
}

async function scheduleOf(
  { sql, interval }: Recurrence,
  { catalog, schema }: SchemaName,
  { request, preparer }: CacheSelectTools,
): Promise<NewSchedule> {
  const { principal, jobId, parameters, settings, signal } = request;
  const everyMs = await preparer.use(signal, (engine) => millisecondsOf(engine, interval));
  return { kind: 'cache', principal, jobId, sql, parameters, settings: { ...settings, catalog, schema }, everyMs };
}
