import type { DuckDBValue } from '@duckdb/node-api';
import { PgError } from '../errors.js';

export type Value = NonNullable<DuckDBValue>;

/** How the values of one type travel. A parameter is read into text that DuckDB casts to that type without loss. */
export interface Codec {
  print(value: Value): string;
  pack(value: Value): Uint8Array;
  read(text: string): string;
  unpack(bytes: Buffer): string;
}

export function packed(length: number, write: (bytes: Buffer) => unknown): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  write(bytes);
  return bytes;
}

export function sized(bytes: Buffer, length: number): Buffer {
  if (bytes.length !== length)
    throw new PgError('badBinary', `it is ${bytes.length} bytes long, and should be ${length}`);
  return bytes;
}

export function notA(what: string, text: string): never {
  throw new PgError('badText', `${JSON.stringify(text.slice(0, 100))} is not ${what}`);
}
