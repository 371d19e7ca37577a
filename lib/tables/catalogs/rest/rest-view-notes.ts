import { LRUCache } from 'lru-cache';
import { digestOf } from '../../../basics/digest.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import { Records, skipUnreadable, type StateStore } from '../../../state/store.js';
import { NOTE_FORMAT, noteKey, noteSchema, parseNote, printNote, type ViewNote } from '../view-notes.js';
import { namespaceProperties, type RestTools, unlessRefused, untilKnown } from './rest-tools.js';

type Tools = Pick<RestTools, 'client' | 'namespaceOf' | 'signal'>;

const PREFIX = 'nunatak.view.';
/** So long may it take for a view that another server has made to be used. */
const KEPT_MS = 30_000;

/**
 * A REST catalog's notes of its materialized views, each of which is a property of the view's namespace. Some catalogs keep no
 * properties, so each has a copy in our own state.
 */
export class RestViewNotes {
  private readonly known = new LRUCache<string, ViewNote[]>({ max: 1000, ttl: KEPT_MS });
  private readonly copies: Records<ViewNote>;

  constructor(
    private readonly catalog: string,
    state: StateStore,
  ) {
    this.copies = new Records(state, 'view-notes', NOTE_FORMAT, noteSchema);
  }

  async read(tools: Tools, schema: string): Promise<ViewNote[]> {
    const known = this.known.get(schema);
    if (known) return known;
    const properties = await namespaceProperties(tools, schema).catch(unlessRefused);
    const texts = Object.entries(properties ?? {}).flatMap(([key, text = '']) => (key.startsWith(PREFIX) ? text : []));
    const notes = texts.flatMap(parseNote).filter((note) => note.schema === schema);
    const found = new Set(notes.map((note) => this.keyOf(note)));
    for (const key of await this.copies.keys()) {
      const copy =
        key.startsWith(this.prefixOf(schema)) && !found.has(key) && (await this.copies.get(key).catch(skipUnreadable));
      if (copy) notes.push(copy.value);
    }
    this.known.set(schema, notes);
    return notes;
  }

  async write(tools: Tools, { schema, name }: TableName, tables: readonly string[] | undefined): Promise<void> {
    const key = PREFIX + noteKey({ schema, name });
    const note = tables && { schema, name, tables: [...tables] };
    const body = note ? { updates: { [key]: printNote(note) }, removals: [] } : { updates: {}, removals: [key] };
    const call = { purpose: `note a view in the namespace ${schema}`, path: ['properties'], body };
    const namespace = await tools.namespaceOf(schema);
    await untilKnown(() => tools.client.change({ ...call, namespace })).catch(unlessRefused);
    const own = this.keyOf({ schema, name });
    if (note) await this.copies.put(own, note, (await this.copies.get(own).catch(skipUnreadable))?.revision ?? 0);
    else await this.copies.delete(own);
    this.known.delete(schema);
  }

  private keyOf(view: Pick<TableName, 'schema' | 'name'>): string {
    return this.prefixOf(view.schema) + noteKey(view);
  }

  private prefixOf(schema: string): string {
    return `${digestOf(JSON.stringify([this.catalog, schema]))}-`;
  }
}
