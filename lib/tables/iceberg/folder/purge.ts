/** Removes what dropped tables and failed creations have left in a folder, and nothing outside it. */
import { unlessUnusable } from '../../../errors.js';
import type { DatedObject } from '../../../storage/writable-store.js';
import { normalize } from '../../path-map.js';
import { HINT, METADATA_FILE, NOTES } from '../metadata/locate.js';
import { type Drop, droppedAtOf, hasExpired, isHeld, readDrops } from './drops.js';
import type { Head } from './head.js';
import { readNotes } from './notes.js';
import { type VersionChain, versionNumber } from './version-chain.js';

const OWN_FOLDERS = /^(data|metadata)\//;
/** A commit that is under way builds on one of the last few versions, and relies on their going in order. */
const VERSIONS_IN_ORDER = 16;

/** Safe to repeat, and beside any other statement. Gives what the folder then holds, and whether a later purge has more to do. */
export async function purge(chain: VersionChain, signal: AbortSignal): Promise<{ head: Head; isSettled: boolean }> {
  const { store } = chain;
  // In this order: a file that was seen belongs to a claim that is seen, or to a commit that is.
  const files: DatedObject[] = [];
  for await (const file of store.walk(chain.location, signal)) files.push(file);
  const claims = (await readNotes(chain, signal)).filter(({ kind }) => kind === 'claim' || kind === 'view');
  const head = await chain.head(signal);
  if (head.kind === 'other') return { head, isSettled: true };
  const notes = await readNotes(chain, signal);
  const drops = await readDrops(chain, head, notes, signal);
  const now = Date.now();
  const [held, lapsed] = [drops.filter((it) => isHeld(it, now)), drops.filter((it) => !isHeld(it, now))];
  const last = 'file' in head ? (versionNumber(head.file.location) ?? 0) : 0;
  const isUnused =
    (head.kind === 'dropped' || head.kind === 'uncommitted') &&
    held.length === 0 &&
    claims.every(({ kind, version, writtenAt }) => (kind === 'view' && version < last) || hasExpired(writtenAt, now)) &&
    !files.some(isOfAnotherTable);

  const needed = await neededBy(chain, lapsed, isUnused ? files.filter(isStray) : files, signal);
  await store.remove(locationsOf(needed), signal);
  if (isUnused) await removeOwn(chain, files, last, signal);

  const hasLeftovers = files.filter(isStray).length > needed.length;
  if (isUnused && !hasLeftovers && (head.kind !== 'dropped' || hasExpired(droppedAtOf(head), now))) {
    // The tombstone and the notes go last, since they are what hides the folder.
    await store.remove([chain.pathOf(HINT)], signal);
    if (head.kind === 'dropped') await store.remove([head.file.location], signal);
    await store.remove(locationsOf(files.filter(isNote)), signal);
    await store.prune(chain.location, signal);
    return { head: { kind: 'other' }, isSettled: true };
  }
  const isLive = head.kind === 'table' || head.kind === 'view';
  // The note of a drop that supersedes another must outlast that one's.
  const firstHeld = Math.min(...held.map(({ version }) => version));
  const old = notes.filter(({ version, writtenAt }) => isLive && version < firstHeld && hasExpired(writtenAt, now));
  for (const { location } of old) await store.remove([location], signal);
  return { head, isSettled: isLive && held.length === 0 };
}

/** Those of the files that these tables' snapshots name. What a damaged table has left is for VACUUM to find. */
async function neededBy(
  chain: VersionChain,
  drops: readonly Drop[],
  files: readonly DatedObject[],
  signal: AbortSignal,
): Promise<DatedObject[]> {
  const named = new Set<string>();
  for (const { version } of files.length > 0 ? drops : []) {
    const table = await chain.version(version - 1, signal);
    if (table?.kind !== 'table') continue;
    const locations = await chain.iceberg.filesOf(chain.name, table.source, signal).catch(unlessUnusable);
    for (const location of locations ?? []) named.add(normalize(location));
  }
  return files.filter(({ location, path }) => named.has(normalize(location)) && !METADATA_FILE.test(path));
}

/** Everything but the hint, the notes and the versions from `last` on. */
async function removeOwn(
  { store }: VersionChain,
  files: readonly DatedObject[],
  last: number,
  signal: AbortSignal,
): Promise<void> {
  const own = files.filter((file) => !isStray(file) && !isNote(file) && file.path !== `metadata/${HINT}`);
  const numberOf = ({ path }: DatedObject): number => versionNumber(path) ?? 0;
  const doomed = own.filter((file) => numberOf(file) < Math.max(last, 1)).sort((a, b) => numberOf(a) - numberOf(b));
  const latest = doomed.splice(-VERSIONS_IN_ORDER);
  await store.remove(locationsOf(doomed), signal);
  for (const { location } of latest) await store.remove([location], signal);
}

function isStray({ path }: DatedObject): boolean {
  return !OWN_FOLDERS.test(path);
}

function isNote({ path }: DatedObject): boolean {
  return path.startsWith(`metadata/${NOTES}/`);
}

/** One that lies inside the folder, or that some catalog has since put in it. */
function isOfAnotherTable({ path }: DatedObject): boolean {
  return METADATA_FILE.test(path) && (path.split('/').length > 2 || versionNumber(path) === undefined);
}

function locationsOf(files: readonly DatedObject[]): string[] {
  return files.map(({ location }) => location);
}
