/**
 * VACUUM first commits the expiry, then works out from the latest metadata what is needed, and only then removes anything.
 * It removes only what a walk of the table's folder finds, so no path in a manifest can lead it elsewhere.
 */
import { posix } from 'node:path';
import pLimit from 'p-limit';
import { groupBy, sum } from '../../../../basics/collections.js';
import { NunatakError } from '../../../../errors.js';
import type { DatedObject, WritableStore } from '../../../../storage/writable-store.js';
import type { IcebergSource } from '../../iceberg-tables.js';
import type { SnapshotRecord } from '../../metadata/table-metadata.js';
import { commitMarked } from '../commit-marked.js';
import { latestOf, sameTable } from '../committer.js';
import type { MetadataHome, Proposal } from '../metadata-home.js';
import { isSwitchedOff } from '../properties.js';
import type { TableVersion } from '../table-version.js';
import type { Vacuumed, Writer } from '../writable-table.js';
import { ORPHAN_AGE_MS } from './ages.js';
import { expiredSnapshots, type Retention } from './expiry.js';
import { filesOf, visitFiles } from './reachable-files.js';

const METADATA_FILE = /\.metadata\.json(\.gz)?$/;
/** What a write can leave behind. Anything else in the folder is somebody's own. */
const LEFTOVER =
  /^(data\/.*\.(parquet|orc|avro|puffin|tmp)|metadata\/[^/]*\.(avro|stats|puffin|tmp|metadata\.json(\.gz)?))$/s;
const HEAD_BYTES = 4096;

export async function vacuum(
  base: TableVersion,
  home: MetadataHome,
  retention: Retention,
  writer: Writer,
): Promise<Vacuumed> {
  const [{ signal }, now] = [writer, Date.now()];
  let [before, expired]: [TableVersion, SnapshotRecord[]] = [base, []];
  await commitMarked(base, home, writer, (latest) => {
    if (isSwitchedOff(latest.properties, 'gc.enabled')) {
      throw new NunatakError('UNSUPPORTED', `${base.name} has gc.enabled off, so other tables may share its files`);
    }
    [before, expired] = [latest, expiredSnapshots(latest.metadata, retention, now)];
    return expiryProposal(latest, expired);
  });
  const released = await releasedFiles(before, expired, signal);

  const table = sameTable(base, await latestOf(base.access, home, signal));
  const others = (await home.predecessors?.(signal)) ?? [];
  const needed = await neededNames(table, others, signal);
  const cutoff = now - Math.max(retention.retainMs, ORPHAN_AGE_MS);
  const { expiredFiles, orphans, strangers } = await sortFiles(table, { needed, released, cutoff }, signal);

  const isAlone =
    table.source.file !== undefined || orphans.length === 0 || (await areAllOwn(table, strangers, signal));
  const mayGo = ({ path }: DatedObject): boolean =>
    isAlone &&
    !(others.length > 0 && METADATA_FILE.test(path)) &&
    ![...retention.sparing].some((id) => path.includes(id));
  const files = [...expiredFiles, ...orphans.filter(mayGo)];
  await removeAll(table.access.store, files, signal);
  return { snapshots: expired.length, files: files.length, bytes: sum(files, ({ size }) => size) };
}

/** Metadata files go oldest first: a folder's writer tells by the one before it whether a number is new, or merely free again. */
async function removeAll(store: WritableStore, files: readonly DatedObject[], signal: AbortSignal): Promise<void> {
  const locations = groupBy(
    files.map(({ location }) => location),
    (it) => METADATA_FILE.test(it),
  );
  await store.remove(locations.get(false) ?? [], signal);
  const byNumber = new Intl.Collator('en', { numeric: true });
  for (const location of locations.get(true)?.sort((a, b) => byNumber.compare(a, b)) ?? [])
    await store.remove([location], signal);
}

