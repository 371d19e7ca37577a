/** A file's bytes as text: fetched in turn, unpacked and decoded. */
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { Range } from '../../basics/ranges.js';
import { hasErrorCode, messageOf, NunatakError } from '../../errors.js';

/** Every reader asks for the same ranges, so that caches know them again. */
const GRID_BYTES = 2 * 1024 ** 2;
const FETCHED_AHEAD = 3;
/** Parsing so much takes a few milliseconds, for which nothing else runs. */
const PIECE_BYTES = 128 * 1024;

type FetchRange = (range: Range) => Promise<Buffer>;
export type Bytes = AsyncIterable<Buffer>;

/** The bytes are not text in the encoding. `before` is the text between the last piece and the fault, or near it. */
export class EncodingFault extends Error {
  constructor(readonly before: string) {
    super('The text is in another encoding');
  }
}

export async function* storedBytes(fetch: FetchRange, size: number, [from, to]: Range = [0, size]): Bytes {
  const ahead: Promise<Buffer>[] = [];
  let next = from - (from % GRID_BYTES);
  try {
    for (let offset = next; offset < to; offset += GRID_BYTES) {
      for (; next < to && ahead.length < FETCHED_AHEAD; next += GRID_BYTES) {
        const fetched = fetch([next, Math.min(size, next + GRID_BYTES)]);
        // Its failure is heard when its turn comes.
        fetched.catch(() => undefined);
        ahead.push(fetched);
      }
      const bytes = await ahead.shift();
      if (bytes) yield bytes.subarray(Math.max(0, from - offset), to - offset);
    }
  } finally {
    await Promise.allSettled(ahead);
  }
}

export function isGzip(first: Buffer): boolean {
  return first[0] === 0x1f && first[1] === 0x8b;
}

export async function* unpacked(bytes: Bytes, location: string): Bytes {
  const source = Readable.from(bytes, { objectMode: false });
  try {
    yield* pipeline(source, createGunzip({ chunkSize: PIECE_BYTES }), () => undefined) as Bytes;
  } catch (error) {
    if (!hasErrorCode(error, 'Z_BUF_ERROR', 'Z_DATA_ERROR')) throw error;
    throw new NunatakError('BAD_DATA', `${location} is a gzip file that is cut short or damaged: ${messageOf(error)}`);
  }
}

/** A byte order mark stays in the text, so that offsets in UTF-8 are those in the file. */
export async function* decoded(bytes: Bytes, encoding = 'utf-8'): AsyncIterable<string> {
  const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
  let isFirst = true;
  const decode = (piece?: Buffer): string => {
    try {
      const text = decoder.decode(piece, { stream: piece !== undefined });
      isFirst = false;
      return text;
    } catch {
      const text = new TextDecoder(encoding).decode(piece, { stream: true });
      // The piece may begin with the end of a character.
      throw new EncodingFault(text.slice(0, Math.max(0, text.indexOf('\ufffd', isFirst ? 0 : 3))));
    }
  };
  for await (const chunk of bytes)
    for (let at = 0; at < chunk.length; at += PIECE_BYTES) yield decode(chunk.subarray(at, at + PIECE_BYTES));
  yield decode();
}

/** The part of a stream that lies in a range. */
export async function* partOf(bytes: Bytes, [from, to]: Range): Bytes {
  let offset = 0;
  for await (const chunk of bytes) {
    if (offset + chunk.length > from) yield chunk.subarray(Math.max(0, from - offset), to - offset);
    offset += chunk.length;
    if (offset >= to) return;
  }
}

/** Takes items until `isEnough` says so of one, and gives them beside a stream of all the items. */
export async function lookAhead<T>(
  items: AsyncIterable<T>,
  isEnough: (item: T) => boolean,
): Promise<{ first: T[]; isAll: boolean; all: AsyncIterable<T> }> {
  const iterator = items[Symbol.asyncIterator]();
  const first: T[] = [];
  let next = await iterator.next();
  for (; !next.done; next = await iterator.next()) {
    first.push(next.value);
    if (isEnough(next.value)) break;
  }
  async function* all(): AsyncIterable<T> {
    try {
      yield* first;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { first, isAll: next.done === true, all: all() };
}

export function countLines(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}
