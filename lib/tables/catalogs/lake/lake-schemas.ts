/** A schema is a folder `NAME.db`, with a mark in it so that it can be empty. */
import { digestOf } from '../../../basics/digest.js';
import { childOf } from '../../../storage/locations.js';
import type { WritableStore } from '../../../storage/writable-store.js';
import type { Writer } from '../../iceberg/writing/writable-table.js';
import { DEFAULT_SCHEMA, keyOf } from '../names.js';
import { SCHEMA_MARK } from './flags.js';
import { SCHEMA_ENDING } from './lake-listing.js';
import { lakeFolder, type LakeTools } from './lake-tools.js';
import { checkNewName } from './new-names.js';
import { sweep } from './sweep.js';

const MARK_BYTES = 1024;

export async function createSchema(tools: LakeTools, schema: string, writer: Writer): Promise<boolean> {
  const { listing, store } = tools;
  if (schema === DEFAULT_SCHEMA) return false;
  const top = await listing.shelf(lakeFolder(tools));
  const [, [existing] = []] = [...(await listing.schemaFolders())].find(([it]) => keyOf(it) === keyOf(schema)) ?? [];
  if (!existing) checkNewName('schema', schema);
  const name = existing?.name ?? schema + SCHEMA_ENDING;
  const mark = childOf(top.folder, `${name}/${SCHEMA_MARK}`);
  if ((await listing.schemas(schema)).length > 0) return (await textOf(store, mark, writer)) === writer.id;
  await sweep(tools, DEFAULT_SCHEMA, top, writer, name);
  return (
    (await store.create(mark, Buffer.from(writer.id), writer.signal)) ||
    (await textOf(store, mark, writer)) === writer.id
  );
}

export async function dropSchema(tools: LakeTools, schema: string, writer: Writer): Promise<boolean> {
  const { listing, store } = tools;
  const { id, signal } = writer;
  if (listing.config.lake === undefined) return false;
  const top = await listing.shelf(listing.config.lake);
  const exists = (await listing.schemas(schema)).includes(schema);
  const names = (await listing.schemaFolders()).get(schema)?.map(({ name }) => name) ?? [];
  // The job's doubt holds the mark that it found, by which a second run spares a schema that was made again.
  const earlier = top.doubts.filter(({ job }) => job === digestOf(id));
  for (const name of exists ? names : []) {
    const [folder, mark] = [childOf(top.folder, name), childOf(top.folder, `${name}/${SCHEMA_MARK}`)];
    const found = (await textOf(store, mark, writer)) ?? '';
    const own = top.doubtsOf(name).find((doubt) => earlier.includes(doubt));
    if (!own) await store.put(top.newDoubt(name, id), Buffer.from(found), signal);
    else if ((await textOf(store, own.location, writer)) !== found) continue;
    await store.remove([mark], signal);
    await store.prune(folder).catch(() => undefined);
  }
  return exists || earlier.length > 0;
}

async function textOf(store: WritableStore, location: string, { signal }: Writer): Promise<string | undefined> {
  const file = await store.file(location, signal);
  return file && (await store.read(file.location, 0, MARK_BYTES, { signal })).toString();
}
