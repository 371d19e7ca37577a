import { NunatakError } from '../../errors.js';
import { type Token, unquote } from '../parsing/tokens.js';
import { pointAt } from '../errors/user-errors.js';
import type { Fragment, Name, Path } from './write-statement.js';

const NAME = /^(?:"(?:[^"]|"")+"|(?:[A-Za-z_]|[^\0-\x7f])[^'"]*)$/;

/** Reads tokens from left to right. Their brackets are balanced. */
export class Cursor {
  private at = 0;
  private readonly depth: number;

  /** `end` is where to point when tokens are missing. */
  constructor(
    private readonly sql: string,
    private readonly tokens: Fragment,
    private readonly end = tokens.at(-1)?.end ?? 0,
  ) {
    this.depth = tokens[0]?.depth ?? 0;
  }

  get isDone(): boolean {
    return this.at >= this.tokens.length;
  }

  /** Points at the next token, whenever it is called. */
  get where(): () => string {
    const [sql, index] = [this.sql, this.tokens[this.at]?.start ?? this.end];
    return () => pointAt(sql, index);
  }

  peek(ahead = 0): string {
    return this.tokens[this.at + ahead]?.word ?? '';
  }

  /** Whether these words, with spaces between them, come next. */
  sees(words: string): boolean {
    return words.split(' ').every((word, ahead) => this.peek(ahead) === word);
  }

  /** Passes the first of these phrases that comes next, if one does. */
  takes(...phrases: string[]): boolean {
    const found = phrases.find((words) => this.sees(words));
    this.at += found?.split(' ').length ?? 0;
    return found !== undefined;
  }

  expect(words: string): void {
    if (!this.takes(words)) this.fail(words);
  }

  expectEnd(what = 'the end of the statement'): void {
    if (!this.isDone) this.fail(what);
  }

  fail(expected: string): never {
    throw new NunatakError('INVALID_QUERY', `Expected ${expected}${this.where()}`);
  }

  refuse(message: string): never {
    throw new NunatakError('UNSUPPORTED', `${message}${this.where()}`);
  }

  /** The text of the next token, which must have this form. */
  text(form: RegExp, what: string): string {
    const text = this.tokens[this.at]?.text ?? '';
    if (!form.test(text)) this.fail(what);
    this.at++;
    return text;
  }

  name(what: string): Name {
    const { where } = this;
    return { name: unquote(this.text(NAME, what)), where };
  }

  path(what: string): Path & { path: string[] } {
    const { where } = this;
    const path = [this.name(what).name];
    while (this.takes('.')) path.push(this.name(what).name);
    return { path, where };
  }

  /** What comes before the next of these keywords outside brackets, or before the end. There must be something. */
  until(keywords: RegExp | undefined, what: string): Fragment {
    const first = this.at;
    while (!this.isDone && !(keywords && this.isKeyword(this.at, keywords))) this.at++;
    if (this.at === first) this.fail(what);
    return this.tokens.slice(first, this.at);
  }

  /** What comes before the last of these keywords that stands before the first of `limit`. */
  untilLast(keywords: RegExp, limit: RegExp, what: string): Fragment {
    const first = this.at;
    for (let at = first; at < this.tokens.length && !this.isKeyword(at, limit); at++) {
      if (this.isKeyword(at, keywords)) this.at = at;
    }
    if (this.at === first) this.fail(what);
    return this.tokens.slice(first, this.at);
  }

  /** A cursor for each item of the list in brackets that comes next. A comma may end it. */
  list(what: string): Cursor[] {
    if (!this.takes('(')) this.fail(`${what} in brackets`);
    const items: Cursor[] = [];
    let first = this.at;
    for (let token: Token | undefined; (token = this.tokens[this.at]); this.at++) {
      const isLast = token.depth === this.depth;
      if (!isLast && !(token.depth === this.depth + 1 && token.text === ',')) continue;
      if (this.at > first) items.push(new Cursor(this.sql, this.tokens.slice(first, this.at), token.start));
      else if (!isLast || items.length === 0) this.fail(what);
      first = this.at + 1;
      if (isLast) break;
    }
    this.at++;
    return items;
  }

  /** Reads all of each item of a list. */
  each<T>(what: string, read: (item: Cursor) => T): T[] {
    return this.list(what).map((item) => {
      const value = read(item);
      item.expectEnd('a comma or a closing bracket');
      return value;
    });
  }

  /** A cursor over a fragment that this one has given. */
  over(fragment: Fragment): Cursor {
    return new Cursor(this.sql, fragment);
  }

  /** After a dot or AS it is a name, and IS DISTINCT FROM is an operator. */
  private isKeyword(at: number, keywords: RegExp): boolean {
    const [token, before = ''] = [this.tokens[at], this.tokens[at - 1]?.word];
    if (token?.depth !== this.depth || !keywords.test(token.word)) return false;
    return before !== '.' && before !== 'AS' && !(before === 'DISTINCT' && token.word === 'FROM');
  }
}
