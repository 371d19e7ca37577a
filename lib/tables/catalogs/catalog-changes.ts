import { printTarget } from '../../access/rights.js';
import { NunatakError, unlessUnusable } from '../../errors.js';
import type { SchemaName, TableName } from '../../sql/lifting/stand-in.js';
import { isReservedSchema, LAKE } from '../../sql/views.js';
import { isMaterializedView } from '../iceberg/materialized.js';
import type { TableDefinition, WritableTable, Writer } from '../iceberg/writing/writable-table.js';
import type { CatalogSet } from './catalog-set.js';
import { type IfExists, type Kind, nameTaken, readOnly, type ViewDefinition, wrongKind } from './catalog-writer.js';
import type { Relation } from './catalog.js';
import { findRelation, placesOf } from './find-tables.js';
import { missingTable } from './missing-table.js';
import { DEFAULT_SCHEMA, keyOf, SYSTEM_SCHEMA } from './names.js';

type Path = readonly string[];
type StoredKind = Exclude<Kind, 'view'>;

/**
 * What one statement does to the catalogs. Paths are as it writes them, and mean what they would in its queries. This is
 * where rights to write are enforced, before anything says whether a name exists.
 */
export class CatalogChanges {
  constructor(
    private readonly catalogs: CatalogSet,
    private readonly current: SchemaName,
    private readonly writer: Writer,
  ) {}

  /** The statement's queries read the same commit, also as `"t$rows"`. */
  openTable(path: Path): Promise<WritableTable>;
  openTable(path: Path, ifExists: boolean): Promise<WritableTable | undefined>;
  async openTable(path: Path, ifExists = false): Promise<WritableTable | undefined> {
    const table = await this.openStored(path, ifExists);
    if (table && isMaterializedView(table.layout.properties))
      throw readOnly(table.name, 'it is a materialized view. Write to its tables, and refresh it.');
    return table;
  }

  /** A table or a materialized view. */
  openStored(path: Path): Promise<WritableTable>;
  openStored(path: Path, ifExists: boolean): Promise<WritableTable | undefined>;
  async openStored(path: Path, ifExists = false): Promise<WritableTable | undefined> {
    const { catalogs } = this;
    const relation = await findRelation(catalogs, path, this.current);
    if (!relation) return this.missing(path, ifExists);
    const { name } = relation;
    checkOrdinary(name, !relation.source && !relation.isView);
    await this.requireRight(name, name.name);
    if (relation.isView) throw readOnly(name, 'it is a view. Write to its tables instead.');
    checkChangeable(relation);
    const table = await (await catalogs.writer(name.catalog)).open(relation);
    catalogs.targets.push(relation);
    return table;
  }

  /** As `openTable`. Where there is none, it gives nothing, and fails unless the user could create one of that name. */
  async openOrMakeRoom(path: Path): Promise<WritableTable | undefined> {
    return (await this.toCreate(path)).existing && this.openTable(path);
  }

  /** A table that comes to be, or takes another's place, at its first commit. Nothing when one exists and is kept. */
  async stageTable(
    path: Path,
    definition: TableDefinition,
    ifExists: IfExists,
    kind: StoredKind = 'table',
  ): Promise<WritableTable | undefined> {
    const { name, existing } = await this.toCreate(path);
    const catalog = await this.catalogs.writer(name.catalog);
    if (existing) {
      const table = existing.source && (await catalog.open(existing).catch(unlessUnusable));
      if (table?.commitOf(this.writer.id)) return table;
      if (ifExists === 'keep') return undefined;
      if (ifExists === 'fail') throw nameTaken(name);
      const is = await kindOf(existing);
      if (is !== kind) throw wrongKind(name, is, 'replace', kind);
      checkChangeable(existing);
    }
    return catalog.stage(name, definition, existing, this.writer);
  }

  /** Whether it made or replaced one. */
  async createView(path: Path, view: ViewDefinition, ifExists: IfExists): Promise<boolean> {
    const { name, existing } = await this.toCreate(path);
    const isTable = existing !== undefined && !existing.isView;
    if (isTable && ifExists === 'replace') throw wrongKind(name, await kindOf(existing), 'replace', 'view');
    const catalog = await this.catalogs.writer(name.catalog);
    const isMade = !isTable && (await catalog.createView(name, view, ifExists === 'replace', this.writer));
    if (!isMade && ifExists !== 'keep') throw nameTaken(name);
    return isMade;
  }

