import { present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import { LAST_ADDED } from '../../iceberg/writing/apply-proposal.js';
import { creationRequest } from '../../iceberg/writing/define-table.js';
import type { TableDefinition, WritableTable, Writer } from '../../iceberg/writing/writable-table.js';
import { type CatalogWriter, type ViewDefinition, wrongKind } from '../catalog-writer.js';
import type { Relation } from '../catalog.js';
import type { ViewMetadata } from '../view-relation.js';
import { hasVersionBy, type NextView, nextView } from '../view-versions.js';
import { parseReply, viewSchema } from './replies.js';
import { isSuccess } from './rest-client.js';
import { dropTable, undropTable } from './rest-drops.js';
import { RestHome } from './rest-home.js';
import { identityOf, namespaceProperties, type RestTools, untilKnown } from './rest-tools.js';

const CREATED_BY = 'nunatak.created-by-job';
const VIEW_ATTEMPTS = 8;

export class RestWriter implements CatalogWriter {
  constructor(private readonly tools: RestTools) {}

  async createSchema(schema: string, { id }: Writer): Promise<boolean> {
    const { tools } = this;
    const namespace = await tools.namespaceOf(schema);
    if (namespace.includes(''))
      throw new NunatakError('INVALID_QUERY', `The schema "${schema}" has a level without a name`);
    const call = { purpose: `create the namespace ${schema}`, body: { namespace, properties: { [CREATED_BY]: id } } };
    return untilKnown(async () => {
      if (isSuccess(await tools.client.change({ ...call, expected: [409] }))) return true;
      return (await namespaceProperties(tools, schema))?.[CREATED_BY] === id;
    });
  }

  async dropSchema(schema: string): Promise<boolean> {
    const call = { purpose: `drop the namespace ${schema}`, namespace: await this.tools.namespaceOf(schema) };
    return untilKnown(
      async (mayBeDone) =>
        isSuccess(await this.tools.client.change({ ...call, method: 'DELETE', expected: [404] })) || mayBeDone,
    );
  }

  async open({ name, source }: Relation): Promise<WritableTable> {
    const { iceberg, signal } = this.tools;
    return iceberg.writable(name, present(source, 'a commit'), await this.homeOf(name), signal);
  }

  async stage(name: TableName, definition: TableDefinition, replaced: Relation | undefined): Promise<WritableTable> {
    const { iceberg, tables, signal } = this.tools;
    const home = await this.homeOf(name);
    let replaces = replaced?.source;
    if (!replaces) {
      if (/^\.{0,2}$|[/\\\p{Cc}]/u.test(name.name)) {
        const why = "a catalog may make it part of the table's path";
        throw new NunatakError('INVALID_QUERY', `A table cannot be named ${JSON.stringify(name.name)}: ${why}`);
      }
      const namespace = await this.tools.namespaceOf(name.schema);
      const staged = await tables.stage(name, namespace, creationRequest(definition), signal);
      // A server that does not know staging has created the table, empty.
      const made = await home.load(signal);
      if (!made || identityOf(made).tableId !== staged.tableId)
        return iceberg.staged(name, { ...staged, definition }, home, signal);
      replaces = made;
    }
    const staging = { location: identityOf(replaces).location, definition, replaces, vendor: replaces.vendor };
    return iceberg.staged(name, staging, home, signal);
  }

  drop(name: TableName, purges: boolean, writer: Writer): Promise<boolean> {
    return dropTable(this.tools, name, purges, writer);
  }

  undrop(name: TableName, writer: Writer): Promise<boolean> {
    return undropTable(this.tools, name, writer);
  }

  async createView(name: TableName, view: ViewDefinition, replaces: boolean, writer: Writer): Promise<boolean> {
    const { client, signal } = this.tools;
    if ((await client.config(signal)).hasViews === false)
      throw new NunatakError('UNSUPPORTED', `The catalog ${name.catalog} has no views`);
    return untilKnown(async () => {
      for (let attempt = 0; attempt < VIEW_ATTEMPTS; attempt++) {
        const base = await this.view(name);
        if (base && hasVersionBy(base, writer)) return true;
        if (base && !replaces) return false;
        if (await this.putView(name, base, nextView(name, view, base, writer))) return true;
      }
      throw new NunatakError('CONFLICT', `Other statements kept changing ${name.name} first, or a table has its name.`);
    });
  }

  async dropView(name: TableName): Promise<boolean> {
    const { tools } = this;
    const relation = await tools.load(name);
    if (!relation) return false;
    if (!relation.isView) throw wrongKind(name, 'table', 'drop');
    const purpose = `drop the view ${name.schema}.${name.name}`;
    const call = {
      purpose,
      namespace: await tools.namespaceOf(name.schema),
      path: ['views', name.name],
      expected: [404],
    };
    await untilKnown(() => tools.client.change({ ...call, method: 'DELETE' }));
    return true;
  }

  noteView(name: TableName, tables: readonly string[] | undefined): Promise<void> {
    return this.tools.notes.write(this.tools, name, tables);
  }

  private async homeOf(name: TableName): Promise<RestHome> {
    return new RestHome(this.tools, name, await this.tools.namespaceOf(name.schema));
  }

  private async view({ schema, name }: TableName): Promise<ViewMetadata | undefined> {
    const { client, signal } = this.tools;
    const call = { purpose: `load the view ${schema}.${name}`, path: ['views', name], absentOn: 'any' as const };
    const reply = await client.get({ ...call, namespace: await this.tools.namespaceOf(schema) }, signal);
    return reply && parseReply(viewSchema, reply.text, client.server).metadata;
  }

  /** False if another statement has come first. */
  private async putView(
    view: TableName,
    base: ViewMetadata | undefined,
    { schema, version }: NextView,
  ): Promise<boolean> {
    const { name } = view;
    const namespace = await this.tools.namespaceOf(view.schema);
    const replacement = base && {
      identifier: { namespace, name },
      requirements: [{ type: 'assert-view-uuid', uuid: base['view-uuid'] }],
      updates: [
        { action: 'add-schema', schema },
        { action: 'add-view-version', 'view-version': { ...version, 'schema-id': LAST_ADDED } },
        { action: 'set-current-view-version', 'view-version-id': LAST_ADDED },
      ],
    };
    const reply = await this.tools.client.change({
      purpose: `${base ? 'replace' : 'create'} the view ${view.schema}.${name}`,
      namespace,
      path: base ? ['views', name] : ['views'],
      body: replacement ?? { name, schema, 'view-version': version, properties: {} },
      expected: [404, 409],
    });
    if (reply.status === 404 && !base)
      throw new NunatakError('UNSUPPORTED', `The catalog ${view.catalog} has no views`);
    return isSuccess(reply);
  }
}
