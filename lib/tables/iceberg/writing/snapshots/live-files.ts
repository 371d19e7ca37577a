/** The files of a table's current snapshot, each with the deletes that a query would apply to it. */
import { isSliceOver, nextSlice, repeatInSlices } from '../../../../basics/time-slices.js';
import { CONTENT } from '../../manifests/manifest.js';
import { type Delete, DeleteIndex, type DeleteTarget } from '../../planning/delete-index.js';
import type { Pruner } from '../../planning/pruner.js';
import type { ListedManifest } from '../../planning/table-state.js';
import type { TableVersion } from '../table-version.js';

export interface Entry extends DeleteTarget {
  readonly listed: ListedManifest;
  readonly row: number;
  readonly content: number;
  readonly size: number;
  readonly rows: number;
}

export interface DataEntry extends Entry {
  deletes(): Delete[];
}

interface Wanted {
  readonly paths?: Pick<ReadonlySet<string>, 'has'>;
  /** A file is wanted if any of them keeps it. */
  readonly pruners?: readonly Pruner[];
}

/** A manifest's at a time. */
async function* entriesOf(
  table: TableVersion,
  holdsDeletes: boolean,
  { paths, pruners }: Wanted,
  signal: AbortSignal,
): AsyncGenerator<Entry[]> {
  const manifests = (await table.manifests(signal)).filter(
    (it) =>
      it.holdsDeletes === holdsDeletes &&
      (pruners?.some((by) => by.keepsManifest(it.partitioning, it.summaries)) ?? true),
  );
  for await (const [listed, manifest] of table.access.loader.load(manifests, { signal })) {
    const { partitioning } = listed;
    const columns = partitioning.columns(manifest, listed.location);
    const tests = pruners?.map((it) => it.fileTest(manifest, partitioning, columns));
    const [names, contents] = [manifest.text('file_path'), manifest.count('content')];
    const [counts, sizes, sequences] = [
      manifest.count('record_count'),
      manifest.count('file_size_in_bytes'),
      manifest.count('sequence_number'),
    ];
    const entries: Entry[] = [];
    await repeatInSlices(manifest.rows, signal, (row) => {
      const [recordedPath, rows] = [names(row) ?? '', counts(row) ?? 0];
      if (!manifest.isLive(row) || paths?.has(recordedPath) === false) return;
      if (tests?.some((keeps) => keeps(row, rows)) === false) return;
      entries.push({
        ...{ listed, row, recordedPath, rows, size: sizes(row) ?? 0, content: contents(row) ?? CONTENT.data },
        ...{
          sequence: sequences(row) ?? listed.sequence,
          partitioning,
          partition: columns.map((column) => column(row)),
        },
      });
    });
    yield entries;
  }
}

export async function* dataEntries(
  table: TableVersion,
  wanted: Wanted,
  signal: AbortSignal,
): AsyncGenerator<DataEntry> {
  const index = new DeleteIndex(table.paths);
  const manifests = (await table.manifests(signal)).filter(({ holdsDeletes }) => holdsDeletes);
  for await (const [listed, manifest] of table.access.loader.load(manifests, { signal })) {
    await index.add(listed, manifest, signal);
  }
  for await (const entries of entriesOf(table, false, wanted, signal)) {
    for (const [at, entry] of entries.entries()) {
      if (at % 16 === 0 && isSliceOver()) await nextSlice(signal);
      yield { ...entry, deletes: () => index.deletesOf(entry) };
    }
  }
}

/** By recorded path. A table may list one file several times. */
export async function findData(
  table: TableVersion,
  wanted: Wanted,
  signal: AbortSignal,
): Promise<Map<string, DataEntry[]>> {
  const found = new Map<string, DataEntry[]>();
  for await (const entry of dataEntries(table, wanted, signal)) {
    found.set(entry.recordedPath, [...(found.get(entry.recordedPath) ?? []), entry]);
  }
  return found;
}

/** The delete files that apply to no data file once `removed` are gone. */
export async function idleDeletes(
  table: TableVersion,
  removed: ReadonlySet<string>,
  signal: AbortSignal,
): Promise<Entry[]> {
  if (!(await table.manifests(signal)).some(({ holdsDeletes }) => holdsDeletes)) return [];
  const applied = new Set<Delete>();
  for await (const entry of dataEntries(table, { paths: { has: (path) => !removed.has(path) } }, signal)) {
    for (const each of entry.deletes()) applied.add(each);
  }
  const needed = new Set([...applied].map((it) => it.read().location));
  const paths = { has: (path: string): boolean => !needed.has(table.paths.resolve(path)) };
  const idle: Entry[][] = [];
  for await (const entries of entriesOf(table, true, { paths }, signal)) idle.push(entries);
  return idle.flat();
}
