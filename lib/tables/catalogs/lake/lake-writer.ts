import { present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import { childOf } from '../../../storage/locations.js';
import { readText } from '../../iceberg/folder/head.js';
import { appendNoted, hasAppended, noteLocation } from '../../iceberg/folder/notes.js';
import type { VersionChain } from '../../iceberg/folder/version-chain.js';
import { METADATA_FILE, NOTES } from '../../iceberg/metadata/locate.js';
import { creationRequest } from '../../iceberg/writing/define-table.js';
import { FolderHome } from '../../iceberg/writing/folder-home.js';
import { commitIn } from '../../iceberg/writing/job-marks.js';
import type { TableDefinition, WritableTable, Writer } from '../../iceberg/writing/writable-table.js';
import { type CatalogWriter, nameTaken, readOnly, type ViewDefinition, wrongKind } from '../catalog-writer.js';
import type { Relation } from '../catalog.js';
import { parseView } from '../view-relation.js';
import { nextView, viewFile } from '../view-versions.js';
import type { Shelf } from './flags.js';
import { drop, undrop } from './lake-drops.js';
import { createSchema, dropSchema } from './lake-schemas.js';
import { chainAt, lakeFolder, type LakeTools, NOTHING, PLAIN_FILES, untilFirst } from './lake-tools.js';
import { writeLakeNote } from './lake-view-notes.js';
import { checkNewName } from './new-names.js';
import { sweep } from './sweep.js';

export class LakeWriter implements CatalogWriter {
  constructor(private readonly tools: LakeTools) {}

  createSchema(schema: string, writer: Writer): Promise<boolean> {
    return createSchema(this.tools, schema, writer);
  }

  dropSchema(schema: string, writer: Writer): Promise<boolean> {
    return dropSchema(this.tools, schema, writer);
  }

  drop(name: TableName, purges: boolean, writer: Writer): Promise<boolean> {
    return drop(this.tools, name, { kind: 'table', purges }, writer);
  }

  dropView(name: TableName, writer: Writer): Promise<boolean> {
    return drop(this.tools, name, { kind: 'view', purges: false }, writer);
  }

  undrop(name: TableName, writer: Writer): Promise<boolean> {
    return undrop(this.tools, name, writer);
  }

  noteView(name: TableName, tables: readonly string[] | undefined): Promise<void> {
    return writeLakeNote(this.tools.store, lakeFolder(this.tools), name, tables, this.tools.signal);
  }

  async checkOwned(table: Relation): Promise<void> {
    await this.chainOf(table);
  }

  async open(table: Relation): Promise<WritableTable> {
    const { iceberg, signal } = this.tools;
    const home = new FolderHome(await this.chainOf(table));
    return iceberg.writable(table.name, present(table.source, 'a commit'), home, signal);
  }

  async stage(
    name: TableName,
    definition: TableDefinition,
    replaced: Relation | undefined,
    writer: Writer,
  ): Promise<WritableTable> {
    const { iceberg, store, signal } = this.tools;
    if (replaced) {
      const chain = await this.chainOf(replaced);
      const staging = { location: chain.location, definition, replaces: replaced.source };
      return iceberg.staged(name, staging, new FolderHome(chain), signal);
    }
    // A definition that is refused leaves nothing behind.
    creationRequest(definition);
    const { shelf, chain } = await this.place('table', name, writer);
    const head = await chain.head(signal);
    if (head.kind === 'table' || head.kind === 'view' || (head.kind === 'other' && (await this.hasFiles(chain))))
      throw nameTaken(name);
    const earlier = new FolderHome(chain);
    for (const source of head.kind === 'dropped' ? await earlier.predecessors(signal) : []) {
      const metadata = await iceberg.metadataOf(name, source, signal).catch(() => undefined);
      if (metadata && commitIn(metadata, writer.id)) return iceberg.writable(name, source, earlier, signal);
    }
    // Without these, the new files would pass for a table of plain Parquet, or be purged with a dropped table's.
    const hiding = [shelf.newDoubt(name.name, writer.id), noteLocation(chain, 'claim', 0, writer)];
    for (const location of hiding) await store.put(location, NOTHING, signal);
    const obsolete = shelf.isView(name.name) ? [...hiding, shelf.viewFlag(name.name)] : hiding;
    const made = await chainAt(this.tools, name, chain.location);
    const home = new FolderHome(made, () => store.remove(obsolete).catch(() => undefined));
    return iceberg.staged(name, { location: made.location, definition }, home, signal);
  }

  async createView(name: TableName, view: ViewDefinition, replaces: boolean, writer: Writer): Promise<boolean> {
    const { store, signal } = this.tools;
    const { shelf, chain } = await this.place('view', name, writer);
    if (await hasAppended(chain, writer)) return true;
    const doubt = shelf.newDoubt(name.name, writer.id);
    const isMade = await untilFirst(name, writer, async () => {
      const head = await chain.head(signal);
      const isTable = head.kind === 'table' || (head.kind === 'other' && (await this.hasFiles(chain)));
      if (!replaces && (isTable || head.kind === 'view')) return false;
      if (isTable) throw wrongKind(name, 'table', 'replace');
      const base =
        head.kind === 'view' ? parseView(await readText(store, head.file, signal), head.file.location) : undefined;
      const { properties, ...file } = viewFile(chain.location, base, nextView(name, view, base, writer));
      await store.put(doubt, NOTHING, signal);
      return (await appendNoted(chain, head, 'view', { ...file, properties: properties ?? {} }, writer)) || undefined;
    });
    const settle = (): Promise<void> => store.put(shelf.viewFlag(name.name), NOTHING).then(() => store.remove([doubt]));
    if (isMade) await settle().catch(() => undefined);
    return isMade;
  }

  /** Fails for a table that must not be written. */
  private async chainOf({ name, source }: Relation): Promise<VersionChain> {
    const [located] = await this.tools.listing.find(name.schema, name.name);
    if (!source || !located) throw readOnly(name, PLAIN_FILES);
    if (!located.isFolder && METADATA_FILE.test(located.location))
      throw readOnly(name, "it was given as one metadata file. To write to it, give --table the table's folder.");
    const chain = await chainAt(this.tools, name, located.location);
    chain.numberAfter(source.file);
    return chain;
  }

  /** The folder that has the name, or would have it. */
  private async place(
    kind: 'table' | 'view',
    name: TableName,
    writer: Writer,
  ): Promise<{ shelf: Shelf; chain: VersionChain }> {
    const { listing } = this.tools;
    lakeFolder(this.tools);
    checkNewName(kind, name.name);
    const shelves = await listing.shelves(name.schema);
    const shelf = shelves.find(({ children }) => children.some((child) => child.name === name.name)) ?? shelves[0];
    if (!shelf) throw new NunatakError('INVALID_QUERY', `Schema ${name.schema} does not exist.`);
    const location = childOf(shelf.folder, name.name);
    if (shelf.children.some((child) => child.name === name.name && !child.isFolder))
      throw new NunatakError('CONFLICT', `The ${kind} ${name.name} would be the folder ${location}, which is a file`);
    await sweep(this.tools, name.schema, shelf, writer, name.name);
    return { shelf, chain: await chainAt(this.tools, name, location) };
  }

  /** Those that appear while another statement creates the name are its own, and do not count. */
  private async hasFiles(chain: VersionChain): Promise<boolean> {
    const { signal } = this.tools;
    for await (const { path } of chain.store.walk(chain.location, signal)) {
      if (!path.startsWith(`metadata/${NOTES}/`)) return (await chain.head(signal)).kind !== 'uncommitted';
    }
    return false;
  }
}