  /** Gives the name of what it dropped. */
  async dropTable(
    path: Path,
    { ifExists, purge }: { ifExists: boolean; purge: boolean },
    kind: StoredKind = 'table',
  ): Promise<TableName | undefined> {
    let dropped: TableName | undefined;
    await this.drop(path, ifExists, async (name) => {
      await this.checkKindToDrop(name, kind);
      if (await (await this.catalogs.writer(name.catalog)).drop(name, purge, this.writer)) dropped = name;
      return dropped !== undefined;
    });
    return dropped;
  }

  dropView(path: Path, { ifExists }: { ifExists: boolean }): Promise<boolean> {
    return this.drop(path, ifExists, async (name) => {
      await this.checkKindToDrop(name, 'view');
      return (await this.catalogs.writer(name.catalog)).dropView(name, this.writer);
    });
  }

  /** One that cannot be read can still be dropped. */
  private async checkKindToDrop(name: TableName, kind: Kind): Promise<void> {
    const existing = await this.catalogs.reader(name.catalog).glance(name.schema, name.name).catch(unlessUnusable);
    const is = (existing && (await kindOf(existing).catch(unlessUnusable))) ?? kind;
    if (is !== kind) throw wrongKind(name, is, 'drop', kind);
    if (existing) checkChangeable(existing);
  }

  async undropTable(path: Path): Promise<void> {
    const { name } = await this.toCreate(path);
    if (await (await this.catalogs.writer(name.catalog)).undrop(name, this.writer)) return;
    const why = 'no table of that name was dropped in the last 7 days, other than with PURGE';
    const other =
      name.catalog === LAKE ? '' : ', or another engine dropped it, or the catalog keeps no namespace properties';
    throw new NunatakError('NOT_FOUND', `Cannot bring back ${name.schema}.${name.name}: ${why}${other}`);
  }

  async createSchema(path: Path, { ifNotExists }: { ifNotExists: boolean }): Promise<boolean> {
    const { catalog, schema } = await this.schemaOf(path);
    if (isReservedSchema(schema) || keyOf(schema) === SYSTEM_SCHEMA)
      throw new NunatakError('INVALID_QUERY', `A schema cannot be named ${schema}, which is reserved`);
    const isMade = await (await this.catalogs.writer(catalog)).createSchema(schema, this.writer);
    if (!isMade && !ifNotExists) throw new NunatakError('CONFLICT', `Schema ${schema} already exists.`);
    return isMade;
  }

  /** With `cascade`, its tables are dropped one by one, and can be brought back once the schema has been made again. */
  async dropSchema(path: Path, { ifExists, cascade }: { ifExists: boolean; cascade: boolean }): Promise<boolean> {
    const { catalogs, writer } = this;
    const { catalog, schema } = await this.schemaOf(path);
    if (isReservedSchema(schema) || (catalog === LAKE && schema === DEFAULT_SCHEMA))
      throw new NunatakError('INVALID_QUERY', `The schema ${schema} cannot be dropped`);
    const entries = await catalogs.reader(catalog).entries(schema);
    if (entries[0] && !cascade) {
      const advice = 'Drop what it holds first, or use CASCADE.';
      throw new NunatakError('CONFLICT', `Schema ${schema} is not empty: it has ${entries[0].name}. ${advice}`);
    }
    const target = await catalogs.writer(catalog);
    // One that is read-only is found before any is dropped.
    for (const { name } of target.checkOwned ? entries : []) {
      const relation = await catalogs.reader(catalog).glance(schema, name);
      if (relation && !relation.isView) await target.checkOwned?.(relation);
    }
    for (const { name, isView } of entries) {
      const full = { catalog, schema, name };
      await (isView ? target.dropView(full, writer) : target.drop(full, false, writer));
    }
    const isDropped = await target.dropSchema(schema, writer);
    if (!isDropped && !ifExists) throw await catalogs.missingSchema(catalog, schema);
    return isDropped;
  }