function expiryProposal(table: TableVersion, expired: readonly SnapshotRecord[]): Proposal {
  const refs = Object.entries(table.metadata.json.refs ?? {}).filter(([name]) => name !== 'main');
  const unmoved = refs.map(([ref, { 'snapshot-id': id }]) => ({
    type: 'assert-ref-snapshot-id',
    ref,
    'snapshot-id': BigInt(id),
  }));
  const ids = expired.map((it) => BigInt(it['snapshot-id']));
  return {
    requirements: [...table.unchanged('rows'), ...unmoved],
    updates: ids.length > 0 ? [{ action: 'remove-snapshots', 'snapshot-ids': ids }] : [],
  };
}

/** The locations that expired snapshots named. Another VACUUM may be removing them, and what we then miss becomes an orphan. */
async function releasedFiles(
  table: TableVersion,
  expired: readonly SnapshotRecord[],
  signal: AbortSignal,
): Promise<Set<string>> {
  const released = new Set<string>();
  try {
    await visitFiles(table, expired, (path) => released.add(table.paths.resolve(path)), signal);
  } catch (error) {
    if (!(error instanceof NunatakError) || error.code !== 'BAD_DATA') throw error;
  }
  return released;
}

/** Without their folders, since a place has many spellings, and to mistake one would remove a live file. */
async function neededNames(
  table: TableVersion,
  others: readonly IcebergSource[],
  signal: AbortSignal,
): Promise<Set<string>> {
  const names = new Set<string>();
  const add = (path: string): unknown => names.add(posix.basename(path));
  add(table.source.metadataLocation ?? '');
  for (const entry of table.facts['metadata-log']) add(entry['metadata-file']);
  await visitFiles(table, table.metadata.json.snapshots, add, signal);
  for (const other of others) (await filesOf(table.access, other, signal)).forEach(add);
  return names;
}

/** `strangers` are metadata files that the table does not know. Another table inside its folder is left alone. */
async function sortFiles(
  { access, paths, source }: TableVersion,
  { needed, released, cutoff }: { needed: ReadonlySet<string>; released: ReadonlySet<string>; cutoff: number },
  signal: AbortSignal,
): Promise<Record<'expiredFiles' | 'orphans' | 'strangers', DatedObject[]>> {
  const [expiredFiles, orphans, strangers]: [DatedObject[], DatedObject[], DatedObject[]] = [[], [], []];
  const inner = new Set<string>();
  for await (const file of access.store.walk(paths.root, signal)) {
    const { path } = file;
    const isMetadata = METADATA_FILE.test(path);
    if (isMetadata && !path.startsWith('metadata/')) inner.add(`${posix.dirname(posix.dirname(path))}/`);
    if (needed.has(posix.basename(path))) continue;
    if (isMetadata && path.startsWith('metadata/')) strangers.push(file);
    if (released.has(paths.root + path)) expiredFiles.push(file);
    // Without its name, the current metadata file looks like any other.
    else if (file.modifiedAt < cutoff && LEFTOVER.test(path) && (!isMetadata || source.metadataLocation))
      orphans.push(file);
  }
  const folders = [...inner];
  return { expiredFiles, strangers, orphans: orphans.filter(({ path }) => !folders.some((it) => path.startsWith(it))) };
}

/** A catalog may give one location to two tables, as when one is renamed and its old name is used again. */
async function areAllOwn(
  { access, metadata }: TableVersion,
  files: readonly DatedObject[],
  signal: AbortSignal,
): Promise<boolean> {
  const limit = pLimit(16);
  const isOwn = async ({ location }: DatedObject): Promise<boolean> => {
    if ((await access.store.read(location, 0, HEAD_BYTES, { signal })).includes(metadata.tableId)) return true;
    return (await access.metadata({ metadataLocation: location }, signal)).tableId === metadata.tableId;
  };
  return (await Promise.all(files.map((file) => limit(() => isOwn(file).catch(() => false))))).every(Boolean);
}
