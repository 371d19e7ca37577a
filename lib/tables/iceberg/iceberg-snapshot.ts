import { sum } from '../../collections.js';
import { NunatakError } from '../../errors.js';
import { isRemote } from '../../storage/locations.js';
import type { Vendor } from '../../storage/vendor.js';
import type { Snapshot, SnapshotRequest } from '../table.js';
import { duckDbType, type Field } from './field.js';
import { describeRead } from './planning/describe-read.js';
import { scanTable } from './planning/scan.js';
import { columnStatistics } from './planning/statistics.js';
import { deletesFor, type TableState } from './planning/table-state.js';

/** A column of a type that cannot be read is shown as a BLOB, and fails the queries that read it. */
export function shownType(field: Field): string {
  try {
    return duckDbType(field);
  } catch (error) {
    if (error instanceof NunatakError) return 'BLOB';
    throw error;
  }
}

export async function icebergSnapshot(
  table: TableState,
  vendor: Vendor | undefined,
  { signal, wantsStatistics }: SnapshotRequest,
): Promise<Snapshot> {
  const { name, version, fields, manifests, paths } = table;
  if (fields.length === 0) throw new NunatakError('UNSUPPORTED', `The table ${name.name} has no columns`);
  const data = manifests.filter(({ holdsDeletes }) => !holdsDeletes);
  const statistics = wantsStatistics ? await columnStatistics(table, signal) : [];
  return {
    name,
    version,
    columns: fields.map((field, at) => ({ name: field.name, type: shownType(field), ...statistics[at] })),
    rows: sum(data, ({ rows }) => rows),
    fileCount: sum(data, ({ files }) => files),
    isCounted: deletesFor(manifests, data).length === 0,
    access: {
      directories: isRemote(paths.root) || !paths.root.startsWith('/') ? [] : [paths.root.slice(0, -1)],
      files: [],
    },
    vendor,
    scan: (request, context) => new Promise((resolve) => resolve(scanTable(table, request, context))),
    describeRead: (request) => describeRead(table, request),
  };
}
