/** What CREATE TABLE and ALTER TABLE share. */
import { unquote } from '../parsing/tokens.js';
import type { Cursor } from './cursor.js';
import type { Fragment, PartitionField } from './write-statement.js';

const ENDS_TYPE =
  /^(,|NOT|NULL|DEFAULT|PRIMARY|UNIQUE|CHECK|REFERENCES|CONSTRAINT|COLLATE|GENERATED|AS|USING|COMMENT|FIRST|AFTER)$/;
const STRING = /^'(?:[^']|'')*'$/;
const QUOTED = /^(?:'(?:[^']|'')*'|"(?:[^"]|"")*")$/;
const PLAIN = /^[\w.+-]+$/;
const MOST_WIDTH = 2 ** 31 - 1;

/** A type, and what may follow it in a column's definition. */
export function parseColumnType(cursor: Cursor): { type: Fragment; isRequired: boolean } {
  const type = cursor.until(ENDS_TYPE, 'a type');
  let isRequired = false;
  while (!cursor.isDone && !cursor.sees(',')) {
    if (cursor.takes('NOT NULL')) isRequired = true;
    else if (!cursor.takes('NULL', 'DEFAULT NULL')) cursor.refuse(whyNot(cursor.peek()));
  }
  return { type, isRequired };
}

function whyNot(word: string): string {
  if (word === 'DEFAULT') return 'A column of an Iceberg table of version 2 has no default but NULL';
  if (/^(PRIMARY|UNIQUE|CHECK|REFERENCES|CONSTRAINT)$/.test(word))
    return 'An Iceberg table has no constraint but NOT NULL';
  return `A column takes a type and NOT NULL, and ${word} is not supported`;
}

export function parsePartitioning(cursor: Cursor): PartitionField[] {
  return cursor.each('columns or transforms', (item) => {
    if (item.peek(1) !== '(') return { column: item.path("a column's name").path, transform: 'identity' };
    const [, plain] = /^(IDENTITY|YEAR|MONTH|DAY|HOUR)S?$/.exec(item.peek()) ?? [];
    if (!plain && !/^(BUCKET|TRUNCATE)$/.test(item.peek()))
      item.refuse('The partition transforms are year, month, day, hour, bucket and truncate');
    const name = item.name('a transform').name.toLowerCase();
    const form = plain ? `${name}(column)` : `${name}(number, column)`;
    const [first = item, second, extra] = item.list(form);
    if (extra ?? (plain ? second : !second)) (extra ?? second ?? first).fail(form);
    // Trino has the number last.
    const [width, source] = !second
      ? [undefined, first]
      : /^\d/.test(second.peek())
        ? [second, first]
        : [first, second];
    const transform = width ? `${name}[${parseWidth(width)}]` : (plain ?? '').toLowerCase();
    const { path } = source.path("a column's name");
    source.expectEnd(form);
    return { column: path, transform };
  });
}

function parseWidth(cursor: Cursor): number {
  const [width, expected] = [Number(cursor.peek()), `a whole number from 1 to ${MOST_WIDTH}`];
  if (width < 1 || width > MOST_WIDTH) cursor.fail(expected);
  cursor.text(/^\d+$/, expected);
  cursor.expectEnd(expected);
  return width;
}

export function parseProperties(cursor: Cursor): Record<string, string> {
  return Object.fromEntries(
    cursor.each("'name' = 'value'", (item) => {
      const key = parsePropertyName(item);
      item.expect('=');
      return [key, parseText(item, STRING, 'a string, a number, true or false')];
    }),
  );
}

export function parsePropertyName(cursor: Cursor): string {
  return parseText(cursor, QUOTED, "a property's name");
}

/** Without quotes, `write.parquet.compression-codec` is several tokens. */
function parseText(cursor: Cursor, quoted: RegExp, what: string): string {
  if (quoted.test(cursor.peek())) return unquote(cursor.text(quoted, what));
  let text = cursor.text(PLAIN, what);
  while (/[.+-]$/.test(text) || /^[.-]$/.test(cursor.peek())) text += cursor.text(PLAIN, what);
  return /^(true|false)$/i.test(text) ? text.toLowerCase() : text;
}
