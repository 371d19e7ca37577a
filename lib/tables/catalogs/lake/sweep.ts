/** A query never writes to the lake, so what has expired is purged by the next statements that create or drop beside it. */
import { groupBy } from '../../../basics/collections.js';
import { LAKE } from '../../../sql/views.js';
import type { Child } from '../../../storage/object-store.js';
import { hasExpired } from '../../iceberg/folder/drops.js';
import { purge } from '../../iceberg/folder/purge.js';
import type { Writer } from '../../iceberg/writing/writable-table.js';
import { keyOfChild, SCHEMA_MARK, type Shelf } from './flags.js';
import { isSchema, SCHEMA_ENDING } from './lake-listing.js';
import { chainAt, type LakeTools, NOTHING } from './lake-tools.js';

/** More than one, so that purging keeps up with dropping. */
const FOLDERS_PER_SWEEP = 4;

/** It never fails the statement: what it could not do is left for another. `spared` is the child that the statement is about. */
export async function sweep(
  tools: LakeTools,
  schema: string,
  shelf: Shelf,
  writer: Writer,
  spared?: string,
): Promise<void> {
  const now = Date.now();
  const expired = shelf.doubts.filter(({ raisedAt }) => hasExpired(raisedAt, now));
  if (expired.length === 0) return;
  const children = new Map(shelf.children.map((child) => [keyOfChild(child.name), child]));
  const due = [...groupBy(expired, ({ key }) => key)].filter(
    ([key]) => spared === undefined || key !== keyOfChild(spared),
  );
  for (const [key, doubts] of due.slice(0, FOLDERS_PER_SWEEP)) {
    const child = children.get(key);
    const sweepOne = async (): Promise<void> => {
      const isSettled = !child?.isFolder || (await settle(tools, schema, shelf, child, writer).catch(() => false));
      // Its turn comes again, and meanwhile it does not keep the others waiting.
      const isLast = child && shelf.doubtsOf(child.name).length === doubts.length;
      if (!isSettled && isLast) await tools.store.put(shelf.newDoubt(child.name, 'sweep'), NOTHING, writer.signal);
      await tools.store.remove(
        doubts.map(({ location }) => location),
        writer.signal,
      );
    };
    await sweepOne().catch(() => undefined);
  }
}

/** Whether the child can do without its doubts. */
async function settle(tools: LakeTools, schema: string, shelf: Shelf, child: Child, writer: Writer): Promise<boolean> {
  const { store, listing } = tools;
  const { signal } = writer;
  if (isSchema(child)) {
    const inside = await listing.shelf(child.location);
    if (inside.children.some(({ name }) => name === SCHEMA_MARK)) return true;
    await sweep(tools, child.name.slice(0, -SCHEMA_ENDING.length), inside, writer);
    await store.prune(child.location, signal);
    return (await store.stat(child.location, signal)) === undefined;
  }
  const chain = await chainAt(tools, { catalog: LAKE, schema, name: child.name }, child.location);
  const { head, isSettled } = await purge(chain, signal);
  if (head.kind === 'view') await store.put(shelf.viewFlag(child.name), NOTHING, signal);
  else if (shelf.isView(child.name)) await store.remove([shelf.viewFlag(child.name)], signal);
  return isSettled;
}
