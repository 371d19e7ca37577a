import pLimit from 'p-limit';
import { z } from 'zod';
import { repeatInSlices } from '../../../../basics/time-slices.js';
import type { IcebergSource } from '../../iceberg-tables.js';
import type { ManifestRef } from '../../manifests/manifest-loader.js';
import { jsonList } from '../../metadata/json.js';
import type { SnapshotRecord } from '../../metadata/table-metadata.js';
import { TablePaths } from '../../metadata/table-paths.js';
import type { TableAccess, TableVersion } from '../table-version.js';

const LISTS_AT_ONCE = 16;

const statisticsSchema = jsonList(z.object({ 'statistics-path': z.string() }));

/** The locations of all that a commit needs, but for metadata files. It may be of any format version. */
export async function filesOf(access: TableAccess, source: IcebergSource, signal: AbortSignal): Promise<Set<string>> {
  const metadata = await access.metadata(source, signal);
  const paths = new TablePaths(metadata, access.pathMap, source.file?.location);
  const files = new Set<string>();
  await visitFiles(
    { access, metadata, paths },
    metadata.json.snapshots,
    (path) => files.add(paths.resolve(path)),
    signal,
  );
  return files;
}

/** Gives `found` the recorded paths of the lists, manifests and live files of some snapshots, and of the table's statistics. */
export async function visitFiles(
  table: Pick<TableVersion, 'access' | 'metadata' | 'paths'>,
  snapshots: readonly SnapshotRecord[],
  found: (path: string) => void,
  signal: AbortSignal,
): Promise<void> {
  const { access, metadata } = table;
  for (const key of ['statistics', 'partition-statistics']) {
    const files = statisticsSchema.safeParse(metadata.others[key]).data ?? metadata.fail(`its ${key} have no paths`);
    for (const file of files) found(file['statistics-path']);
  }
  const [manifests, limit] = [new Map<string, ManifestRef>(), pLimit(LISTS_AT_ONCE)];
  const readList = async (snapshot: SnapshotRecord): Promise<void> => {
    if (snapshot['manifest-list']) found(snapshot['manifest-list']);
    for (const ref of await access.manifests(table, snapshot, signal)) manifests.set(ref.path, ref);
  };
  await Promise.all(snapshots.map((it) => limit(readList, it))).finally(() => limit.clearQueue());
  for await (const [{ path }, manifest] of access.loader.load([...manifests.values()], { signal })) {
    found(path);
    const paths = manifest.text('file_path');
    await repeatInSlices(manifest.rows, signal, (row) => {
      if (manifest.isLive(row)) found(paths(row) ?? '');
    });
  }
}
