/** What is needed to edit a Parquet footer, which is in Thrift's compact protocol. */

/** After the footer: its length, and the magic word. */
export const TRAILER_BYTES = 8;
export const PARQUET_MAGIC = Buffer.from('PAR1');

export function trailerOf(footer: Uint8Array): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32LE(footer.length);
  return Buffer.concat([length, PARQUET_MAGIC]);
}

/** How Thrift writes a length. */
export function varInt(value: number): number[] {
  return value < 128 ? [value] : [128 + (value % 128), ...varInt(Math.floor(value / 128))];
}

/** How Thrift writes a count of rows, which it takes for a signed number. */
export function zigZag(count: number): number[] {
  return varInt(2 * count);
}
