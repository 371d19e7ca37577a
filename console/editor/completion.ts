import {
  type Completion,
  type CompletionContext,
  type CompletionResult,
  type CompletionSource,
  completeFromList,
  ifNotIn,
} from '@codemirror/autocomplete';
import { keywordCompletionSource, schemaCompletionSource, type SQLNamespace } from '@codemirror/lang-sql';
import { groupBy } from '../../lib/basics/collections.js';
import type { Catalog, Place, TableName } from '../tables/catalog.js';
import { DIALECT, FUNCTIONS, writeName } from './dialect.js';
import { statementsAt } from './statements.js';

/** Each costs a look-up, the first time. */
const MOST_DESCRIBED = 16;
const NOT_CODE = ['String', 'LineComment', 'BlockComment'];
const NOT_WORDS = [...NOT_CODE, 'QuotedIdentifier', 'CompositeIdentifier', '.'];

export interface CompletionScope {
  readonly catalog: Catalog;
  readonly place: Place;
}

export function completionSources(scope: () => CompletionScope): CompletionSource[] {
  return [
    ifNotIn(NOT_CODE, (context) => completeName(context, scope())),
    ifNotIn(NOT_WORDS, keywordCompletionSource(DIALECT, true)),
    ifNotIn(NOT_WORDS, completeFromList(FUNCTIONS.map((label) => ({ label, type: 'function' })))),
  ];
}

/** Offers all catalogs, schemas and tables, and the columns of the tables that the statement names. */
async function completeName(
  context: CompletionContext,
  { catalog, place }: CompletionScope,
): Promise<CompletionResult | null> {
  const [statement] = statementsAt(context.state.doc.toString(), { from: context.pos, to: context.pos });
  const words = new Set(
    statement?.tokens.map(({ text }) =>
      text
        .replace(/^"(.*)"$/s, '$1')
        .replaceAll('""', '"')
        .toLowerCase(),
    ),
  );
  const { tables } = await catalog.listing().catch(() => ({ tables: [] }));
  const isHere = (table: TableName): boolean => table.catalog === place.catalog && table.schema === place.schema;
  const named = tables.filter(
    (table) => words.has(table.name.toLowerCase()) && (isHere(table) || words.has(table.schema.toLowerCase())),
  );
  const described = await Promise.all(
    named.slice(0, MOST_DESCRIBED).map(async (table) => {
      const columns = await catalog.columns(table).catch(() => []);
      return [
        table,
        columns.map(({ name, type }) => ({ ...completion(name, 'property'), detail: type, boost: 2 })),
      ] as const;
    }),
  );
  const columnsOf = new Map<TableName, Completion[]>(described);

  const level = (own: readonly TableName[], parts: readonly (keyof TableName)[]): Record<string, SQLNamespace> => {
    const [part = 'name', ...rest] = parts;
    const entries = [...groupBy(own, (table) => table[part])].map(([name, members]): [string, SQLNamespace] => {
      const children = rest.length > 0 ? level(members, rest) : members.flatMap((table) => columnsOf.get(table) ?? []);
      // The library takes a bare dot in a key for a step down.
      return [
        name.replaceAll('.', '\\.'),
        { self: completion(name, rest.length > 0 ? 'namespace' : 'class'), children },
      ];
    });
    return Object.fromEntries(entries);
  };
  const schema = {
    ...level(tables, ['catalog', 'schema', 'name']),
    ...level(
      tables.filter((table) => table.catalog === place.catalog),
      ['schema', 'name'],
    ),
    ...level(tables.filter(isHere), ['name']),
  };
  const result = await schemaCompletionSource({ dialect: DIALECT, schema })(context);
  if (!result) return null;
  const [before, opening] = [
    context.state.sliceDoc(result.from - 1, result.from),
    context.state.sliceDoc(result.from, result.from + 1),
  ];
  if (before === '.' || opening === '"') return result;
  return { ...result, options: [...result.options, ...[...columnsOf.values()].flat()] };
}

function completion(name: string, type: string): Completion {
  return { label: name, apply: writeName(name), type, boost: 1 };
}
