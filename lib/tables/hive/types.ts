/** Hive's and DuckDB's notations for a type, read into one tree. */
import { NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { quoteName } from '../../sql/quote.js';
import { MOST_DIGITS } from '../../sql/type-names.js';

export interface Field {
  readonly name: string;
  readonly type: Type;
}

export interface Primitive {
  readonly kind: 'primitive';
  /** DuckDB's. */
  readonly name: string;
  /** Of `char(n)` and `varchar(n)`. */
  readonly length?: number;
  /** It is `char(n)`, whose trailing spaces mean nothing. */
  readonly isPadded?: boolean;
}

export type Type =
  | Primitive
  | { readonly kind: 'list'; readonly element: Type }
  | { readonly kind: 'map'; readonly key: Type; readonly value: Type }
  | { readonly kind: 'struct'; readonly fields: readonly Field[] };

/** With Spark's own names for them. */
const PRIMITIVES = new Map(
  Object.entries({
    BOOLEAN: ['boolean'],
    TINYINT: ['tinyint', 'byte'],
    SMALLINT: ['smallint', 'short'],
    INTEGER: ['int', 'integer'],
    BIGINT: ['bigint', 'long'],
    FLOAT: ['float'],
    DOUBLE: ['double', 'double precision'],
    'DECIMAL(10,0)': ['decimal', 'numeric'],
    VARCHAR: ['string'],
    BLOB: ['binary'],
    DATE: ['date'],
    TIMESTAMP: ['timestamp', 'timestamp_ntz'],
    'TIMESTAMP WITH TIME ZONE': ['timestamp with local time zone'],
  }).flatMap(([name, spellings]) => spellings.map((spelling) => [spelling, name] as const)),
);

export function printType(type: Type): string {
  switch (type.kind) {
    case 'primitive':
      return type.name;
    case 'list':
      return `${printType(type.element)}[]`;
    case 'map':
      return `MAP(${printType(type.key)}, ${printType(type.value)})`;
    case 'struct':
      return `STRUCT(${type.fields.map((field) => `${quoteName(field.name)} ${printType(field.type)}`).join(', ')})`;
  }
}

/** `what` is the column, as a message names it. */
export function unsupportedType(what: string, type: string): NunatakError {
  return new NunatakError('UNSUPPORTED', `${what} has the type ${type.slice(0, 200)}, which is not supported`);
}

export function parseHiveType(text: string, what: string): Type {
  const cursor = new Cursor(text, () => unsupportedType(what, text));
  const read = (depth: number): Type => {
    if (depth > LIMITS.schemaDepth) throw cursor.fail();
    const then = (sign: RegExp): Type => {
      const type = read(depth + 1);
      cursor.expect(sign);
      return type;
    };
    if (cursor.take(/^array\s*</i)) return { kind: 'list', element: then(/^>/) };
    if (cursor.take(/^map\s*</i)) return { kind: 'map', key: then(/^,/), value: then(/^>/) };
    if (!cursor.take(/^struct\s*</i)) return readPrimitive(cursor);
    const fields: Field[] = [];
    do {
      const [, quoted, bare = ''] = cursor.expect(/^(?:`((?:[^`]|``)+)`\s*|([^:<>,`]+)):/);
      fields.push({ name: quoted?.replaceAll('``', '`') ?? bare.trim(), type: read(depth + 1) });
    } while (cursor.take(/^,/));
    cursor.expect(/^>/);
    return { kind: 'struct', fields };
  };
  const type = read(0);
  cursor.expect(/^$/);
  return type;
}

function readPrimitive(cursor: Cursor): Primitive {
  const [, word = '', first, second = '0'] = cursor.expect(/^([a-z_ ]+)(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?/i);
  const [spelling, size, scale] = [word.trim().toLowerCase(), Number(first), Number(second)];
  const name = PRIMITIVES.get(spelling);
  if (name !== undefined && first === undefined) return { kind: 'primitive', name };
  if (name?.startsWith('DECIMAL') && size >= 1 && size <= MOST_DIGITS && scale <= size)
    return { kind: 'primitive', name: `DECIMAL(${size},${scale})` };
  if (!/^(var)?char$/.test(spelling) || !(size >= 1 && size < 2 ** 31)) throw cursor.fail();
  return { kind: 'primitive', name: 'VARCHAR', length: size, isPadded: spelling === 'char' };
}

/** As DuckDB prints the type of a file's column. What is not a list, a map or a struct is taken as one name. */
export function parseStoredType(text: string): Type {
  const unknown = new Error('The type has another form');
  const cursor = new Cursor(text, () => unknown);
  const read = (): Type => {
    let type = readElement();
    while (cursor.take(/^\[\d*\]/)) type = { kind: 'list', element: type };
    return type;
  };
  const then = (sign: RegExp): Type => {
    const type = read();
    cursor.expect(sign);
    return type;
  };
  const readElement = (): Type => {
    if (cursor.take(/^MAP\(/)) return { kind: 'map', key: then(/^,/), value: then(/^\)/) };
    if (!cursor.take(/^STRUCT\(/))
      return { kind: 'primitive', name: cursor.expect(/^"NULL"|^[A-Z][A-Z\d_ ]*(\([\d,]+\))?/)[0] };
    const fields: Field[] = [];
    do {
      const [, quoted, bare = ''] = cursor.expect(/^(?:"((?:[^"]|"")*)"|(\S+)) /);
      fields.push({ name: quoted?.replaceAll('""', '"') ?? bare, type: read() });
    } while (cursor.take(/^,/));
    cursor.expect(/^\)/);
    return { kind: 'struct', fields };
  };
  try {
    return then(/^$/);
  } catch (error) {
    if (error !== unknown) throw error;
    return { kind: 'primitive', name: text };
  }
}

class Cursor {
  constructor(
    private rest: string,
    readonly fail: () => Error,
  ) {}

  take(pattern: RegExp): RegExpExecArray | null {
    this.rest = this.rest.trimStart();
    const match = pattern.exec(this.rest);
    if (match) this.rest = this.rest.slice(match[0].length);
    return match;
  }

  expect(pattern: RegExp): RegExpExecArray {
    const match = this.take(pattern);
    if (!match) throw this.fail();
    return match;
  }
}
