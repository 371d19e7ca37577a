/** What a connection needs of its coordinator. */
import type { DuckDBDataChunk, DuckDBValue } from '@duckdb/node-api';
import type { Principal } from '../../../../lib/access/principal.js';
import { abortable } from '../../../../lib/basics/abortable.js';
import { present, sum } from '../../../../lib/basics/collections.js';
import { messageOf, NunatakError } from '../../../../lib/errors.js';
import { hasEnded, type QueryRequest } from '../../../../lib/protocol/job.js';
import { fileColumn } from '../../../../lib/sql/read-files.js';
import type { Authenticator } from '../../access/authenticator.js';
import type { Coordinator } from '../../coordinator.js';
import { type JobRecord, newJobId } from '../../jobs/job-record.js';
import { GRACE_MS } from '../../jobs/jobs.js';
import type { Extent, ResultReader, StoredResult } from '../../results/result-reader.js';
import type { CatalogQueries } from '../catalog/catalog-queries.js';
import { PgError } from '../errors.js';
import { columnOf } from '../values/column-types.js';
import { Rows } from './rows.js';

export interface Backend extends Pick<Coordinator, 'jobs' | 'results' | 'catalogsFor'> {
  readonly authenticator: Pick<Authenticator, 'authenticate' | 'recheck' | 'asksForTokens'>;
  readonly catalogQueries: CatalogQueries;
}

export type Finished = JobRecord & { readonly result: StoredResult };

const WAIT_SECONDS = 5;
const WINDOW: Extent = { rows: 100_000, bytes: 4 * 1024 * 1024 };

/** Runs a job to its end. The signal cancels it, but a write that has committed by then succeeds. */
export async function runJob(
  { jobs }: Backend,
  principal: Principal,
  request: QueryRequest,
  signal: AbortSignal,
): Promise<Finished> {
  signal.throwIfAborted();
  const id = await jobs.start(newJobId(Date.now()), principal, request, undefined, GRACE_MS);
  let record: JobRecord | undefined;
  while (!record || !hasEnded(record.job)) {
    const wasCancelled = signal.aborted;
    try {
      if (wasCancelled) await jobs.cancel(principal, id);
      record = await abortable(jobs.get(principal, id, WAIT_SECONDS), wasCancelled ? undefined : signal);
    } catch (error) {
      if (error === signal.reason) continue;
      throw new PgError('outcomeUnknown', `${messageOf(error)}. Query ${id} may go on: see system.queries.`);
    }
  }
  const { error, state } = record.job;
  if (error && record.wasRefused && error.code === 'LIMIT_EXCEEDED') throw new PgError('busy', error.message);
  if (error) throw new NunatakError(error.code, error.message);
  if (state === 'cancelled')
    throw signal.aborted ? signal.reason : new PgError('cancelled', `Query ${id} was cancelled`);
  return { ...record, result: present(record.result, 'a result') };
}

export function rowsOf(results: ResultReader, result: StoredResult): Rows {
  // JSON is stored as text, and only the prototype tells them apart.
  const columns = result.columns.map(({ name, type, prototype }) =>
    columnOf(name, type === 'VARCHAR' && /\bjson"?\)$/i.test(prototype) ? 'JSON' : type),
  );
  const list = columns.map(({ select }, position) => select(fileColumn(position), result.timeZone));
  return new Rows(columns, result.totalRows, async (offset, signal) => {
    const { chunks } = await results.windowInMemory(result, offset, WINDOW, signal, (engine, sql) =>
      engine.chunks(`SELECT ${list.join(', ')} FROM (${sql})`),
    );
    if (offset + sum(chunks, ({ rowCount }) => rowCount) >= result.totalRows) results.markRead(result);
    return rowsIn(chunks);
  });
}

export function* rowsIn(chunks: DuckDBDataChunk[]): Generator<DuckDBValue[]> {
  for (let chunk; (chunk = chunks.shift());) yield* chunk.getRows();
}
