/** The end of an ORC file: its postscript, its footer, and the statistics of its stripes. */
import { formatSize } from '../../basics/sizes.js';
import { LIMITS } from '../../limits.js';
import type { FileSource } from '../columns/decodable.js';
import { corrupt, FileFault, unsupported } from '../columns/faults.js';
import { codecOf, type Compression } from './codecs.js';
import { Message } from './message.js';
import { Stream } from './stream.js';

export const MAGIC = 'ORC';
const MAGIC_FIELD = 8000;
const VERSIONS = ['', '0.11', '0.12'];
const DEFAULT_BLOCK_BYTES = 256 * 1024;
/** A chunk's header has 23 bits for its length, and some writers have set more than that. */
const MOST_BLOCK_BYTES = 64 * 1024 * 1024;

interface Tail {
  readonly compression: Compression;
  readonly writerVersion: number;
  readonly footer: Message;
  /** The bytes of a `StripeStatistics` for each stripe, or of none. */
  readonly stripeStatistics: readonly Uint8Array[];
  /** No stripe reaches past it. */
  readonly contentEnd: number;
}

/** `end` is some of the file's last bytes, and at least 256 if it has them. */
export async function readTail(source: FileSource, end: Buffer): Promise<Tail> {
  const { script, length } = postscriptOf(end);
  const version = script.numbers(4).join('.');
  if (!VERSIONS.includes(version)) throw unsupported(`is of the ORC version ${version}`);
  const compression = { kind: script.number(2) ?? 0, blockBytes: script.number(3) ?? DEFAULT_BLOCK_BYTES };
  if (compression.kind !== 0 && (compression.blockBytes < 1 || compression.blockBytes > MOST_BLOCK_BYTES))
    throw corrupt(`its chunks claim to be ${compression.blockBytes} bytes long`);

  const [footerBytes = 0, statisticsBytes = 0] = [script.number(1), script.number(5)];
  const total = length + footerBytes + statisticsBytes;
  if (total > source.size - MAGIC.length || total > LIMITS.orcMetadataBytes)
    throw corrupt(`its footer claims to be ${total} bytes long`);
  const contentEnd = source.size - total;
  const rest = total > end.length ? await source.read(contentEnd, total - end.length) : Buffer.alloc(0);
  const bytes = Buffer.concat([rest, end.subarray(-total)]);
  const footer = await unpackMessage(bytes.subarray(statisticsBytes, -length), compression);
  if (footer.message(10)?.bytes(3)) throw unsupported('is encrypted');
  const stripeStatistics = (await unpackMessage(bytes.subarray(0, statisticsBytes), compression)).all(1);
  return { compression, writerVersion: script.number(6) ?? 0, footer, stripeStatistics, contentEnd };
}

export async function unpackMessage(packed: Buffer, compression: Compression): Promise<Message> {
  const read = (offset: number, length: number): Buffer => packed.subarray(offset, offset + length);
  const bytes = await new Stream(read, [0, packed.length], await codecOf(compression)).whole(LIMITS.orcMetadataBytes);
  if (bytes) return new Message(bytes);
  throw new FileFault(`has more than ${formatSize(LIMITS.orcMetadataBytes)} of metadata`, 'LIMIT_EXCEEDED');
}

function postscriptOf(end: Buffer): { script: Message; length: number } {
  const length = (end.at(-1) ?? 0) + 1;
  const cutShort = new FileFault(
    'is not a valid ORC file: it has no footer, so it is cut short or still being written',
  );
  let script: Message;
  try {
    script = new Message(end.subarray(-length, -1));
  } catch {
    throw cutShort;
  }
  // The first writer put no magic word at the end.
  if (length > end.length || !script.number(1) || (script.text(MAGIC_FIELD) ?? MAGIC) !== MAGIC) throw cutShort;
  return { script, length };
}
