/** How a table remembers which jobs have committed to it: in a snapshot's summary, or in a property where there is no snapshot. */
import type { SnapshotRecord, TableMetadata } from '../metadata/table-metadata.js';
import type { MetadataUpdate } from './metadata-home.js';
import { JOB_PROPERTY_PREFIX, type Properties } from './properties.js';
import type { Commit } from './writable-table.js';

export const SUMMARY_KEYS = {
  job: 'nunatak.job-id',
  rowsAffected: 'nunatak.rows-affected',
  /** On an append whose rows depend on what the table held. */
  hasRead: 'nunatak.read-table',
} as const;

/** Each job has a property of its own, since a REST catalog lets the last of two writers of one property win. */
const MOST_PROPERTIES = 32;

export interface Mark {
  readonly rowsAffected: number | null;
  /** Tells one try from every other, also of the same job. */
  readonly token: string;
  readonly snapshot?: SnapshotRecord;
}

const countOf = (text: string | undefined): number | null => (text && /^\d+$/.test(text) ? Number(text) : null);

export function markOf({ json }: TableMetadata, jobId: string): Mark | undefined {
  const snapshot = json.snapshots.findLast(({ summary }) => summary[SUMMARY_KEYS.job] === jobId);
  if (snapshot) {
    const rowsAffected = countOf(snapshot.summary[SUMMARY_KEYS.rowsAffected]);
    return { rowsAffected, token: snapshot['manifest-list'] ?? '', snapshot };
  }
  const [, token, rows] = json.properties[JOB_PROPERTY_PREFIX + jobId]?.split(' ') ?? [];
  return token === undefined ? undefined : { rowsAffected: countOf(rows), token };
}

export function commitIn(metadata: TableMetadata, jobId: string): Commit | undefined {
  const mark = markOf(metadata, jobId);
  return mark && { rowsAffected: mark.rowsAffected, isNew: false };
}

/** Adds a job's property, and removes the oldest. Each begins with a serial number, which no clock can put out of order. */
export function markUpdates(properties: Properties, jobId: string, { token, rowsAffected }: Mark): MetadataUpdate[] {
  const marks = Object.entries(properties)
    .filter(([key]) => key.startsWith(JOB_PROPERTY_PREFIX))
    .map(([key, value]) => ({ key, serial: Number.parseInt(value) || 0 }))
    .sort((a, b) => b.serial - a.serial);
  const value = [(marks[0]?.serial ?? 0) + 1, token, rowsAffected ?? '-'].join(' ');
  const removals = marks.slice(MOST_PROPERTIES - 1).map(({ key }) => key);
  return [
    { action: 'set-properties', updates: { [JOB_PROPERTY_PREFIX + jobId]: value } },
    ...(removals.length > 0 ? [{ action: 'remove-properties', removals }] : []),
  ];
}
