/** A table is dropped by a tombstone as its next version, so a commit comes either before the drop or not at all. */
import { randomUUID } from 'node:crypto';
import { DAY_MS } from '../../../basics/days.js';
import { digestOf } from '../../../basics/digest.js';
import { DROPPED_TABLE_MS } from '../../catalogs/catalog-writer.js';
import { DROPPED_AT, type Head, type Version } from './head.js';
import { MADE_BY, type Note } from './notes.js';
import type { VersionChain } from './version-chain.js';

const TABLE_ID = 'nunatak.dropped-table';
const FILES = 'nunatak.dropped-files';
/** Files outlast the time for UNDROP by this much, so that neither a slow one nor a clock that is wrong meets a purge. */
const GRACE_MS = DAY_MS / 24;

/** What becomes of a dropped table's files. Those that it shares with another table are `spared` for ever. */
export type Fate = 'kept' | 'purged' | 'spared';

export interface Drop {
  /** The tombstone's. The table's last commit is the one before. */
  readonly version: number;
  readonly tableId: string;
  readonly droppedAt: number;
  readonly fate: Fate;
}

/** A view leaves nothing to bring back, and has no `fate`. */
export function tombstoneOf(chain: VersionChain, dropped: Version, fate?: Fate): { properties: object } {
  const table = fate && { [TABLE_ID]: dropped.metadata?.json['table-uuid'] ?? randomUUID(), [FILES]: fate };
  const tombstone = {
    'format-version': 1,
    location: chain.location,
    properties: { [DROPPED_AT]: `${Date.now()}`, ...table },
  };
  return tombstone;
}

export function droppedAtOf({ metadata }: Version): number {
  return Number(metadata?.json.properties[DROPPED_AT]);
}

/** The last drop of each table that has not been brought back, the latest first. `head` must be older than `notes`. */
export async function readDrops(
  chain: VersionChain,
  head: Head,
  notes: readonly Note[],
  signal: AbortSignal,
): Promise<Drop[]> {
  const drops: Drop[] = [];
  const seen = new Set([head.kind === 'table' ? head.metadata?.json['table-uuid'] : undefined]);
  for (const { version, job } of notes.filter(({ kind }) => kind === 'drop').reverse()) {
    const tombstone = await chain.version(version, signal);
    if (tombstone?.kind !== 'dropped') continue;
    const { [TABLE_ID]: tableId, [FILES]: fate, [MADE_BY]: maker = '' } = tombstone.metadata?.json.properties ?? {};
    if (tableId === undefined || seen.has(tableId) || digestOf(maker) !== job) continue;
    seen.add(tableId);
    // What a later version means by another fate is not known, so the files stay.
    const known = fate === 'kept' || fate === 'purged' ? fate : 'spared';
    drops.push({ version, tableId, droppedAt: droppedAtOf(tombstone), fate: known });
  }
  return drops;
}

export function canUndrop({ fate, droppedAt }: Drop, now: number): boolean {
  return fate === 'spared' || (fate === 'kept' && now < droppedAt + DROPPED_TABLE_MS);
}

/** Whether its files must stay. */
export function isHeld(drop: Drop, now: number): boolean {
  return canUndrop(drop, now - GRACE_MS);
}

export function hasExpired(time: number, now: number): boolean {
  return now - GRACE_MS >= time + DROPPED_TABLE_MS;
}
