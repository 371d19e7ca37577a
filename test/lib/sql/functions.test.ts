import { afterAll, expect, it } from 'vitest';
import * as lists from '../../../lib/sql/functions.js';
import { openDuckDb } from '../../support/duckdb.js';

const duckdb = await openDuckDb();
afterAll(() => duckdb.close());

async function functionsWhere(condition: string) {
  const { rows } = await duckdb.answer(`SELECT DISTINCT function_name FROM duckdb_functions() WHERE ${condition}`);
  return new Set(rows.flat() as string[]);
}

const missing = (names: Iterable<string>, from: ReadonlySet<string>) => [...names].filter((name) => !from.has(name));

it("lists exactly DuckDB's aggregates", async () => {
  expect(lists.AGGREGATES).toEqual(await functionsWhere("function_type = 'aggregate'"));
  expect(missing(lists.ORDERLESS_AGGREGATES, lists.AGGREGATES)).toEqual([]);
});

it("lists exactly DuckDB's volatile functions", async () => {
  expect(lists.VOLATILE).toEqual(await functionsWhere("function_type = 'scalar' AND stability = 'VOLATILE'"));
});

it('knows every function whose value lasts only for a query', async () => {
  const fixedBySession = [
    'current_database',
    'current_schema',
    'current_schemas',
    'current_setting',
    'getvariable',
    'in_search_path',
  ];
  const functions = await functionsWhere("stability = 'CONSISTENT_WITHIN_QUERY'");
  expect(missing(functions, lists.READS_CLOCK).sort()).toEqual(fixedBySession);
});

it('knows every macro that reads the clock', async () => {
  const calls = `\\b(${[...lists.READS_CLOCK].join('|')})\\b`;
  const macros = await functionsWhere(`regexp_matches(lower(macro_definition), '${calls}')`);
  expect(macros).toContain('ago');
  expect(missing(macros, lists.READS_CLOCK)).toEqual([]);
});

it('knows every function that makes a time with a zone out of none', async () => {
  const made = await functionsWhere(
    "function_type = 'scalar' AND return_type LIKE '%ZONE%' AND parameter_types::VARCHAR NOT LIKE '%ZONE%'",
  );
  expect(missing(made, lists.READS_CLOCK).sort()).toEqual([...lists.ZONED_FUNCTIONS]);
});

it('allows and forbids only functions that exist', async () => {
  const tableFunctions = await functionsWhere("function_type IN ('table', 'table_macro')");
  expect(missing([...lists.SAFE_TABLE_FUNCTIONS, ...lists.TABLE_FUNCTIONS_OVER_A_TABLE], tableFunctions)).toEqual([]);
  expect(missing(lists.FORBIDDEN_FUNCTIONS, await functionsWhere("function_type IN ('scalar', 'macro')"))).toEqual([]);
});