  private async drop(path: Path, ifExists: boolean, dropOne: (name: TableName) => Promise<boolean>): Promise<boolean> {
    const { catalogs } = this;
    const [wanted = '', first] = [path.at(-1), await this.placeOf(path)];
    // Only the lake knows for sure that this job has dropped a table. Elsewhere a second run might go on to one of `main`.
    const goesOn = path.length === 1 && first.catalog === LAKE && first.schema !== DEFAULT_SCHEMA;
    for (const place of goesOn ? [first, { ...first, schema: DEFAULT_SCHEMA }] : [first]) {
      const schema = await catalogs.findSchema(place.catalog, place.schema);
      checkOrdinary({ ...place, name: wanted }, schema === undefined);
      if (schema === undefined) break;
      const listed = await catalogs.findTable({ ...place, schema }, wanted);
      const name = { ...place, schema, name: listed ?? wanted };
      if (listed !== undefined) await this.requireRight(name, listed);
      if ((await catalogs.mayWrite(name, name.name)) && (await dropOne(name))) return true;
      if (listed !== undefined) break;
    }
    await this.missing(path, ifExists);
    return false;
  }

  /** The name as it is spelled if it is taken, and what has it. */
  private async toCreate(path: Path): Promise<{ name: TableName; existing?: Relation }> {
    const { catalogs } = this;
    const [wanted = '', place] = [path.at(-1), await this.placeOf(path)];
    const schema = await catalogs.findSchema(place.catalog, place.schema);
    checkOrdinary({ ...place, name: wanted }, schema === undefined);
    const listed = schema === undefined ? undefined : await catalogs.findTable({ ...place, schema }, wanted);
    const name = { catalog: place.catalog, schema: schema ?? place.schema, name: listed ?? wanted };
    await this.requireRight(name, name.name);
    if (schema === undefined) {
      throw path.length > 2 && !catalogs.findCatalog(path[0] ?? '')
        ? catalogs.missingCatalog(path[0] ?? '')
        : await catalogs.missingSchema(place.catalog, place.schema);
    }
    return {
      name,
      existing: listed === undefined ? undefined : await catalogs.reader(name.catalog).load(schema, listed),
    };
  }

  /** Of a name that need not exist, so that it cannot tell a catalog from a schema by which has the table. */
  private async placeOf(path: Path): Promise<SchemaName> {
    const [place, other] = placesOf(this.catalogs, path.slice(0, -1), this.current);
    if (!other || (await this.catalogs.findSchema(other.catalog, other.schema)) === undefined) return place;
    const message = `${path[0]} is both a catalog and a schema. Name ${path.at(-1)} in full, as CATALOG.SCHEMA.TABLE.`;
    throw new NunatakError('INVALID_QUERY', message);
  }

  private async schemaOf(path: Path): Promise<SchemaName> {
    const { catalogs } = this;
    const [first = '', ...rest] = path;
    const named = rest.length > 0 ? catalogs.findCatalog(first) : undefined;
    const [catalog, wanted] = named ? [named, rest.join('.')] : [this.current.catalog, path.join('.')];
    if (rest.length > 0 && !named && catalog === LAKE) throw catalogs.missingCatalog(first);
    const place = { catalog, schema: (await catalogs.findSchema(catalog, wanted)) ?? wanted };
    await this.requireRight(place);
    return place;
  }

  private async missing(path: Path, isAllowed: boolean): Promise<undefined> {
    const [wanted = '', places] = [path.at(-1), placesOf(this.catalogs, path.slice(0, -1), this.current)];
    if (!isAllowed) throw await missingTable(this.catalogs, path, places, '');
    const [{ catalog, schema }] = places;
    await this.requireRight({ catalog, schema: (await this.catalogs.findSchema(catalog, schema)) ?? schema }, wanted);
    return undefined;
  }

  private async requireRight(place: SchemaName, table?: string): Promise<void> {
    if (await this.catalogs.mayWrite(place, table)) return;
    const target = printTarget([place.catalog, place.schema, ...(table === undefined ? [] : [table])]);
    throw new NunatakError('FORBIDDEN', `The user ${this.catalogs.user} has no right to write ${target}.`);
  }
}

/** A catalog may have a schema `system` of its own, so that one counts only if `mayBeBuiltIn`. */
function checkOrdinary(name: TableName, mayBeBuiltIn: boolean): void {
  if (isReservedSchema(name.schema) || (mayBeBuiltIn && keyOf(name.schema) === SYSTEM_SCHEMA))
    throw new NunatakError('UNSUPPORTED', `The schema ${name.schema} is read-only`);
}

function checkChangeable({ name, whyReadOnly }: Relation): void {
  if (whyReadOnly) throw readOnly(name, whyReadOnly);
}

async function kindOf(relation: Relation): Promise<Kind> {
  if (relation.isView) return 'view';
  return isMaterializedView((await relation.properties?.()) ?? {}) ? 'materialized view' : 'table';
}
