import { tokenize } from '../../../../lib/sql/parsing/tokens.js';
import { type Asker, BASE_TABLES, type BaseTable } from './contents.js';
import { FUNCTIONS, PREFIX } from './functions.js';
import { INFORMATION, TABLES } from './tables.js';
import { INFORMATION_SCHEMA } from './translate.js';

export interface Definitions {
  readonly baseTables: readonly BaseTable[];
  /** Each comes after those that it uses. */
  readonly statements: readonly string[];
}

/** What has to be made for a query with these words. Making all of the catalog would take longer than most queries do. */
export function definitionsFor(words: ReadonlySet<string>, asker: Asker): Definitions {
  const [baseTables, statements, seen] = [[] as BaseTable[], [] as string[], new Set<string>()];
  const add = (statement: string): void => {
    for (const { text } of tokenize(statement)) visit(text);
    statements.push(statement);
  };
  const visit = (word: string): void => {
    if (seen.has(word)) return;
    seen.add(word);
    const name = word.slice(PREFIX.length);
    const macro = word.startsWith(PREFIX) && Object.hasOwn(FUNCTIONS, name) ? FUNCTIONS[name] : undefined;
    if (macro) add(`CREATE MACRO ${word} ${typeof macro === 'string' ? macro : macro(asker)}`);
    if (Object.hasOwn(BASE_TABLES, word)) baseTables.push(word as BaseTable);
    if (Object.hasOwn(TABLES, word)) add(`CREATE VIEW ${word} AS ${TABLES[word]}`);
  };
  for (const word of words) visit(word);
  if (words.has(INFORMATION_SCHEMA)) {
    statements.push(`CREATE SCHEMA ${INFORMATION_SCHEMA}`);
    for (const [name, sql] of Object.entries(INFORMATION))
      if (words.has(name)) add(`CREATE VIEW ${INFORMATION_SCHEMA}."${name}" AS ${sql}`);
  }
  return { baseTables, statements };
}

export function isCatalogTable([first = '', second, third]: readonly string[]): boolean {
  if (second === undefined) return Object.hasOwn(TABLES, first);
  return first === INFORMATION_SCHEMA && Object.hasOwn(INFORMATION, second) && third === undefined;
}
