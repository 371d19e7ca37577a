/** Text, bytes, bits and what is written like them. */
import type { DuckDBBlobValue } from '@duckdb/node-api';
import { PgError } from '../errors.js';
import { textOf } from '../wire/requests.js';
import { type Codec, notA, packed, sized, type Value } from './codec.js';

function textCodec(print: (value: Value) => string): Codec {
  return { print, pack: (value) => Buffer.from(print(value)), read: (text) => text, unpack: textOf };
}

export const TEXT = textCodec(String);

/** DuckDB writes NaN and the infinities bare, which no reader of JSON need accept. */
export const JSON_TEXT = textCodec((value) => {
  const json = value as string;
  if (!/NaN|Infinity/.test(json)) return json;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|(-?Infinity|NaN)/g, (all, bare?: string) => (bare ? `"${bare}"` : all));
});

/** Its binary form begins with a version. */
export const JSONB: Codec = { ...JSON_TEXT, unpack: (bytes) => textOf(bytes.subarray(1)) };

export const BOOLEAN: Codec = {
  print: (value) => (value ? 't' : 'f'),
  pack: (value) => Buffer.of(value ? 1 : 0),
  read: (text) => `${readBoolean(text) ?? notA('true or false', text)}`,
  unpack: (bytes) => `${sized(bytes, 1)[0] !== 0}`,
};

export function readBoolean(text: string): boolean | undefined {
  const word = text.trim().toLowerCase();
  return /^(t|true|y|yes|on|1)$/.test(word) || (/^(f|false|n|no|off|0)$/.test(word) ? false : undefined);
}

/** A parameter is read as hexadecimal digits. */
export const BYTES: Codec = {
  print: (value) => `\\x${Buffer.from(BYTES.pack(value)).toString('hex')}`,
  pack: (value) => (value as DuckDBBlobValue).bytes,
  read(text) {
    if (text.startsWith('\\x')) {
      const digits = text.slice(2).replace(/\s/g, '');
      return digits.length % 2 === 0 && !/[^\da-f]/i.test(digits) ? digits : notA('bytes in hexadecimal', text);
    }
    const unescaped = Buffer.from(text)
      .toString('latin1')
      .replace(/\\(\\|[0-3][0-7]{2})?/g, (_, code?: string) =>
        code === '\\'
          ? code
          : String.fromCharCode(parseInt(code ?? notA('bytes: a backslash must be doubled', text), 8)),
      );
    return Buffer.from(unescaped, 'latin1').toString('hex');
  },
  unpack: (bytes) => bytes.toString('hex'),
};

export const UUID: Codec = {
  ...TEXT,
  pack: (value) => Buffer.from(TEXT.print(value).replaceAll('-', ''), 'hex'),
  unpack: (bytes) => sized(bytes, 16).toString('hex'),
};

export const BITS: Codec = {
  ...TEXT,
  pack(value) {
    const bits = TEXT.print(value);
    const bytes = (bits.match(/.{1,8}/g) ?? []).map((eight) => parseInt(eight.padEnd(8, '0'), 2));
    return Buffer.concat([packed(4, (it) => it.writeInt32BE(bits.length)), Buffer.from(bytes)]);
  },
  unpack(bytes) {
    const count = sized(bytes.subarray(0, 4), 4).readInt32BE();
    if (count <= 0) throw new PgError('badBinary', 'it has no bits');
    const body = sized(bytes, 4 + Math.ceil(count / 8)).subarray(4);
    return Array.from(body, (byte) => byte.toString(2).padStart(8, '0'))
      .join('')
      .slice(0, count);
  },
};
