/**
 * Cuts a few row groups out of a large part, as a Parquet file of their own. DuckDB parses all of a file's footer to read any
 * of it, so with the part's own footer, each window of a result, or slice of a task, would cost time and memory by the size of the whole.
 */
import { deserializeTCompactProtocol, readVarInt, readZigZagBigInt } from 'hyparquet/src/thrift.js';
import { sum } from '../basics/collections.js';
import { TRAILER_BYTES, varInt, zigZag } from '../formats/parquet-format.js';
import { readFooterBytes, type ReadRange } from '../tables/parquet/footer-bytes.js';
import { type RawRowGroup, spanOf } from '../tables/parquet/parquet-footer.js';

interface RowGroup {
  readonly firstRow: number;
  readonly rows: number;
  /** Where its data lies in the part. */
  readonly start: number;
  readonly end: number;
  /** Where its entry in the footer lies in the part. */
  readonly entryStart: number;
  readonly entryEnd: number;
}

export interface PartLayout {
  /** The footer's fields that come before the count of rows, and those after the row groups. */
  readonly before: Uint8Array;
  readonly after: Uint8Array;
  readonly rowGroups: readonly RowGroup[];
}

export interface Excerpt {
  /** The bytes of the part to copy. They keep their offset, with a hole before them. */
  readonly range: { readonly offset: number; readonly length: number };
  /** What follows them, to the end of the file. */
  readonly footer: Buffer;
  /** The number that its first row has in the part. */
  readonly firstRow: number;
}

/** In Thrift's compact protocol: the headers of a field that follows the one before, and of a long list of structs. */
const [NEXT_I32, NEXT_I64, NEXT_LIST, LONG_LIST] = [0x15, 0x16, 0x19, 0xfc];

/** For a file that DuckDB wrote, whose footer begins with the version, the schema, the count of rows and the row groups. */
export async function readLayout(name: string, size: number, read: ReadRange): Promise<PartLayout> {
  const bytes = await readFooterBytes(name, size, read);
  const base = size - TRAILER_BYTES - bytes.length;
  const reader = { view: new DataView(bytes.buffer), offset: 0 };
  const enterField = (header: number): void => {
    if (bytes[reader.offset++] !== header) throw new Error(`The footer of ${name} is not as DuckDB writes it`);
  };
  const enterList = (): number => {
    enterField(NEXT_LIST);
    const length = reader.view.getUint8(reader.offset++) >> 4;
    return length === LONG_LIST >> 4 ? readVarInt(reader) : length;
  };
  enterField(NEXT_I32);
  readVarInt(reader);
  for (let left = enterList(); left > 0; left--) deserializeTCompactProtocol(reader);
  const before = bytes.slice(0, reader.offset);
  enterField(NEXT_I64);
  readZigZagBigInt(reader);

  const rowGroups: RowGroup[] = [];
  for (let [left, firstRow] = [enterList(), 0]; left > 0; left--) {
    const entryStart = base + reader.offset;
    const span = spanOf(deserializeTCompactProtocol(reader) as unknown as RawRowGroup);
    rowGroups.push({ ...span, firstRow, entryStart, entryEnd: base + reader.offset });
    firstRow += span.rows;
  }
  return { before, after: bytes.slice(reader.offset), rowGroups };
}

/** The row groups that hold rows `from` up to `to`. */
export async function excerptOf(layout: PartLayout, from: number, to: number, read: ReadRange): Promise<Excerpt> {
  const kept = layout.rowGroups.filter(({ firstRow, rows }) => firstRow < to && firstRow + rows > from);
  const [first, last] = [kept[0], kept.at(-1)];
  if (!first || !last) throw new Error(`A part has no rows from ${from} to ${to}`);
  const rows = sum(kept, (group) => group.rows);
  const body = Buffer.concat([
    layout.before,
    Uint8Array.of(NEXT_I64, ...zigZag(rows), NEXT_LIST, LONG_LIST, ...varInt(kept.length)),
    await read(first.entryStart, last.entryEnd - first.entryStart),
    layout.after,
  ]);
  const trailer = Buffer.from('....PAR1');
  trailer.writeUInt32LE(body.length);
  return {
    range: { offset: first.start, length: last.end - first.start },
    footer: Buffer.concat([body, trailer]),
    firstRow: first.firstRow,
  };
}
