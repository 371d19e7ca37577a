import { parse } from 'lossless-json';
import { messageOf, NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import { canUndrop, type Drop, type Fate, readDrops, tombstoneOf } from '../../iceberg/folder/drops.js';
import { readText, type Version } from '../../iceberg/folder/head.js';
import { appendNoted, hasAppended, readNotes } from '../../iceberg/folder/notes.js';
import { purge } from '../../iceberg/folder/purge.js';
import type { VersionChain } from '../../iceberg/folder/version-chain.js';
import { isSwitchedOff } from '../../iceberg/writing/properties.js';
import type { Writer } from '../../iceberg/writing/writable-table.js';
import { nameTaken, readOnly, wrongKind } from '../catalog-writer.js';
import { keyOf } from '../names.js';
import { isInDoubt } from './lake-listing.js';
import { chainAt, type LakeTools, NOTHING, PLAIN_FILES, untilFirst } from './lake-tools.js';
import { sweep } from './sweep.js';

export async function drop(
  tools: LakeTools,
  name: TableName,
  { kind, purges }: { readonly kind: 'table' | 'view'; readonly purges: boolean },
  writer: Writer,
): Promise<boolean> {
  const { store, listing } = tools;
  for (const chain of await chainsInDoubt(tools, name)) {
    if (!(await hasAppended(chain, writer))) continue;
    if (purges) await purgeNow(chain);
    return true;
  }
  const [located] = await listing.find(name.schema, name.name);
  if (!located) return false;
  const { shelf } = located;
  if (!shelf) throw new NunatakError('UNSUPPORTED', `${name.name} cannot be dropped, since it was given with --table`);
  const chain = await chainAt(tools, name, located.location);
  await sweep(tools, name.schema, shelf, writer, name.name);
  const doubt = shelf.newDoubt(name.name, writer.id);
  const isDropped = await untilFirst(name, writer, async () => {
    const head = await chain.head(writer.signal);
    if (head.kind === 'dropped' || head.kind === 'uncommitted') return false;
    const is = head.kind === 'view' ? 'view' : 'table';
    if (is !== kind) throw wrongKind(name, is, 'drop');
    if (head.kind === 'other') throw readOnly(name, PLAIN_FILES);
    chain.numberAfter(head.file);
    const tombstone = tombstoneOf(chain, head, kind === 'table' ? fateOf(name, head, purges) : undefined);
    await store.put(doubt, NOTHING, writer.signal);
    return (await appendNoted(chain, head, 'drop', tombstone, writer)) || undefined;
  });
  if (isDropped && kind === 'view') await store.remove([shelf.viewFlag(name.name)]).catch(() => undefined);
  if (isDropped && purges) await purgeNow(chain);
  return isDropped;
}

export async function undrop(tools: LakeTools, name: TableName, writer: Writer): Promise<boolean> {
  const { signal } = writer;
  const chains = await chainsInDoubt(tools, name);
  for (const chain of chains) if (await hasAppended(chain, writer)) return true;
  const entries = await tools.listing.entries(name.schema);
  if (entries.some((entry) => entry.name === name.name)) throw nameTaken(name, ' Drop it first.');
  return untilFirst(name, writer, async () => {
    for (const chain of chains) {
      const head = await chain.head(signal);
      const drops = await readDrops(chain, head, await readNotes(chain, signal), signal);
      const last = drops.find((each) => canUndrop(each, Date.now()));
      if (!last) continue;
      if (head.kind !== 'dropped') throw nameTaken(chain.name);
      return (await appendNoted(chain, head, 'undrop', await lastCommit(chain, last, signal), writer)) || undefined;
    }
    return false;
  });
}

/** The folders that the name could have meant in any case, its very spelling first. */
async function chainsInDoubt(tools: LakeTools, wanted: TableName): Promise<VersionChain[]> {
  const all = [...(await tools.listing.candidates(wanted.schema)).values()].flat();
  const alike = all.filter((each) => keyOf(each.name) === keyOf(wanted.name) && isInDoubt(each));
  alike.sort((a, b) => Number(b.name === wanted.name) - Number(a.name === wanted.name));
  return Promise.all(alike.map(({ name, location }) => chainAt(tools, { ...wanted, name }, location)));
}

function fateOf({ name }: TableName, { metadata }: Version, purges: boolean): Fate {
  if (!isSwitchedOff(metadata?.json.properties ?? {}, 'gc.enabled')) return purges ? 'purged' : 'kept';
  if (!purges) return 'spared';
  const why = 'its property gc.enabled is false, so other tables may use its files';
  throw new NunatakError('INVALID_QUERY', `${name} cannot be purged: ${why}. Drop it without PURGE.`);
}

async function lastCommit(chain: VersionChain, { version, tableId }: Drop, signal: AbortSignal): Promise<object> {
  const table = await chain.version(version - 1, signal);
  if (!table?.metadata) {
    const why = `version ${version - 1} in ${chain.location}/metadata is missing or damaged`;
    throw new NunatakError('BAD_DATA', `${chain.name.name} cannot be brought back: ${why}`);
  }
  // Format version 1 need not have an id, without which it would still count as dropped.
  return { ...(parse(await readText(chain.store, table.file, signal)) as object), 'table-uuid': tableId };
}

/** The table is gone by now, so the statement is no longer one to cancel. */
async function purgeNow(chain: VersionChain): Promise<void> {
  const { signal } = new AbortController();
  try {
    await purge(chain, signal);
    await chain.store.prune(`${chain.location}/data`);
  } catch (error) {
    const message = `${chain.name.name} was dropped, but some of its files are left for a later purge. ${messageOf(error)}`;
    throw new NunatakError('UNAVAILABLE', message);
  }
}
