import { mapInBatches } from '../../../basics/batches.js';
import { unique } from '../../../basics/collections.js';
import { memoize } from '../../../basics/memoize.js';
import { NunatakError } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import type { StateStore } from '../../../state/store.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { IcebergTables } from '../../iceberg/iceberg-tables.js';
import {
  type Catalog,
  type CatalogReader,
  type Entry,
  noneIfForbidden,
  type Relation,
  type RemoteCatalogConfig,
} from '../catalog.js';
import { icebergRelation } from '../iceberg-relation.js';
import { keyOf } from '../names.js';
import type { ViewNote } from '../view-notes.js';
import { viewRelation } from '../view-relation.js';
import { parseReply, viewSchema } from './replies.js';
import { type Call, RestClient } from './rest-client.js';
import { RestTables } from './rest-tables.js';
import { RestViewNotes } from './rest-view-notes.js';
import { settingsOf } from './settings.js';

type Namespace = readonly string[];

/** How a server says that it does not nest namespaces, has no views, or will not show them to us. */
const NOT_OFFERED = [400, 403, 404, 405, 406, 501];
const NOTES_AT_ONCE = 8;

/** An Iceberg REST catalog. A schema is a namespace, with dots between its levels. */
export class RestCatalog implements Catalog {
  readonly name: string;
  private readonly client: RestClient;
  private readonly tables: RestTables;
  private readonly notes: RestViewNotes;

  constructor(
    config: RemoteCatalogConfig,
    private readonly iceberg: IcebergTables,
    state: StateStore,
  ) {
    this.name = config.name;
    this.notes = new RestViewNotes(config.name, state);
    this.client = new RestClient(settingsOf(config));
    this.tables = new RestTables(this.client);
  }

  read(signal: AbortSignal): CatalogReader {
    const children = memoize((parent: Namespace) => this.children(parent, signal));
    const namespaces = async (wanted?: string): Promise<Namespace[]> => {
      const mayHoldWanted = (parent: Namespace): boolean =>
        wanted === undefined || keyOf(wanted).startsWith(`${keyOf(parent.join('.'))}.`);
      // Some servers list all levels at once, so one namespace can come several times.
      const found = new Map<string, Namespace>();
      for (let parents: Namespace[] = [[]]; parents.length > 0;) {
        const listed = (await Promise.all(parents.map((parent) => children(parent)))).flat();
        parents = listed.filter((each) => !found.has(JSON.stringify(each)) && mayHoldWanted(each));
        for (const each of listed) found.set(JSON.stringify(each), each);
        if (found.size > LIMITS.catalogNames || listed.some(({ length }) => length > LIMITS.namespaceDepth)) {
          const most = `${LIMITS.catalogNames} namespaces, or nests them more than ${LIMITS.namespaceDepth} deep`;
          throw new NunatakError('LIMIT_EXCEEDED', `The catalog ${this.name} has more than ${most}`);
        }
      }
      return [...found.values()];
    };
    // A level may have a dot in its own name, and only a listing tells.
    const namespaceOf = async (schema: string): Promise<Namespace> => {
      const listed = schema.includes('.') ? await namespaces(schema).catch(noneIfForbidden) : [];
      const [namespace = schema.split('.'), other] = listed.filter((each) => each.join('.') === schema);
      if (other)
        throw new NunatakError('BAD_DATA', `Two namespaces of the catalog ${this.name} would be the schema ${schema}`);
      return namespace;
    };
    const schemas = async (wanted?: string): Promise<string[]> =>
      unique((await namespaces(wanted)).map((namespace) => namespace.join('.')));
    return {
      schemas,
      viewNotes: async (wanted) => {
        const read = (schema: string): Promise<ViewNote[]> =>
          this.notes.read({ client: this.client, namespaceOf, signal }, schema);
        return (await mapInBatches(wanted ?? (await schemas()), NOTES_AT_ONCE, read)).flat();
      },
      entries: async (schema) => this.entries(await namespaceOf(schema), signal),
      load: async (schema, name) => this.load(await namespaceOf(schema), name, signal),
      writer: async () => {
        const { RestWriter } = await import('./rest-writer.js');
        const { client, tables, iceberg, notes } = this;
        const load = async ({ schema, name }: TableName): Promise<Relation | undefined> =>
          this.load(await namespaceOf(schema), name, signal);
        return new RestWriter({ client, tables, iceberg, notes, namespaceOf, load, signal });
      },
    };
  }

  private async children(parent: Namespace, signal: AbortSignal): Promise<Namespace[]> {
    const call = { purpose: 'list its namespaces', ...(parent.length > 0 && { parent, absentOn: NOT_OFFERED }) };
    const listed = (await this.client.list(call, signal)).flatMap((page) => page.namespaces);
    // A server that does not nest them may answer for any parent with the top level.
    return listed.filter(
      (each) => each.length > parent.length && parent.every((level, index) => each[index] === level),
    );
  }

  private async entries(namespace: Namespace, signal: AbortSignal): Promise<Entry[]> {
    const list = async (kind: string, absentOn: Call['absentOn']): Promise<string[]> => {
      const call = { purpose: `list the ${kind} of ${namespace.join('.')}`, namespace, path: [kind], absentOn };
      const pages = absentOn ? await this.client.list(call, signal) : [];
      return pages.flatMap(({ identifiers }) => identifiers.map(({ name }) => name));
    };
    const noViewOn = await this.noViewOn(signal);
    const [tables, views] = await Promise.all([list('tables', [404]), list('views', noViewOn)]);
    const isView = new Set(views);
    return unique([...tables, ...views]).map((name) => ({ name, isView: isView.has(name) }));
  }

  private async load(namespace: Namespace, table: string, signal: AbortSignal): Promise<Relation | undefined> {
    const name = { catalog: this.name, schema: namespace.join('.'), name: table };
    const source = await this.tables.load(name, namespace, signal);
    if (source) return icebergRelation(this.iceberg, name, source, signal);
    const absentOn = await this.noViewOn(signal);
    const call = { purpose: `load the view ${name.schema}.${table}`, namespace, path: ['views', table], absentOn };
    const reply = absentOn && (await this.client.get(call, signal));
    return reply && viewRelation(name, parseReply(viewSchema, reply.text, this.client.server).metadata);
  }

  /** Nothing, for a server that says that it has no views. One that does not say may have them all the same. */
  private async noViewOn(signal: AbortSignal): Promise<Call['absentOn']> {
    const { hasViews } = await this.client.config(signal);
    return hasViews === undefined ? 'any' : hasViews ? NOT_OFFERED : undefined;
  }
}
