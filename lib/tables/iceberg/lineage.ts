import { sum } from '../../basics/collections.js';
import { digestOf } from '../../basics/digest.js';
import type { Lineage } from '../table.js';
import type { SnapshotRecord } from './metadata/table-metadata.js';
import type { IcebergFile } from './planning/scan.js';
import type { TableState } from './planning/table-state.js';
import { SUMMARY_KEYS } from './writing/job-marks.js';

const CHANGED_ROWS = ['added-records', 'deleted-records', 'added-position-deletes', 'added-equality-deletes'];

export function icebergLineage({ metadata, record, fields, paths }: TableState): Lineage {
  const { properties } = metadata.json;
  return {
    place: paths.root,
    tableId: metadata.tableId,
    contents: record ? contentsOf(record) : 'empty',
    // Files without field ids are read through the mapping.
    columnId: (position) => digestOf(JSON.stringify([fields[position], properties['schema.name-mapping.default']])),
    fileId(data) {
      const file = data as IcebergFile;
      const deletes = file.deletes?.deletesOf(file).map((it) => JSON.stringify(it.read())) ?? [];
      const partition = file.partitioning.key(file.partition);
      return JSON.stringify([file.recordedPath, file.size, file.rows, partition, deletes.sort()]);
    },
    rowsChangedSince(contents) {
      let changed = 0;
      for (const snapshot of ancestorsOf({ metadata, record })) {
        if (contents.startsWith(`${snapshot['snapshot-id']} `)) return changed;
        if (snapshot.summary.operation !== 'replace')
          changed += sum(CHANGED_ROWS, (name) => Number(snapshot.summary[name]) || 0);
      }
      return undefined;
    },
    properties,
    madeBy: record?.summary[SUMMARY_KEYS.job],
  };
}

/** Some writers number their snapshots from 1, and would do so again after a table's folder was restored. */
function contentsOf(record: SnapshotRecord): string {
  const marks = [record['timestamp-ms'], record['manifest-list'] ?? record.manifests];
  return `${record['snapshot-id']} ${digestOf(JSON.stringify(marks))}`;
}

/** The snapshot, and those before it that have not expired. */
export function* ancestorsOf({ metadata, record }: Pick<TableState, 'metadata' | 'record'>): Generator<SnapshotRecord> {
  const left = new Map(metadata.json.snapshots.map((it) => [it['snapshot-id'], it]));
  for (let at = record; at && left.delete(at['snapshot-id']); at = left.get(at['parent-snapshot-id'] ?? '')) yield at;
}
