/** Arrays of one dimension. */
import type { DuckDBListValue } from '@duckdb/node-api';
import { PgError } from '../errors.js';
import { type Codec, notA, packed, sized, type Value } from './codec.js';

const ELEMENT = /\s*(?:"([^"\\]*(?:\\[^][^"\\]*)*)"\s*|([^\s"\\{},][^"\\{},]*))(?:,(?!\s*$)|$)/y;

export function printArray(codec: Codec, value: Value): string {
  const elements = (value as DuckDBListValue).items.map((item) => {
    if (item === null) return 'NULL';
    const text = codec.print(item);
    return /^(null)?$|[\s"\\{},]/i.test(text) ? `"${text.replace(/["\\]/g, '\\$&')}"` : text;
  });
  return `{${elements.join(',')}}`;
}

export function packArray(codec: Codec, elementOid: number, value: Value): Buffer {
  const { items } = value as DuckDBListValue;
  const head = items.length === 0 ? [0, 0, elementOid] : [1, Number(items.includes(null)), elementOid, items.length, 1];
  const elements = items.flatMap((item) => {
    const bytes = item === null ? undefined : codec.pack(item);
    return bytes ? [int32(bytes.length), bytes] : [int32(-1)];
  });
  return Buffer.concat([...head.map(int32), ...elements]);
}

export function isArrayText(text: string): boolean {
  return /^\s*\{/.test(text) && text.trimEnd().endsWith('}');
}

/** The text of each element. */
export function readArray(text: string): (string | null)[] {
  if (!isArrayText(text)) notA('an array', text);
  const inner = text.trim().slice(1, -1).trim();
  if (inner.startsWith('{')) throw manyDimensions();
  const elements: (string | null)[] = [];
  for (ELEMENT.lastIndex = 0; ELEMENT.lastIndex < inner.length;) {
    const [, quoted, bare = ''] = ELEMENT.exec(inner) ?? notA('an array', text);
    elements.push(quoted?.replace(/\\([^])/g, '$1') ?? (/^null$/i.test(bare.trim()) ? null : bare.trim()));
  }
  return elements;
}

/** The bytes of each element. */
export function unpackArray(bytes: Buffer, elementOid: number): (Buffer | null)[] {
  let at = 0;
  const take = (length: number): Buffer => sized(bytes.subarray(at, (at += Math.max(0, length))), length);
  const next = (): number => take(4).readInt32BE();
  const [dimensions, , oid] = [next(), next(), next()];
  if (dimensions > 1) throw manyDimensions();
  if (oid !== elementOid)
    throw new PgError('badBinary', `its elements have the type ${oid}, and should have ${elementOid}`);
  const [count = 0] = dimensions === 1 ? [next(), next()] : [];
  const elements: (Buffer | null)[] = [];
  while (elements.length < count) {
    const length = next();
    elements.push(length === -1 ? null : take(length));
  }
  sized(bytes, at);
  return elements;
}

function manyDimensions(): PgError {
  return new PgError('unsupported', 'it has several dimensions. Send JSON, and cast that');
}

function int32(value: number): Buffer {
  return packed(4, (bytes) => bytes.writeInt32BE(value));
}
