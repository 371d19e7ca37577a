/** Fetches a Parquet file's footer, in as few requests as it can. */
import { clamp } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import { TRAILER_BYTES } from '../../formats/parquet-format.js';
import { LIMITS } from '../../limits.js';

/** A file this small is read whole, so that a remote one costs a single request. */
const TINY_FILE_BYTES = 64 * 1024;

export type ReadRange = (offset: number, length: number) => Promise<Buffer>;

/** Enough of a file's last bytes to hold most footers, and little beside even one of its columns. */
export async function readEnd(size: number, read: ReadRange): Promise<Buffer> {
  const guess = size <= TINY_FILE_BYTES ? size : clamp(Math.round(size / 512), 4096, TINY_FILE_BYTES);
  return size === 0 ? Buffer.alloc(0) : read(size - guess, guess);
}

/** `known` is what `readEnd` gave, if it has been called. */
export async function readFooterBytes(
  name: string,
  size: number,
  read: ReadRange,
  known?: Buffer,
): Promise<Uint8Array> {
  const bad = (why: string): NunatakError => notParquet(name, why);
  if (size < TRAILER_BYTES + 4) throw bad(size === 0 ? 'it is empty' : 'it is too short');
  let end = known ?? (await readEnd(size, read));
  const magic = end.toString('latin1', end.length - 4);
  if (magic === 'PARE') throw encrypted(name);
  if (magic !== 'PAR1') throw bad('it has no footer, so it is cut short, still being written, or of another format');
  const tail = end.readUInt32LE(end.length - TRAILER_BYTES) + TRAILER_BYTES;
  if (tail > size - 4 || tail > LIMITS.footerBytes) throw bad(`its footer claims to be ${tail} bytes long`);
  if (tail > end.length) end = Buffer.concat([await read(size - tail, tail - end.length), end]);
  // A copy, so that the bounds that point into it do not keep the rest of the first read alive.
  return new Uint8Array(end.subarray(end.length - tail, end.length - TRAILER_BYTES));
}

export function encrypted(name: string): NunatakError {
  return new NunatakError('UNSUPPORTED', `${name} is encrypted, which is not supported`);
}

export function notParquet(name: string, why: string): NunatakError {
  return new NunatakError('BAD_DATA', `${name} is not a valid Parquet file: ${why}`);
}
