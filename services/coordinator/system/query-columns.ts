import { sum } from '../../../lib/basics/collections.js';
import type { JobSummary } from '../../../lib/protocol/job.js';
import type { HistoryEntry } from '../jobs/job-control.js';
import { type SystemColumns, TIME, timeCell } from './system-table.js';

const LONGEST_TEXT = 8192;
/** The rows are held in memory and travel in tasks. So beyond a total, older jobs show less. */
const ALL_TEXT = 8 * 1024 * 1024;
const SHORT_TEXT = 1024;
const TABLES =
  'STRUCT(table_catalog VARCHAR, table_schema VARCHAR, table_name VARCHAR, filtered VARCHAR[], joined VARCHAR[])[]';

interface QueryRow extends HistoryEntry {
  /** How many characters are shown of its SQL, and of its error. */
  readonly room: number;
}

/** `history` is newest first. */
export function queryRows(history: readonly HistoryEntry[]): QueryRow[] {
  let total = 0;
  return history.map((entry) => {
    total += Math.min(LONGEST_TEXT, entry.job.sql.length) + (entry.job.error?.message.length ?? 0);
    return { ...entry, room: total > ALL_TEXT ? SHORT_TEXT : LONGEST_TEXT };
  });
}

/** Those of `system.queries`. What is still going on is measured up to `now`. */
export function queryColumns(now: number): SystemColumns<QueryRow> {
  const between = (from: string, to: string | null): number =>
    Math.max(0, (to ? Date.parse(to) : now) - Date.parse(from));
  const total = ({ stats }: JobSummary, key: 'slotMs' | 'tasks' | 'attempts'): number =>
    Math.round(sum(stats.stages, (stage) => stage[key]));
  return {
    id: ['VARCHAR', ({ job }) => job.id],
    user: ['VARCHAR', ({ job }) => job.user],
    state: ['VARCHAR', ({ job }) => job.state],
    sql: ['VARCHAR', ({ job, room }) => job.sql.slice(0, room)],
    is_sql_cut: ['BOOLEAN', ({ job, room }) => job.sql.length > room],
    created_at: [TIME, ({ job }) => timeCell(job.createdAt)],
    started_at: [TIME, ({ job }) => timeCell(job.startedAt)],
    ended_at: [TIME, ({ job }) => timeCell(job.endedAt)],
    queued_ms: ['BIGINT', ({ job }) => between(job.createdAt, job.startedAt ?? job.endedAt)],
    run_ms: ['BIGINT', ({ job }) => job.startedAt && between(job.startedAt, job.endedAt)],
    planning_ms: ['BIGINT', ({ job }) => job.stats.planningMs],
    error_code: ['VARCHAR', ({ job }) => job.error?.code],
    error_message: ['VARCHAR', ({ job, room }) => job.error?.message.slice(0, room)],
    reservation: ['VARCHAR', ({ job }) => job.stats.reservation],
    pool: ['VARCHAR', ({ job }) => job.stats.pool],
    priority: ['VARCHAR', ({ priority }) => priority],
    files_scanned: ['BIGINT', ({ job }) => job.stats.filesScanned],
    bytes_scanned: ['BIGINT', ({ job }) => job.stats.bytesScanned],
    bytes_from_origin: ['BIGINT', ({ job }) => job.stats.bytesFromOrigin],
    bytes_shuffled: ['BIGINT', ({ job }) => job.stats.bytesShuffled],
    slot_ms: ['BIGINT', ({ job }) => total(job, 'slotMs')],
    result_rows: ['BIGINT', ({ resultRows }) => resultRows],
    tasks: ['BIGINT', ({ job }) => total(job, 'tasks')],
    attempts: ['BIGINT', ({ job }) => total(job, 'attempts')],
    failovers: ['BIGINT', ({ job }) => job.stats.failovers],
    fallback: ['VARCHAR', ({ job }) => job.stats.fallback],
    tables: [
      TABLES,
      ({ usage }) =>
        usage.map(({ catalog, schema, table, filtered, joined }) => ({
          table_catalog: catalog,
          table_schema: schema,
          table_name: table,
          filtered,
          joined,
        })),
    ],
  };
}
