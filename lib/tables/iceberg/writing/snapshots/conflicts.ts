/**
 * Decides whether a change that was worked out on one commit may be put on a later one. Files are compared between the two
 * snapshots themselves, so the answer does not depend on what other writers say that they did.
 */
import type { Field } from '../../../fields/field.js';
import { childrenOf } from '../../metadata/schema.js';
import { Pruner } from '../../planning/pruner.js';
import { canWiden } from '../alter-table.js';
import { SUMMARY_KEYS } from '../job-marks.js';
import { conflict, type TableVersion } from '../table-version.js';
import type { ReadSet } from '../writable-table.js';
import { type DataEntry, findData } from './live-files.js';

type Found = ReadonlyMap<string, readonly DataEntry[]>;

export function hasSameRows(base: TableVersion, latest: TableVersion): boolean {
  return base.record?.['snapshot-id'] === latest.record?.['snapshot-id'];
}

/** Files that were written for the one schema must be valid in the other. */
export function checkSchema(base: TableVersion, latest: TableVersion): void {
  if (base.metadata.currentSchemaId === latest.metadata.currentSchemaId) return;
  const [before, after] = [byId(base.fields), byId(latest.fields)];
  const gained = [...after.values()].filter(({ id }) => !before.has(id));
  const fits = (now: Field): boolean => {
    const was = before.get(now.id);
    if (!was) return !now.isRequired;
    if (now.isRequired && !was.isRequired) return false;
    if (typeof was.type === 'string') return typeof now.type === 'string' && canWiden(was.type, now.type);
    return childrenOf(now).every(fits);
  };
  // That is how a table looks that has been replaced, and the rows would turn into NULLs.
  const isReplaced = gained.length > 0 && [...before.keys()].some((id) => !after.has(id));
  const lacksSource = base.layout.partitionFields.some(({ sourceId }) => before.has(sourceId) && !after.has(sourceId));
  if (isReplaced || lacksSource || !latest.fields.every(fits))
    throw conflict(base.name, "another changed the table's columns");
}

function byId(fields: readonly Field[], found = new Map<number, Field>()): Map<number, Field> {
  for (const field of fields) byId(childrenOf(field), found.set(field.id, field));
  return found;
}

/** The files that are rewritten or deleted from must be live and have the deletes that they had, or rows would return or double. */
export function checkTargets(table: string, before: Found, after: Found): void {
  const path = firstDifference(before, after);
  if (path === undefined) return;
  throw conflict(table, `another ${after.has(path) ? 'deleted rows from' : 'removed or rewrote'} the file ${path}`);
}

/**
 * The statement must fit into a serial order. It goes before commits that did not depend on the table's rows, whatever they
 * added. After any other it can only go last, and then nothing that it could have read may have changed.
 */
export async function checkReads(
  base: TableVersion,
  latest: TableVersion,
  read: ReadSet,
  signal: AbortSignal,
): Promise<void> {
  if (areAllBlind(base, latest)) return;
  const hasSameSchema = base.metadata.currentSchemaId === latest.metadata.currentSchemaId;
  const pruners = read !== 'all' && hasSameSchema ? read.map((scan) => new Pruner(scan, base.fields)) : undefined;
  const [before, after] = [await findData(base, { pruners }, signal), await findData(latest, { pruners }, signal)];
  if (firstDifference(before, after) !== undefined)
    throw conflict(base.name, 'another changed rows that it may have read');
}

/** Whether all commits between the two are known, and are plain appends or leave the rows as they were. */
function areAllBlind(base: TableVersion, latest: TableVersion): boolean {
  const snapshots = new Map(latest.metadata.json.snapshots.map((it) => [it['snapshot-id'], it]));
  let id = latest.record?.['snapshot-id'];
  while (id !== base.record?.['snapshot-id']) {
    const snapshot = snapshots.get(id ?? '');
    if (!snapshot) return false;
    const { operation, [SUMMARY_KEYS.hasRead]: hasRead } = snapshot.summary;
    if (operation !== 'replace' && (operation !== 'append' || hasRead)) return false;
    snapshots.delete(snapshot['snapshot-id']);
    id = snapshot['parent-snapshot-id'] ?? undefined;
  }
  return true;
}

function firstDifference(before: Found, after: Found): string | undefined {
  const stateOf = (entries: readonly DataEntry[] = []): string =>
    JSON.stringify(
      entries.map((entry) =>
        entry
          .deletes()
          .map((it) => it.read().location)
          .sort(),
      ),
    );
  for (const [path, entries] of before) if (stateOf(entries) !== stateOf(after.get(path))) return path;
  return [...after.keys()].find((path) => !before.has(path));
}
