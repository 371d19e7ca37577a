/** What may stand at the cursor. */
import type { CompleterResult } from 'node:readline';
import { unique } from '../../../lib/basics/collections.js';
import { SETTING_NAMES } from '../../../lib/protocol/settings.js';
import { foldName, quoteName } from '../../../lib/sql/quote.js';
import { type Token, tokenize, unquote } from '../../../lib/sql/parsing/tokens.js';
import { printable } from '../output/render.js';
import { COMMAND_NAMES } from './commands.js';
import type { Names } from './names.js';

const VERBS =
  `alter analyze cache cancel create delete describe drop explain from insert merge optimize pivot refresh reset select
  set show summarize truncate undrop unpivot update use vacuum values with`.split(/\s+/);
const BEFORE_TABLE =
  /^(FROM|JOIN|INTO|UPDATE|TABLE|VIEW|DESCRIBE|SUMMARIZE|OPTIMIZE|VACUUM|ANALYZE|TRUNCATE|(UN)?PIVOT)$/;
/** What ends a FROM clause, after which a comma no longer leads to a table. */
const AFTER_TABLES = /^(SELECT|WHERE|GROUP|HAVING|QUALIFY|WINDOW|ORDER|LIMIT|SET|VALUES)$/;
const PLAIN_NAME = /^[A-Za-z_\P{ASCII}][\w$\P{ASCII}]*$/u;
/** Each table has to be opened for its columns. */
const MOST_TABLES = 20;

interface Offer {
  /** Quoted where they need it. */
  readonly names?: readonly string[];
  /** Written in the case that was typed. */
  readonly words?: readonly string[];
}

/** `before` and `after` are the statement's text around the cursor. Gives the candidates, and the text that they would replace. */
export async function complete(before: string, after: string, names: Names): Promise<CompleterResult> {
  const [command] = /^\s*\\\S*$/.exec(before) ?? [];
  if (command) return [COMMAND_NAMES.filter((name) => name.startsWith(command.trim())), command.trim()];

  // With a letter at the cursor, the last token is what is being typed. In a comment it is none.
  const probe = `${before.replace(/^\s*\\d\s/, 'DESCRIBE ').replace(/^\s*\\d[tn]\s/, 'USE ')}x`;
  const lead = [...tokenize(probe)];
  const last = lead.pop();
  if (!isName(last) || last.end < probe.length) return [[], ''];
  const typed = last.text.slice(0, -1);

  lead.splice(0, lead.findLastIndex(({ text }) => text === ';') + 1);
  const qualifier: string[] = [];
  while (lead.at(-1)?.text === '.' && isName(lead.at(-2))) qualifier.unshift(unquote(lead.splice(-2)[0]?.text ?? ''));
  const tail = [...tokenize(after)];
  const end = tail.findIndex(({ text }) => text === ';');
  const statement = [...lead, ...tail.slice(0, end < 0 ? undefined : end)];
  const [offer, reserved] = await Promise.all([
    offerFor(lead, qualifier, statement, typed, names),
    names.reservedWords(),
  ]);
  return [matching(offer, typed, reserved), typed];
}

async function offerFor(
  lead: readonly Token[],
  qualifier: readonly string[],
  statement: readonly Token[],
  typed: string,
  names: Names,
): Promise<Offer> {
  const all = async (...lists: Promise<string[]>[]): Promise<string[]> => (await Promise.all(lists)).flat();
  const opening = lead.map(({ word }) => word).join(' ');
  if (opening === '' && qualifier.length === 0) return { words: typed === '' ? [] : VERBS };
  if (/^(RE)?SET$/.test(opening)) return { names: SETTING_NAMES };
  const schemas = (): Promise<string[]> =>
    all(names.schemas(qualifier), ...(qualifier.length > 0 ? [] : [names.catalogs()]));
  if (/^(USE|SHOW \w+ (FROM|IN))$/.test(opening)) return { names: await schemas() };
  if (leadsToTable(lead, lead.length)) return { names: await all(names.tables(qualifier), schemas()) };

  const tables = tablesIn(statement);
  if (qualifier.length > 0) {
    const named = tables.find(({ alias }) => foldName(alias) === foldName(qualifier.join('.')));
    return { names: await names.columns(named?.path ?? qualifier) };
  }
  // The columns of a SELECT are typed before its FROM.
  const paths = tables.length > 0 ? tables.map(({ path }) => path) : (await names.tables([])).map((name) => [name]);
  const [columns, words] = await Promise.all([
    all(...(paths.length > MOST_TABLES ? [] : paths).map((path) => names.columns(path))),
    typed === '' ? [] : all(names.keywords(), names.functions()),
  ]);
  return { names: columns, words };
}

function isName(token: Token | undefined): token is Token {
  return token !== undefined && (token.text.startsWith('"') || PLAIN_NAME.test(token.text));
}

/** Whether a table's name is due at an index. */
function leadsToTable(tokens: readonly Token[], index: number): boolean {
  const previous = tokens[index - 1];
  if (previous?.text !== ',') return BEFORE_TABLE.test(previous?.word ?? '');
  const clause = tokens.findLast(
    ({ word, depth }, at) =>
      at < index &&
      (depth < previous.depth || (depth === previous.depth && (word === 'FROM' || AFTER_TABLES.test(word)))),
  );
  return clause?.word === 'FROM';
}

/** Each with the word that follows it, which is its alias if it has one. */
function tablesIn(tokens: readonly Token[]): { path: string[]; alias: string }[] {
  return tokens.flatMap((first, start) => {
    if (!isName(first) || !leadsToTable(tokens, start)) return [];
    const path = [unquote(first.text)];
    let at = start + 1;
    for (; tokens[at]?.text === '.' && isName(tokens[at + 1]); at += 2) path.push(unquote(tokens[at + 1]?.text ?? ''));
    return [{ path, alias: unquote(tokens[tokens[at]?.word === 'AS' ? at + 1 : at]?.text ?? '') }];
  });
}

function matching({ names = [], words = [] }: Offer, typed: string, reserved: readonly string[]): string[] {
  const isQuoted = typed.startsWith('"');
  const start = foldName(isQuoted ? typed.slice(1).replaceAll('""', '"') : typed);
  const fits = (name: string): boolean => foldName(name).startsWith(start) && printable(name) === name;
  const spelt = names.filter(fits).map((name) => {
    const isPlain = !isQuoted && PLAIN_NAME.test(name) && !reserved.includes(foldName(name));
    return isPlain ? typed + name.slice(typed.length) : quoteName(name);
  });
  const cased = (isQuoted ? [] : words.filter(fits)).map((word) => {
    const rest = word.slice(typed.length);
    return typed + (typed === typed.toUpperCase() ? rest.toUpperCase() : rest);
  });
  return unique([...spelt.sort(), ...cased.sort()]);
}
