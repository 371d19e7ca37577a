import { memoize } from '../../../lib/basics/memoize.js';
import { isSliceOver, nextSlice, repeatInSlices } from '../../../lib/basics/time-slices.js';
import { LAKE } from '../../../lib/sql/views.js';
import { type Bounds, parseValue } from '../../../lib/tables/bounds.js';
import type { Relation } from '../../../lib/tables/catalogs/catalog.js';
import { lookupRelation } from '../../../lib/tables/catalogs/lookup-relation.js';
import { SYSTEM_SCHEMA } from '../../../lib/tables/catalogs/names.js';
import type { Cell } from '../../../lib/tables/lookup-table.js';
import { mayMatch } from '../../../lib/tables/predicate.js';

/** Each column's name, its type in DuckDB, and its value for one item. */
export type SystemColumns<Item> = Readonly<Record<string, readonly [string, (item: Item) => Cell | undefined]>>;

export const TIME = 'TIMESTAMP WITH TIME ZONE';

const PAGE_ROWS = 128;

/** A table with a row for each item. The items are asked for once, and only if it is scanned. */
export function systemTable<Item>(
  name: string,
  definition: SystemColumns<Item>,
  items: () => Promise<readonly Item[]> | readonly Item[],
): Relation {
  const columns = Object.entries(definition).map(([column, [type]]) => ({ name: column, type }));
  const values = Object.values(definition).map(([, value]) => value);
  // Items may change while the query runs, and every scan must see the same rows.
  const allRows = memoize(async () => {
    const all = await items();
    const rows: Cell[][] = [];
    await repeatInSlices(all.length, undefined, (at) =>
      rows.push(values.map((value) => value(all[at] as Item) ?? null)),
    );
    return rows;
  });
  return lookupRelation({
    name: { catalog: LAKE, schema: SYSTEM_SCHEMA, name },
    columns,
    async *pages({ predicate }, { signal }) {
      const isWanted = (row: readonly Cell[]): boolean =>
        mayMatch(predicate, 1, (column) => boundsOf(columns[column]?.type ?? '', row[column]));
      const rows = await allRows();
      for (let start = 0; start < rows.length; start += PAGE_ROWS) {
        if (isSliceOver()) await nextSlice(signal);
        const page = rows.slice(start, start + PAGE_ROWS);
        yield page.some(isWanted) ? page : [];
      }
    },
  });
}

/** Items that cost something to make, and the cells that they are known to share. */
export interface ItemGroup<Item> {
  readonly known: Readonly<Record<string, Cell>>;
  readonly items: () => Promise<readonly Item[]>;
}

/** Like `systemTable`, but a group's items are asked for only if a scan may want them. */
export function groupedSystemTable<Item>(
  name: string,
  definition: SystemColumns<Item>,
  groups: () => Promise<readonly ItemGroup<Item>[]>,
): Relation {
  const columns = Object.entries(definition).map(([column, [type]]) => ({ name: column, type }));
  const rowOf = (item: Item): Cell[] => Object.values(definition).map(([, value]) => value(item) ?? null);
  const allGroups = memoize(async () =>
    (await groups()).map(({ known, items }) => ({ known, rows: memoize(async () => (await items()).map(rowOf)) })),
  );
  return lookupRelation({
    name: { catalog: LAKE, schema: SYSTEM_SCHEMA, name },
    columns,
    async *pages({ predicate }) {
      for (const { known, rows } of await allGroups()) {
        const bounds = columns.map((column) => boundsOf(column.type, known[column.name]));
        yield mayMatch(predicate, 1, (column) => bounds[column]) ? await rows() : [];
      }
    },
  });
}

/** A time as DuckDB prints it, which is the form that can rule out rows. */
export function timeCell(time: string | number | null | undefined): Cell {
  return time === null || time === undefined
    ? null
    : new Date(time).toISOString().replace('T', ' ').replace('Z', '+00');
}

function boundsOf(type: string, cell: Cell | undefined): Bounds | undefined {
  if (cell === null) return { nulls: 1 };
  const value = typeof cell === 'string' || typeof cell === 'number' ? parseValue(type, `${cell}`) : undefined;
  return value === undefined ? undefined : { min: value, max: value, nulls: 0 };
}
