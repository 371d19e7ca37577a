import type { Level, Principal } from '../../access/principal.js';
import { may, type Target, targetsOf } from '../../access/rights.js';
import { memoize } from '../../basics/memoize.js';
import type { CatalogReader } from './catalog.js';
import { keyOf, meaningsOf } from './names.js';

/**
 * A user's rights of one level in one catalog. A name in a right means what it would in a query: the schema or table of that
 * very spelling, or else the only one that differs from it by case. So a right never covers two namesakes.
 */
export class Clearance {
  readonly coversAll: boolean;
  private readonly targets: Target[];

  constructor(
    principal: Principal,
    level: Level,
    catalog: string,
    private readonly reader: CatalogReader,
  ) {
    this.coversAll = may(principal, level, [catalog]);
    this.targets = targetsOf(principal, level).filter(([first = '']) => keyOf(first) === keyOf(catalog));
  }

  /** Names are spelled as the catalog spells them. It is asked only about those that some right spells another way. */
  async covers(schema: string, table?: string): Promise<boolean> {
    if (this.coversAll) return true;
    const written = await this.tablesIn(schema);
    if (written.has(undefined) || written.has(table)) return true;
    if (table === undefined) return false;
    const alike = [...written].filter((each) => each !== undefined && keyOf(each) === keyOf(table));
    if (alike.length === 0) return false;
    const names = (await this.reader.entries(schema)).map(({ name }) => name);
    return alike.some((each = '') => means(each, table, names));
  }

  /** The catalog as if it held nothing else. What is not covered is never opened. */
  restrict(): CatalogReader {
    const { reader } = this;
    if (this.coversAll) return reader;
    const reaches = async (schema: string): Promise<boolean> => (await this.tablesIn(schema)).size > 0;
    return {
      schemas: async (wanted) => (this.targets.length > 0 ? keep(await reader.schemas(wanted), reaches) : []),
      entries: async (schema) =>
        (await reaches(schema)) ? keep(await reader.entries(schema), ({ name }) => this.covers(schema, name)) : [],
      load: async (schema, name) => ((await this.covers(schema, name)) ? reader.load(schema, name) : undefined),
    };
  }

  /** The tables that rights name in a schema, as they write them. `undefined` stands for a right on the whole schema. */
  private readonly tablesIn = memoize(async (schema: string): Promise<Set<string | undefined>> => {
    const within = await keep(this.targets, async ([, written = '']) => {
      if (written === schema) return true;
      return keyOf(written) === keyOf(schema) && means(written, schema, await this.reader.schemas(written));
    });
    return new Set(within.map(([, , table]) => table));
  });
}

function means(written: string, name: string, names: readonly string[]): boolean {
  const [first, second] = meaningsOf(written, names);
  return first === name && second === undefined;
}

async function keep<T>(items: readonly T[], isKept: (item: T) => Promise<boolean>): Promise<T[]> {
  const kept: T[] = [];
  for (const item of items) if (await isKept(item)) kept.push(item);
  return kept;
}
