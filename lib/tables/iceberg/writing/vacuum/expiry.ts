import type { SnapshotRecord, TableMetadata } from '../../metadata/table-metadata.js';
import { SUMMARY_KEYS } from '../job-marks.js';
import { integerProperty } from '../properties.js';

export interface Retention {
  readonly retainMs: number;
  /** The ids of jobs that still run. Their snapshots are how they know, after a failover, that they have committed. */
  readonly sparing: ReadonlySet<string>;
}

/** The snapshots that nothing keeps. Where a branch has a retention of its own, the longer of the two counts. */
export function expiredSnapshots(
  { json }: TableMetadata,
  { retainMs, sparing }: Retention,
  now: number,
): SnapshotRecord[] {
  const { snapshots, 'snapshot-log': log, 'current-snapshot-id': currentId } = json;
  const byId = new Map(snapshots.map((it) => [it['snapshot-id'], it]));
  const kept = new Set<string>();
  const isRecent = (time: number, ageMs = retainMs): boolean => time > now - ageMs;

  for (const { 'snapshot-id': id, 'timestamp-ms': time, summary } of snapshots) {
    if (isRecent(time) || sparing.has(summary[SUMMARY_KEYS.job] ?? '')) kept.add(id);
  }
  // However old a snapshot is, queries read it until the next one came.
  for (const [at, entry] of log.entries()) {
    if (isRecent(log[at + 1]?.['timestamp-ms'] ?? -Infinity)) kept.add(entry['snapshot-id']);
  }
  const leastCount = integerProperty(json.properties, 'history.expire.min-snapshots-to-keep', 1);
  const main = { ...json.refs?.main, type: 'branch', 'snapshot-id': currentId ?? '' };
  for (const ref of [main, ...Object.values(json.refs ?? {})]) {
    kept.add(ref['snapshot-id']);
    if (ref.type.toLowerCase() !== 'branch') continue;
    const ageMs = Math.max(retainMs, ref['max-snapshot-age-ms'] ?? 0);
    const least = ref['min-snapshots-to-keep'] ?? leastCount;
    let snapshot = byId.get(ref['snapshot-id']);
    for (let count = 0; snapshot && count < snapshots.length; count++) {
      if (count >= least && !isRecent(snapshot['timestamp-ms'], ageMs)) break;
      kept.add(snapshot['snapshot-id']);
      snapshot = byId.get(snapshot['parent-snapshot-id'] ?? '');
    }
  }
  return snapshots.filter((it) => !kept.has(it['snapshot-id']));
}
