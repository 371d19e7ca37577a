import { groupBy, present, sum } from '../../../../basics/collections.js';
import { NunatakError } from '../../../../errors.js';
import { Partitioning } from '../../planning/partitioning.js';
import type { TableVersion } from '../table-version.js';
import type { Change, ReadSet } from '../writable-table.js';
import { EmptiedFiles } from './emptied-files.js';
import { type DataEntry, findData } from './live-files.js';
import { type PlacedFile, placeData } from './new-entries.js';

export type FileChange = Exclude<Change, { kind: 'alter' }>;

/** A change in terms of the files of the commit that it was worked out on. */
export interface ResolvedChange {
  readonly operation: 'append' | 'delete' | 'overwrite' | 'replace';
  readonly added: readonly PlacedFile[];
  /** The data files that it deletes from or removes. */
  readonly targets: ReadonlyMap<string, readonly DataEntry[]>;
  readonly removed: ReadonlySet<string>;
  readonly read: ReadSet | undefined;
}

export async function resolveChange(
  base: TableVersion,
  change: FileChange,
  signal: AbortSignal,
): Promise<ResolvedChange> {
  if (new Set(change.added.map(({ path }) => path)).size < change.added.length)
    throw new Error('A file is added twice');
  const partitioning = new Partitioning(base.facts['default-spec-id'], base.metadata, base.metadata.currentSchemaId);
  const files = change.added.filter(({ rows }) => rows > 0);
  const data = files.flatMap((file) => (file.content === 'data' ? placeData(file, partitioning) : []));
  const operation = data.length > 0 ? 'overwrite' : 'delete';
  if (change.kind === 'rows' && (change.removesAll ?? change.removed)) {
    const targets = await findData(base, { paths: change.removed && new Set(change.removed) }, signal);
    return { operation, added: data, targets, removed: new Set(targets.keys()), read: 'all' };
  }
  const deletes = groupBy(
    files.filter((file) => file.content === 'positions'),
    ({ dataFile }) => dataFile,
  );
  const paths = new Set(change.kind === 'rewrite' ? change.removed : deletes.keys());
  const targets = paths.size > 0 ? await findData(base, { paths }, signal) : new Map<string, DataEntry[]>();
  const entryOf = (path: string): DataEntry => {
    const [entry, twin] = targets.get(path) ?? [];
    if (twin)
      throw new NunatakError('UNSUPPORTED', `${base.name} lists the file ${path} twice, so its rows cannot be changed`);
    return present(entry, `${path} to be a file of ${base.name}`);
  };

  if (change.kind === 'rewrite') {
    checkRowCount(
      [...paths].map(entryOf),
      sum(data, ({ file }) => file.rows),
    );
    return { operation: 'replace', added: data, targets, removed: paths, read: undefined };
  }
  const [added, removed, emptied] = [[...data], new Set<string>(), new EmptiedFiles(base)];
  for (const [path, own] of deletes) {
    const entry = entryOf(path);
    if (
      await emptied.isEmptied(
        entry,
        sum(own, ({ rows }) => rows),
        signal,
      )
    )
      removed.add(path);
    else added.push(...own.map((file) => ({ file, partitioning: entry.partitioning, partition: entry.partition })));
  }
  if (deletes.size === 0) return { operation: 'append', added, targets, removed, read: change.read };
  return { operation, added, targets, removed, read: change.read ?? 'all' };
}

/** The last defence against a rewrite that has lost or repeated rows. */
function checkRowCount(inputs: readonly DataEntry[], written: number): void {
  const most = sum(inputs, ({ rows }) => rows);
  const least = sum(inputs, (entry) => {
    const deleted = sum(entry.deletes(), (it) => (it.read().kind === 'equality' ? Infinity : it.rows));
    return Math.max(0, entry.rows - deleted);
  });
  if (written < least || written > most)
    throw new Error(`Files of ${least} to ${most} rows were rewritten as ${written}`);
}
