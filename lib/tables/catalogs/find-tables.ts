/** Resolves the names in a query as DuckDB would. */
import pLimit from 'p-limit';
import { unique } from '../../basics/collections.js';
import { memoize } from '../../basics/memoize.js';
import { NunatakError } from '../../errors.js';
import type { TableReference } from '../../sql/parsing/inspect.js';
import type { SchemaName } from '../../sql/lifting/stand-in.js';
import { LOOKUP_TABLES } from '../lookup-table.js';
import type { Table, TableChoice, TimeTravel } from '../table.js';
import type { CatalogSet } from './catalog-set.js';
import type { Relation } from './catalog.js';
import { informationRelation } from './information-schema.js';
import { missingTable } from './missing-table.js';
import { DEFAULT_SCHEMA, INFORMATION_SCHEMA, keyOf, SYSTEM_SCHEMA } from './names.js';

interface WantedTable extends Pick<TableReference, 'path' | 'where'> {
  readonly at?: TimeTravel;
}

const CONCURRENT_LOADS = 8;
const PLAIN_NAME = /^[a-z\d_.]+$/;

/** A table for each reference. Those to one version of one table get the same object, however they name it. */
export function findTables(
  catalogs: CatalogSet,
  wanted: readonly WantedTable[],
  current: SchemaName,
): Promise<Table[]> {
  const finder = new Finder(catalogs, current, wanted);
  const limit = pLimit(CONCURRENT_LOADS);
  const found = wanted.map((reference) => limit(() => finder.table(reference)));
  // The error is that of the first bad name, whichever catalog answers first.
  return Promise.allSettled(found).then(() => Promise.all(found));
}

/** The table or view that a query would find under this name, which is not taken for a look-up table's. */
export function findRelation(
  catalogs: CatalogSet,
  path: readonly string[],
  current: SchemaName,
): Promise<Relation | undefined> {
  return new Finder(catalogs, current, [{ path }]).search(path.slice(0, -1), path.at(-1) ?? '');
}

/** The schemas that what stands before a table's name may mean, the likeliest first. */
export function placesOf(
  catalogs: CatalogSet,
  qualifier: readonly string[],
  current: SchemaName,
): [SchemaName, ...SchemaName[]] {
  const [first, ...rest] = qualifier;
  if (first === undefined) return [current];
  const catalog = catalogs.findCatalog(first);
  const within = { catalog: current.catalog, schema: qualifier.join('.') };
  if (catalog === undefined) return [within];
  if (rest.length > 0) return [{ catalog, schema: rest.join('.') }];
  return [catalog === current.catalog ? current : { catalog, schema: DEFAULT_SCHEMA }, within];
}

class Finder {
  private readonly openers = new Map<Relation, (choice: TableChoice) => Table>();
  private readonly information;
  /** Some catalogs ignore case themselves, and would give one table twice under two spellings, perhaps of two commits. */
  private readonly mayLoadAsSpelled: boolean;

  constructor(
    private readonly catalogs: CatalogSet,
    private readonly current: SchemaName,
    wanted: readonly { readonly path: readonly string[] }[],
  ) {
    this.information = memoize((name: string, catalog?: string) => informationRelation(catalogs, name, catalog));
    const spellings = unique([current.schema, ...wanted.flatMap(({ path }) => path)].flatMap((it) => it.split(/[.$]/)));
    this.mayLoadAsSpelled = unique(spellings.map(keyOf)).length === spellings.length;
  }

  async table({ path, where, at }: WantedTable): Promise<Table> {
    const [qualifier, name = ''] = [path.slice(0, -1), path.at(-1)];
    const lookup = LOOKUP_TABLES.find((each) => keyOf(name).endsWith(`$${each}`));
    const target = lookup === 'rows' ? this.target(qualifier, name.slice(0, -lookup.length - 1)) : undefined;
    const real = target ? undefined : await this.search(qualifier, name);
    const relation = target ?? real ?? (lookup && (await this.search(qualifier, name.slice(0, -lookup.length - 1))));
    if (!relation)
      throw await missingTable(this.catalogs, path, placesOf(this.catalogs, qualifier, this.current), where());
    const open = this.openers.get(relation) ?? memoize((choice: TableChoice) => relation.open(choice));
    this.openers.set(relation, open);
    try {
      return open({ at, lookup: real ? undefined : lookup });
    } catch (error) {
      throw error instanceof NunatakError ? new NunatakError(error.code, error.message + where()) : error;
    }
  }

