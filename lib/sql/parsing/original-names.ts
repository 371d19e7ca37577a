import { groupBy } from '../../basics/collections.js';
import type { Engine } from '../engine.js';
import type { Query } from './statement.js';
import { type ExpressionSyntax, parseQuery, printQuery, visitSyntax } from './syntax.js';

const MAY_HAVE_CHANGED = /\bSELECT\b|\$\d/;
const CHANGED_PART = /"(BASE_TABLE|TABLE_FUNCTION|PARAMETER)"/;

/**
 * A column without an alias is named by its expression's text, which changes when a table or parameter in it is renamed.
 * Gives the names that the `edited` query's columns have in the `original`.
 */
export async function originalNames(
  engine: Engine,
  names: readonly string[],
  edited: Query,
  original: Query,
): Promise<readonly string[]> {
  if (edited.sql === original.sql || !names.some((name) => MAY_HAVE_CHANGED.test(name))) return names;
  const [before, after] = [await printItems(engine, original), await printItems(engine, edited)];
  const pairs = groupBy(after.keys(), (index) => after[index]);
  return names.map((name) => {
    const indexes = pairs.get(name) ?? [];
    return before[(indexes.length > 1 ? indexes.shift() : indexes[0]) ?? -1] ?? name;
  });
}

/** Every item of a select list that has no alias, and holds a table or a parameter. */
async function printItems(engine: Engine, { sql }: Query): Promise<string[]> {
  const items: ExpressionSyntax[] = [];
  visitSyntax(await parseQuery(engine, sql, true), {
    query(node) {
      if (node.type !== 'SELECT_NODE') return;
      for (const item of node.select_list) if (!item.alias && CHANGED_PART.test(JSON.stringify(item))) items.push(item);
    },
  });
  const select = await parseQuery(engine, 'SELECT 1', true);
  const printed: string[] = [];
  for (const item of items) {
    printed.push((await printQuery(engine, Object.assign(select, { select_list: [item] }))).slice('SELECT '.length));
  }
  return printed;
}
