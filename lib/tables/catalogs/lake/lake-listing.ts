import { mapInBatches } from '../../../basics/batches.js';
import { groupBy } from '../../../basics/collections.js';
import { memoize } from '../../../basics/memoize.js';
import { errorBody, unreadable } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import { LAKE } from '../../../sql/views.js';
import type { Child, ObjectStore } from '../../../storage/object-store.js';
import { isHidden, tableNameOf } from '../../files/data-files.js';
import type { Head } from '../../iceberg/folder/head.js';
import type { CatalogConfig, Entry } from '../catalog.js';
import { DEFAULT_SCHEMA, keyOf } from '../names.js';
import { SCHEMA_MARK, Shelf } from './flags.js';

export const SCHEMA_ENDING = '.db';
const LOOKS_AT_ONCE = 16;

export interface Located {
  readonly name: string;
  readonly location: string;
  readonly isFolder?: boolean;
  /** The listing that it was found in. A table that was named by a flag has none. */
  readonly shelf?: Shelf;
}

/** The names in a lake, as one statement sees them. Only folders that are in doubt are looked into. */
export class LakeListing {
  constructor(
    readonly config: CatalogConfig,
    private readonly store: ObjectStore,
    private readonly headOf: (name: TableName, location: string) => Promise<Head>,
    private readonly signal: AbortSignal,
  ) {}

  readonly shelf = memoize(
    async (folder: string) =>
      new Shelf(folder, await this.store.children(folder, this.signal).catch(unreadable('the lake'))),
  );

  /** With those that were dropped. Folders whose names differ only by case are one schema. */
  readonly schemaFolders = memoize(async (): Promise<Map<string, Child[]>> => {
    const { lake } = this.config;
    const top = lake === undefined ? [] : (await this.shelf(lake)).children;
    const folders = top.filter((child) => isSchema(child) && !isHidden(child.name));
    const schemaOf = ({ name }: Child): string => name.slice(0, -SCHEMA_ENDING.length);
    const schemas = new Map<string, Child[]>([[DEFAULT_SCHEMA, []]]);
    for (const [key, same] of groupBy(folders, (folder) => keyOf(schemaOf(folder)))) {
      const [spelling = key] = key === DEFAULT_SCHEMA ? [] : same.map(schemaOf).sort();
      schemas.set(spelling, same);
    }
    return schemas;
  });

  /** The first is where a new table goes. */
  async shelves(schema: string): Promise<Shelf[]> {
    const { lake } = this.config;
    const top = schema === DEFAULT_SCHEMA && lake !== undefined ? [lake] : [];
    const folders = (await this.schemaFolders()).get(schema) ?? [];
    return Promise.all([...top, ...folders.map(({ location }) => location)].map((folder) => this.shelf(folder)));
  }

  async schemas(wanted?: string): Promise<string[]> {
    const all = [...(await this.schemaFolders())];
    const asked = all.filter(([schema]) => wanted === undefined || keyOf(schema) === keyOf(wanted));
    const found = await mapInBatches(asked, LOOKS_AT_ONCE, async ([schema, folders]) =>
      (await this.isDropped(schema, folders)) ? [] : [schema],
    );
    return found.flat();
  }

  async entries(schema: string): Promise<Entry[]> {
    const found = await mapInBatches([...(await this.candidates(schema))], LOOKS_AT_ONCE, async ([name, same]) => {
      const kinds = await Promise.all(same.map((each) => this.kindOf(schema, each)));
      return kinds.some(Boolean) ? [{ name, isView: kinds.includes('view') }] : [];
    });
    return found.flat();
  }

  /** What could have this name. Where there is only one, it may yet turn out to be dropped. */
  async find(schema: string, name: string): Promise<Located[]> {
    // A table that was named by a flag does not need the lake.
    const named = schema === DEFAULT_SCHEMA ? this.config.tables.filter((table) => table.name === name) : [];
    if (named.length > 0) return named;
    const same = (await this.candidates(schema)).get(name) ?? [];
    if (same.length < 2) return same;
    const kinds = await Promise.all(same.map((each) => this.kindOf(schema, each)));
    return same.filter((_, index) => kinds[index]);
  }

  /** A table that was named by a flag hides a child. */
  readonly candidates = memoize(async (schema: string): Promise<Map<string, Located[]>> => {
    const named: readonly Located[] = schema === DEFAULT_SCHEMA ? this.config.tables : [];
    const taken = new Set(named.map(({ name }) => keyOf(name)));
    const found = (await this.shelves(schema)).flatMap((shelf) =>
      shelf.children.flatMap((child) => {
        const name = isHidden(child.name) || isSchema(child) ? undefined : tableNameOf(child);
        return name && !taken.has(keyOf(name)) ? [{ ...child, name, shelf }] : [];
      }),
    );
    return groupBy([...named, ...found], ({ name }) => name);
  });

  private async kindOf(schema: string, located: Located): Promise<'table' | 'view' | undefined> {
    const { name, location, shelf, isFolder } = located;
    if (!isInDoubt(located)) return isFolder && shelf?.isView(name) ? 'view' : 'table';
    const { kind } = await this.headOf({ catalog: LAKE, schema, name }, location).catch((error: unknown) => {
      // One damaged table must not hide the others.
      if (errorBody(error).code === 'BAD_DATA') return { kind: 'table' } as const;
      throw error;
    });
    if (kind === 'dropped' || kind === 'uncommitted') return undefined;
    return kind === 'view' ? kind : 'table';
  }

  /** A dropped schema's folder stays for its dropped tables. A table that was created meanwhile keeps the schema too. */
  private async isDropped(schema: string, folders: readonly Child[]): Promise<boolean> {
    const { lake } = this.config;
    if (schema === DEFAULT_SCHEMA || lake === undefined) return false;
    const top = await this.shelf(lake);
    if (folders.some(({ name }) => top.doubtsOf(name).length === 0)) return false;
    const isMarked = (await this.shelves(schema)).some(({ children }) =>
      children.some(({ name }) => name === SCHEMA_MARK),
    );
    return !isMarked && (await this.entries(schema)).length === 0;
  }
}

export function isInDoubt({ name, isFolder, shelf }: Located): boolean {
  return Boolean(isFolder && shelf?.doubtsOf(name).length);
}

export function isSchema({ name, isFolder }: Child): boolean {
  return isFolder && name.endsWith(SCHEMA_ENDING);
}
