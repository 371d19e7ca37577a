import { LRUCache } from 'lru-cache';
import type { TableName } from '../../../sql/stand-in.js';
import { noteKey, parseNote, printNote, type ViewNote } from '../view-notes.js';
import { namespaceProperties, type RestTools, unlessRefused, untilKnown } from './rest-tools.js';

type Tools = Pick<RestTools, 'client' | 'namespaceOf' | 'signal'>;

const PREFIX = 'nunatak.view.';
/** So long may it take for a view that another server has made to be used. */
const KEPT_MS = 30_000;

/** A REST catalog's notes of its materialized views, each of which is a property of the view's namespace. */
export class RestViewNotes {
  private readonly known = new LRUCache<string, ViewNote[]>({ max: 1000, ttl: KEPT_MS });

  async read(tools: Tools, schema: string): Promise<ViewNote[]> {
    const known = this.known.get(schema);
    if (known) return known;
    const properties = await namespaceProperties(tools, schema).catch(unlessRefused);
    const texts = Object.entries(properties ?? {}).flatMap(([key, text = '']) => (key.startsWith(PREFIX) ? text : []));
    const notes = texts.flatMap(parseNote).filter((note) => note.schema === schema);
    this.known.set(schema, notes);
    return notes;
  }

  /** Where a catalog keeps no properties for us, a view can still be refreshed and queried by its name. */
  async write(tools: Tools, { schema, name }: TableName, tables: readonly string[] | undefined): Promise<void> {
    const key = PREFIX + noteKey({ schema, name });
    const body = tables
      ? { updates: { [key]: printNote({ schema, name, tables: [...tables] }) }, removals: [] }
      : { updates: {}, removals: [key] };
    const call = { purpose: `note a view in the namespace ${schema}`, path: ['properties'], body };
    const namespace = await tools.namespaceOf(schema);
    await untilKnown(() => tools.client.change({ ...call, namespace })).catch(unlessRefused);
    this.known.delete(schema);
  }
}
