import { NunatakError } from '../../../errors.js';
import type { TimeTravel } from '../../table.js';
import type { SnapshotRecord, TableMetadata } from './table-metadata.js';

export interface Chosen {
  /** A table that nothing was written to has none. */
  readonly record?: SnapshotRecord;
  readonly schemaId: number;
}

/** The table and its branches have the current schema. Any other snapshot has the one that it was written with. */
export function chooseSnapshot(table: string, metadata: TableMetadata, at?: TimeTravel): Chosen {
  const { snapshots, refs, 'snapshot-log': log, 'current-snapshot-id': currentId } = metadata.json;
  const find = (id: string): SnapshotRecord | undefined => snapshots.find((it) => it['snapshot-id'] === id);
  const head = (id: string | null | undefined): Chosen => ({
    record: !id || id === '-1' ? undefined : (find(id) ?? metadata.fail(`it has no snapshot ${id}`)),
    schemaId: metadata.currentSchemaId,
  });
  const past = (id: string, lacks: string): Chosen => {
    const record = find(id);
    if (!record)
      throw new NunatakError('NOT_FOUND', `${table} has no ${lacks}. "${table}$snapshots" lists what it has`);
    return { record, schemaId: record['schema-id'] ?? metadata.currentSchemaId };
  };

  if (!at) return head(currentId);
  if ('epochMs' in at) {
    const time = new Date(at.epochMs).toJSON() ?? at.epochMs;
    const entry = log.findLast((it) => it['timestamp-ms'] <= at.epochMs);
    return past(entry?.['snapshot-id'] ?? '', `snapshot that was current at ${time}`);
  }
  const { version } = at;
  if (typeof version === 'bigint') return past(`${version}`, `snapshot ${version}`);
  const ref = refs && Object.hasOwn(refs, version) ? refs[version] : undefined;
  if (ref?.type.toLowerCase() === 'branch') return head(ref['snapshot-id']);
  if (!ref && version === 'main') return head(currentId);
  return past(ref?.['snapshot-id'] ?? version, `branch, tag or snapshot ${version}`);
}
