/** Turns a query of PostgreSQL's catalog into DuckDB's dialect. */
import { foldName } from '../../../../lib/sql/quote.js';
import { tokenize, unquote } from '../../../../lib/sql/parsing/tokens.js';
import { PgError } from '../errors.js';
import { PG_LIMITS } from '../limits.js';
import { readBoolean } from '../values/strings.js';
import { FUNCTIONS, KEYWORDS, PREFIX, SHARED_NAMES } from './functions.js';
import { join, type Piece, piecesOf, WORD } from './pieces.js';
import { TABLES } from './tables.js';

/** DuckDB lets nothing be made in its own `information_schema`. */
export const INFORMATION_SCHEMA = 'pg_information';

export interface SettingChange {
  readonly name: string;
  readonly value: string;
  readonly isLocal: boolean;
}

export interface Translated {
  readonly sql: string;
  /** Every name and word in it. */
  readonly words: ReadonlySet<string>;
  /** Whether it names anything of the catalog's. */
  readonly asksCatalog: boolean;
  /** What it does with `set_config`. It throws for calls that could not be carried out. */
  readonly changes: () => SettingChange[];
}

/** A bracket that is open. */
interface Level {
  /** Its place in the output. */
  readonly at: number;
  /** `select` or `from`, if the latest clause in it is one of those. */
  clause?: string;
  /** What follows the bracket that closes it. */
  readonly ending?: string;
}

const OWN_NAMES = Object.keys(FUNCTIONS).filter((name) => !SHARED_NAMES.test(name));
const SIGNS = new RegExp(String.raw`\b(pg_\w+|information_schema|reg(class|type)|${OWN_NAMES.join('|')})\b`, 'i');
const REFERENCE = /^reg(class|type|namespace|proc)$/;
/** A bracket after one of these opens an operand, and not the arguments of a call. */
const NO_FUNCTION =
  /^(select|distinct|where|and|or|not|on|when|then|else|case|by|in|as|from|having|i?like|between|is)$/;
const COMPARES = /^([=<>!]|in|not|between)$/;
const TYPES: Readonly<Record<string, string>> = {
  oid: 'uinteger',
  name: 'varchar',
  jsonb: 'json',
  int2vector: 'smallint[]',
  oidvector: 'uinteger[]',
};
const RENAMED: Readonly<Record<string, string>> = {
  json_build_object: 'json_object',
  jsonb_build_object: 'json_object',
  btrim: 'trim',
};

/** A quick test, which says yes too often. */
export function mayAskCatalog(sql: string): boolean {
  return SIGNS.test(sql);
}

export function translate(sql: string): Translated {
  const input = piecesOf(sql);
  const { output, asksCatalog } = new Translation(input);
  const translated = join(output).trim();
  const words = new Set([...tokenize(translated)].map(({ text }) => (text.startsWith('"') ? unquote(text) : text)));
  return { sql: translated, words, asksCatalog, changes: () => changesIn(input.map(({ text }) => text)) };
}

class Translation {
  readonly output: Piece[] = [];
  asksCatalog = false;
  private readonly levels: Level[] = [{ at: -1 }];
  /** By the piece that closes a bracket: where that was opened. */
  private readonly openers = new Map<Piece, number>();
  private references = 0;
  private at = 0;

  constructor(private readonly input: readonly Piece[]) {
    for (let piece; (piece = input[this.at]); this.at++) this.add(piece);
  }

  private get level(): Level {
    return this.levels.at(-1) ?? { at: -1 };
  }

  private ahead(count: number): string {
    return this.input[this.at + count]?.text ?? '';
  }

  private textAt(at: number): string {
    return this.output[at]?.text ?? '';
  }

  private add(piece: Piece): void {
    const { output, level } = this;
    const [{ text, gap }, last] = [piece, this.textAt(output.length - 1)];
    if (/^(select|from|where|group|order|having)$/.test(text)) level.clause = text;
    if (text === '::' || (text === 'as' && this.textAt(level.at - 1) === 'cast')) return this.cast(piece);
    if (text === 'information_schema' && this.ahead(1) === '.') {
      this.asksCatalog = true;
      if (this.ahead(3) === '(') this.at++;
      else output.push({ text: INFORMATION_SCHEMA, gap });
    } else if (this.ahead(1) === '(' && last !== '.' && WORD.test(text)) this.call(piece, last);
    else if (KEYWORDS.test(text) && !/^(\.|as)$/.test(last)) output.push({ text: `${this.own(text)}()`, gap: ' ' });
    else {
      this.asksCatalog ||= Object.hasOwn(TABLES, unquote(text));
      if (/^[([]$/.test(text)) this.levels.push({ at: output.length });
      const closed = /^[)\]]$/.test(text) && this.levels.length > 1 ? this.levels.pop() : undefined;
      output.push(closed?.ending ? { text: text + closed.ending, gap } : piece);
      if (closed) this.openers.set(piece, closed.at);
    }
  }

