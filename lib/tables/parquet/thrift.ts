/** Thrift's compact protocol, in which Parquet's footers and indexes are written. */
import { deserializeTCompactProtocol, readVarInt, readZigZag, readZigZagBigInt } from 'hyparquet/src/thrift.js';

export interface Cursor {
  readonly view: DataView;
  offset: number;
}

export const THRIFT = { TRUE: 1, FALSE: 2, BYTE: 3, I16: 4, I32: 5, I64: 6, DOUBLE: 7, BINARY: 8, LIST: 9, STRUCT: 12 };
const { TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT } = THRIFT;
const LONG_LIST = 15;

export function cursorOver(bytes: Uint8Array): Cursor {
  return { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
}

/** A structure, with its fields by number, as `field_1`. */
export function readThrift(source: Uint8Array | Cursor): unknown {
  return deserializeTCompactProtocol(source instanceof Uint8Array ? cursorOver(source) : source);
}

/**
 * Sets to zero, in place, each whole number that `path` leads to: the numbers of fields, through any lists on the way. It
 * keeps its length, with leading zeros, so nothing else moves.
 */
export function zeroNumbers(bytes: Uint8Array, path: readonly number[]): void {
  const cursor = cursorOver(bytes);
  const nextByte = (): number => cursor.view.getUint8(cursor.offset++);
  /** `depth` is how much of the path led here. It is absent off the path. */
  const walk = (type: number, depth: number | undefined): void => {
    const start = cursor.offset;
    if (type === STRUCT) {
      for (let [header, field] = [nextByte(), 0]; (header & 15) !== 0; header = nextByte()) {
        field = header >> 4 ? field + (header >> 4) : readZigZag(cursor);
        walk(header & 15, depth !== undefined && path[depth] === field ? depth + 1 : undefined);
      }
    } else if (type === LIST) {
      const header = nextByte();
      const length = header >> 4 === LONG_LIST ? readVarInt(cursor) : header >> 4;
      const element = [TRUE, FALSE].includes(header & 15) ? BYTE : header & 15;
      for (let index = 0; index < length; index++) walk(element, depth);
    } else if (type === I16 || type === I32 || type === I64) {
      readZigZagBigInt(cursor);
      if (depth === path.length) bytes.fill(0x80, start, cursor.offset)[cursor.offset - 1] = 0;
    } else if (type === BINARY) {
      const length = readVarInt(cursor);
      cursor.offset += length;
    } else cursor.offset += type === DOUBLE ? 8 : type === BYTE ? 1 : 0;
  };
  walk(STRUCT, 0);
}
