import { randomUUID } from 'node:crypto';
import { Committer, type Outcome, sameTable } from './committer.js';
import { markUpdates } from './job-marks.js';
import type { MetadataHome, Proposal } from './metadata-home.js';
import type { TableVersion } from './table-version.js';
import type { Writer } from './writable-table.js';

/** Commits a change that makes no snapshot, and which is worked out anew on the latest commit for each try. */
export function commitMarked(
  base: TableVersion,
  home: MetadataHome,
  writer: Writer,
  propose: (latest: TableVersion) => Proposal,
): Promise<Outcome> {
  const mark = { token: randomUUID(), rowsAffected: null };
  return new Committer(base, home, writer).run((found) => {
    const latest = sameTable(base, found);
    const { requirements, updates } = propose(latest);
    const marked = [...updates, ...markUpdates(latest.properties, writer.id, mark)];
    return Promise.resolve(updates.length > 0 ? { token: mark.token, requirements, updates: marked } : undefined);
  });
}