  private own(name: string): string {
    this.asksCatalog ||= !SHARED_NAMES.test(name);
    return PREFIX + name;
  }

  private call({ text, gap }: Piece, last: string): void {
    const { output, level } = this;
    const isOwn = Object.hasOwn(FUNCTIONS, text);
    if (text === 'pg_get_keywords') {
      this.asksCatalog = true;
      this.at += 2;
    }
    const isSeries = text === 'generate_series' && level.clause === 'select';
    const name = isOwn
      ? this.own(text)
      : isSeries
        ? `${PREFIX}series_rows`
        : Object.hasOwn(RENAMED, text)
          ? RENAMED[text]
          : text;
    // Any function can be a table of one row.
    if (level.clause === 'from' && /^(from|,|join)$/.test(last) && (isOwn || text === 'string_to_array')) {
      output.push({ text: `unnest([${name}`, gap: ' ' }, { text: '(', gap: '' });
      this.levels.push({ at: output.length - 1, ending: '])' });
      this.at++;
    } else output.push({ text: name ?? text, gap: isOwn ? ' ' : gap });
  }

  /** At the `::`, or the `AS` of a CAST. */
  private cast(sign: Piece): void {
    const { output } = this;
    const [type, isArray] = [unquote(this.ahead(1)), this.ahead(2) === '['];
    const isCall = sign.text === 'as';
    const length = 1 + (isArray ? 2 : 0) + Number(isCall);
    if (!REFERENCE.test(type) || (isArray && type !== 'regtype') || (isCall && this.ahead(length) !== ')')) {
      output.push(sign);
      if (Object.hasOwn(TYPES, type)) output.push({ text: TYPES[type] ?? type, gap: ' ' });
      if (Object.hasOwn(TYPES, type)) this.at++;
      return;
    }
    if (++this.references > PG_LIMITS.catalogCasts)
      throw new PgError('limit', `A query can have at most ${PG_LIMITS.catalogCasts} casts to regclass and its like`);
    const inner = isCall ? (this.levels.pop()?.at ?? 0) + 1 : this.operandStart();
    const operand = join(output.splice(inner));
    if (isCall) output.length -= 2;
    this.at += length;
    const oid = `${this.own(isArray ? 'regtype_names' : type)}(${operand})`;
    const isFinal = isArray || type === 'regproc' || this.wantsOid();
    output.push({ text: isFinal ? oid : `${PREFIX}${type}_name(${oid})`, gap: ' ' });
  }

  /** A `regclass` is an oid that is shown as a name. Here it has to be one of the two, by what is done with it. */
  private wantsOid(): boolean {
    const [next, around] = [this.ahead(1), this.textAt(this.level.at - 1)];
    if (next === '::' || (next === 'as' && around === 'cast')) return /^(oid|\w*int\w*|reg\w+)$/.test(this.ahead(2));
    if (COMPARES.test(next) || COMPARES.test(this.textAt(this.output.length - 1))) return true;
    return /^(in|array)$/.test(around) || (around.startsWith(PREFIX) && !/format$|quote_/.test(around));
  }

  /** Where the operand begins that the output ends with. */
  private operandStart(): number {
    for (let at = this.output.length - 1; ; at--) {
      const opener = this.openers.get(this.output[at] as Piece);
      if (opener !== undefined) {
        const before = this.textAt(opener - 1);
        at = opener;
        if (this.textAt(opener) === '[' || (WORD.test(before) && !NO_FUNCTION.test(before))) continue;
      }
      if (at < 2 || !/^(\.|::)$/.test(this.textAt(at - 1))) return Math.max(at, 0);
      at--;
    }
  }
}

function changesIn(texts: readonly string[]): SettingChange[] {
  const calls = texts.flatMap((text, at) =>
    text === 'set_config' && texts[at + 1] === '(' ? [texts.slice(at + 2, at + 8)] : [],
  );
  const isAlwaysRun =
    calls.length > 0 && !texts.some((text) => /^(from|where|case|limit|if|coalesce|and|or)$/.test(text));
  return calls.map(([name = '', , value = '', , local = '', end]) => {
    const isLocal = readBoolean(unquote(local));
    if (!isAlwaysRun || end !== ')' || isLocal === undefined || !name.startsWith("'") || !value.startsWith("'"))
      throw new PgError('unsupported', 'set_config takes only constants, in a SELECT without conditions. Use SET.');
    return { name: foldName(unquote(name)), value: unquote(value), isLocal };
  });
}
