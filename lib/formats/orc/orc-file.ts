/** An ORC file's columns and stripes, and the work that decodes them. */
import { clamp, present, sum } from '../../basics/collections.js';
import { lengthOf, type Range } from '../../basics/ranges.js';
import { isSliceOver, nextSlice } from '../../basics/time-slices.js';
import { LIMITS } from '../../limits.js';
import { type Decodable, type FileSource, GROUP_ROWS, type Stripe } from '../columns/decodable.js';
import { corrupt, FileFault, unsupported } from '../columns/faults.js';
import type { Compression } from './codecs.js';
import { Message } from './message.js';
import { type OrcColumn, parseSchema } from './schema.js';
import { boundsOf, decodedBytesOf, fitsNanoseconds, storedBytesOf, type Writer } from './statistics.js';
import { type OrcJob, StripeStreams } from './stripe-streams.js';
import { MAGIC, readTail, unpackMessage } from './tail.js';

const PROLEPTIC_GREGORIAN = 2;
/** Wide rows make shorter row groups, so that one column of a group takes about this much memory. */
const GROUP_BYTES = 32 * 1024 * 1024;
const MOST_GROUPS = 4096;
/** Nothing is denser than a run of bits, which has 1,040 of them in two bytes. */
const MOST_ROWS_PER_BYTE = 520;
const LEAST_CHUNK_BYTES = 4;

interface OrcStripe extends Stripe {
  readonly streams: Range;
  readonly footerBytes: number;
}

interface OrcFile extends Decodable {
  jobsFor(stripe: number, positions: readonly number[], read: FileSource['read']): Promise<OrcJob[]>;
}

/** `end` is some of the file's last bytes, and at least 256 if it has them. */
export async function openOrc(source: FileSource, end: Buffer): Promise<OrcFile> {
  const { compression, writerVersion, footer, stripeStatistics, contentEnd } = await readTail(source, end);
  const [types, totals, places] = [footer.messages(4), footer.messages(7), footer.messages(3)];
  if (types.length * places.length > LIMITS.stripeColumns) {
    const what = `has ${places.length} stripes of ${types.length} columns`;
    throw new FileFault(`${what}, which is more than ${LIMITS.stripeColumns} together`, 'LIMIT_EXCEEDED');
  }
  const { columns, hasRootStruct } = parseSchema(types, (index) => fitsNanoseconds(totals[index]));
  const writer = { isJava: !footer.number(9), version: writerVersion };
  const isJulian = writer.isJava && footer.number(11) !== PROLEPTIC_GREGORIAN && !source.isOfTableFormat;

  const stripes: OrcStripe[] = [];
  let free = MAGIC.length;
  for (const [index, place] of places.entries()) {
    if (isSliceOver()) await nextSlice();
    const bytes = stripeStatistics.length === places.length ? stripeStatistics[index] : undefined;
    const statistics = bytes ? new Message(bytes).messages(1) : places.length === 1 ? totals : [];
    const stripe = stripeOf(place, columns, statistics.length === types.length ? statistics : [], writer);
    if (stripe.streams[0] < free || (free = stripe.streams[1] + stripe.footerBytes) > contentEnd)
      throw corrupt('its footer places a stripe outside the file, or over another');
    if (stripe.rows > 0) stripes.push(stripe);
  }
  const rows = sum(stripes, (stripe) => stripe.rows);
  if (rows !== (footer.number(6) ?? 0) || !Number.isSafeInteger(rows))
    throw corrupt('its stripes do not have the rows that its footer counts');
  if (rows > 0 && columns.length === 0) throw unsupported('has rows without columns');
  // A query that decodes no column would never find out, and would count those rows without end.
  const growth = compression.kind === 0 ? 1 : Math.ceil(compression.blockBytes / LEAST_CHUNK_BYTES);
  if (stripes.some((stripe) => stripe.rows > MOST_ROWS_PER_BYTE * growth * lengthOf(stripe.streams)))
    throw corrupt('a stripe claims more rows than its bytes can hold');
  return fileOf(columns, stripes, { compression, hasRootStruct, isJava: writer.isJava, isJulian });
}

/** Apart from `openOrc`, so that it does not keep the footer's bytes alive. */
function fileOf(
  columns: readonly OrcColumn[],
  stripes: readonly OrcStripe[],
  traits: { compression: Compression; hasRootStruct: boolean; isJava: boolean; isJulian: boolean },
): OrcFile {
  return {
    columns,
    stripes,
    async jobsFor(index, positions, read) {
      const { rows, groupRows, streams, footerBytes } = present(stripes[index], 'a stripe');
      if (footerBytes > LIMITS.orcMetadataBytes)
        throw corrupt(`a stripe's footer claims to be ${footerBytes} bytes long`);
      const footer = await unpackMessage(await read(streams[1], footerBytes), traits.compression);
      const stripe = new StripeStreams(footer, streams);
      return positions.map((position) =>
        stripe.jobFor(position, present(columns[position], 'a column'), { ...traits, rows, groupRows }),
      );
    },
  };
}

function stripeOf(
  place: Message,
  columns: readonly OrcColumn[],
  statistics: readonly Message[],
  writer: Writer,
): OrcStripe {
  const [offset = 0, indexBytes = 0, dataBytes = 0, footerBytes = 0, rows = 0] = [1, 2, 3, 4, 5].map((field) =>
    place.number(field),
  );
  const statisticsOf = (index: number): Message | undefined => statistics[index];
  const decoded = columns.map((column) => decodedBytesOf(column, statisticsOf));
  const stored = columns.map((column) => storedBytesOf(column, statisticsOf));
  const weights = stored.some((bytes) => bytes > 0) ? stored : decoded;
  const whole = sum(weights, (weight) => weight) || 1;
  const widest = decoded.reduce((most, bytes) => Math.max(most, bytes), dataBytes);
  const groups = clamp(Math.ceil(Math.max(rows / GROUP_ROWS, widest / GROUP_BYTES)), 1, MOST_GROUPS);
  return {
    rows,
    groupRows: Math.ceil(rows / groups),
    streams: [offset, offset + indexBytes + dataBytes],
    footerBytes,
    columns: columns.map((column, position) => ({
      bytes: Math.ceil((dataBytes * (weights[position] ?? 0)) / whole),
      decodedBytes: decoded[position],
      ...boundsOf(column, statistics[column.index], rows, writer),
    })),
  };
}
