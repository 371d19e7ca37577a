/** Thrift's compact protocol as a tree that keeps every field's type, so that a structure can be edited and written again. */
import { readVarInt, readZigZag, readZigZagBigInt } from 'hyparquet/src/thrift.js';
import { varInt, zigZag } from '../../../lib/formats/parquet-format.js';
import { type Cursor, THRIFT } from '../../../lib/tables/parquet/thrift.js';

const { TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT } = THRIFT;
const LONG_LIST = 15;

export type Struct = Map<number, Value>;

type Value =
  | { readonly type: number; readonly fields: Struct }
  | { readonly type: number; readonly itemType: number; readonly items: readonly Value[] }
  | { readonly type: number; readonly bytes: Uint8Array };

export function readStruct(cursor: Cursor): Struct {
  const fields: Struct = new Map();
  for (let [header, id] = [nextByte(cursor), 0]; header !== 0; header = nextByte(cursor)) {
    id = header >> 4 ? id + (header >> 4) : readZigZag(cursor);
    fields.set(id, readValue(cursor, header & 15));
  }
  return fields;
}

export function writeStruct(fields: Struct): Buffer {
  let previous = 0;
  const pieces = [...fields]
    .sort(([a], [b]) => a - b)
    .flatMap(([id, value]) => {
      const header = id - previous < 16 ? [((id - previous) << 4) | value.type] : [value.type, ...zigZag(id)];
      previous = id;
      return [Uint8Array.from(header), writeValue(value)];
    });
  return Buffer.concat([...pieces, Uint8Array.of(0)]);
}

export function numberAt(struct: Struct | undefined, id: number): number | undefined {
  const value = struct?.get(id);
  if (!value || !('bytes' in value)) return undefined;
  return Number(readZigZagBigInt({ view: new DataView(Uint8Array.from(value.bytes).buffer), offset: 0 }));
}

/** It must not be negative. The field keeps its type, and a new one has 32 bits. */
export function setNumber(struct: Struct, id: number, value: number): void {
  struct.set(id, { type: struct.get(id)?.type ?? I32, bytes: Uint8Array.from(zigZag(value)) });
}

export function isFalseAt(struct: Struct | undefined, id: number): boolean {
  return struct?.get(id)?.type === FALSE;
}

/** The structure in a field, or those in its list. */
export function structsAt(struct: Struct, id: number): Struct[] {
  const value = struct.get(id);
  const values = value && 'items' in value ? value.items : [value];
  return values.flatMap((each) => (each && 'fields' in each ? [each.fields] : []));
}

function nextByte(cursor: Cursor): number {
  return cursor.view.getUint8(cursor.offset++);
}

function readValue(cursor: Cursor, type: number): Value {
  if (type === STRUCT) return { type, fields: readStruct(cursor) };
  if (type === LIST) {
    const header = nextByte(cursor);
    const [itemType, length] = [header & 15, header >> 4 === LONG_LIST ? readVarInt(cursor) : header >> 4];
    const stored = itemType === TRUE || itemType === FALSE ? BYTE : itemType;
    return { type, itemType, items: Array.from({ length }, () => readValue(cursor, stored)) };
  }
  const { view, offset: start } = cursor;
  if (type === I16 || type === I32 || type === I64) readZigZagBigInt(cursor);
  const rest = type === BINARY ? readVarInt(cursor) : type === DOUBLE ? 8 : type === BYTE ? 1 : 0;
  cursor.offset += rest;
  return { type, bytes: new Uint8Array(view.buffer, view.byteOffset + start, cursor.offset - start) };
}

function writeValue(value: Value): Uint8Array {
  if ('bytes' in value) return value.bytes;
  if ('fields' in value) return writeStruct(value.fields);
  const { itemType, items } = value;
  const header = (Math.min(items.length, LONG_LIST) << 4) | itemType;
  const length = items.length < LONG_LIST ? [] : varInt(items.length);
  return Buffer.concat([Uint8Array.of(header, ...length), ...items.map(writeValue)]);
}