  /** A statement's own row ids must be its target's, even where another table has the name of that look-up table. */
  private target(qualifier: readonly string[], name: string): Relation | undefined {
    const [{ catalog, schema }] = placesOf(this.catalogs, qualifier, this.current);
    return this.catalogs.targets.find(
      (it) => it.name.catalog === catalog && it.name.schema === schema && it.name.name === name,
    );
  }

  async search(qualifier: readonly string[], name: string): Promise<Relation | undefined> {
    const [place, other] = placesOf(this.catalogs, qualifier, this.current);
    if (keyOf(place.schema) === INFORMATION_SCHEMA) {
      return this.information(keyOf(name), qualifier.length > 1 ? place.catalog : undefined);
    }
    const system = keyOf(place.schema) === SYSTEM_SCHEMA && this.catalogs.systemTable(keyOf(name));
    // A catalog's own table of such a name is reached by its full name, or as one of the current schema.
    if (system) return qualifier.length === 1 && !other ? system : ((await this.loadIfListed(place, name)) ?? system);
    if (qualifier.length > 0 && !other) return this.load(place, name);
    const first = other ? await this.loadIfListed(place, name) : await this.load(place, name);
    const second = other && (await this.loadIfListed(other, name));
    if (first && second && first !== second) {
      const [one, two] = [first, second].map((it) => `${it.name.catalog}.${it.name.schema}.${it.name.name}`);
      throw new NunatakError('INVALID_QUERY', `${qualifier[0]}.${name} could be ${one} or ${two}. Name it in full.`);
    }
    if (first ?? second) return first ?? second;
    // Like DuckDB, look in `main` after the current schema, though not after one that was mistyped.
    const goesOn =
      place.schema !== DEFAULT_SCHEMA && (await this.catalogs.findUsableSchema(place.catalog, place.schema));
    return goesOn ? this.loadIfListed({ ...place, schema: DEFAULT_SCHEMA }, name) : undefined;
  }

  /** For a schema that is only a guess of ours. A catalog may refuse to say that a table is not in one that does not exist. */
  private async loadIfListed({ catalog, schema }: SchemaName, name: string): Promise<Relation | undefined> {
    const found = await this.catalogs.findSchema(catalog, schema);
    return found === undefined ? undefined : this.load({ catalog, schema: found }, name);
  }

  /**
   * A plain name is mostly spelled as its catalog spells it, and then nothing need be listed. Any other is looked for in a
   * listing first, since some catalogs answer a name that they cannot have with an internal error.
   */
  private async load(place: SchemaName, name: string): Promise<Relation | undefined> {
    const asListed = (): Promise<Relation | undefined> => this.loadAsListed(place, name);
    const asSpelled = (): Promise<Relation | undefined> => this.catalogs.reader(place.catalog).load(place.schema, name);
    if (!this.mayLoadAsSpelled) return asListed();
    const isPlain = PLAIN_NAME.test(`${place.schema}.${name}`);
    const first = await (isPlain ? asSpelled() : asListed()).catch(asRefusal);
    if (!(first instanceof NunatakError) && (first || !isPlain)) return first;
    const second = await (isPlain ? asListed() : asSpelled()).catch(asRefusal);
    if (second && !(second instanceof NunatakError)) return second;
    // A refusal may be of a table that exists. It is no reason not to try the name as a look-up table's.
    const refusal = first ?? second;
    if (refusal && !name.includes('$')) throw refusal;
    return undefined;
  }

  private async loadAsListed({ catalog, schema }: SchemaName, wanted: string): Promise<Relation | undefined> {
    const found = await this.catalogs.findSchema(catalog, schema);
    if (found === undefined) return undefined;
    const name = await this.catalogs.findTable({ catalog, schema: found }, wanted);
    return name === undefined ? undefined : this.catalogs.reader(catalog).load(found, name);
  }
}

/** A catalog may forbid a listing and allow a table, or forbid a name that it does not have. */
function asRefusal(error: unknown): NunatakError {
  if (error instanceof NunatakError && ['FORBIDDEN', 'INVALID_QUERY'].includes(error.code)) return error;
  throw error;
}
