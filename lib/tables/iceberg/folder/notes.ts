/**
 * Empty files in `metadata/.nunatak` that say where in a folder's chain to look, since a chain can be long. One is written
 * before what it announces, so it proves nothing until that version has been read.
 */
import { digestOf } from '../../../basics/digest.js';
import { NunatakError } from '../../../errors.js';
import { NOTES } from '../metadata/locate.js';
import type { Writer } from '../writing/writable-table.js';
import type { Head } from './head.js';
import type { VersionChain } from './version-chain.js';

/** The property by which a version that is no ordinary commit names its job. */
export const MADE_BY = 'nunatak.catalog-job';

const NOTE = /^(claim|drop|undrop|view)-(\d+)-([\da-f]+)$/;

export interface Note {
  /** A claim announces the files of a new table, and has no version. */
  readonly kind: 'claim' | 'drop' | 'undrop' | 'view';
  readonly version: number;
  /** The digest of its id. */
  readonly job: string;
  readonly location: string;
  readonly writtenAt: number;
}

export function noteLocation(chain: VersionChain, kind: Note['kind'], version: number, { id }: Writer): string {
  return chain.pathOf(`${NOTES}/${kind}-${version}-${digestOf(id)}`);
}

/** Oldest version first. */
export async function readNotes(chain: VersionChain, signal: AbortSignal): Promise<Note[]> {
  const notes: Note[] = [];
  for await (const { path, location, modifiedAt } of chain.store.walk(chain.pathOf(NOTES), signal)) {
    const [, kind, version, job = ''] = NOTE.exec(path) ?? [];
    if (kind)
      notes.push({ kind: kind as Note['kind'], version: Number(version), job, location, writtenAt: modifiedAt });
  }
  return notes.sort((a, b) => a.version - b.version);
}

/** Whether an earlier run of the job has added a version to the chain with `appendNoted`. */
export async function hasAppended(chain: VersionChain, { id, signal }: Writer): Promise<boolean> {
  const own = (await readNotes(chain, signal)).filter(({ kind, job }) => kind !== 'claim' && job === digestOf(id));
  for (const note of own) {
    const version = await chain.version(note.version, signal);
    if (version?.metadata?.json.properties[MADE_BY] === id) return true;
    if (version) continue;
    // A purge has taken it, if the chain has gone past. Whoever loses a race for a version takes their note back.
    const head = await chain.head(signal);
    if ('file' in head && chain.numberAfter(head.file) > note.version + 1) return true;
  }
  return false;
}

/** False if another version has come first. */
export async function appendNoted(
  chain: VersionChain,
  head: Head,
  kind: Note['kind'],
  json: { readonly properties?: object },
  writer: Writer,
): Promise<boolean> {
  const after = 'file' in head ? head.file : undefined;
  const note = noteLocation(chain, kind, chain.numberAfter(after), writer);
  await chain.store.put(note, new Uint8Array(), writer.signal);
  const outcome = await chain.append(after, { ...json, properties: { ...json.properties, [MADE_BY]: writer.id } });
  if (outcome === 'committed') return true;
  if (outcome === 'unknown') {
    if (await hasAppended(chain, writer).catch(() => false)) return true;
    const message = `The store did not say whether the change to ${chain.name.name} was made. Look before you try again.`;
    throw new NunatakError('UNAVAILABLE', message);
  }
  // The winner may be another run of this very job, whose note this is too.
  if (await hasAppended(chain, writer)) return true;
  await chain.store.remove([note]);
  return false;
}
