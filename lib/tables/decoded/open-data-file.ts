/** Tells a data file's format by its bytes. One that DuckDB cannot read is given the footer that it would have in Parquet. */
import type { Decodable, FileSource } from '../../formats/columns/decodable.js';
import { naming } from '../../formats/columns/faults.js';
import { formatByEnding } from '../files/data-files.js';
import { readEnd, readFooterBytes } from '../parquet/footer-bytes.js';
import { type Footer, parseFooter } from '../parquet/parquet-footer.js';

interface DataFileHead {
  /** A Parquet footer, from which DuckDB can learn the columns. */
  readonly bytes: Uint8Array;
  readonly decoded?: DecodedFile;
}

/** Its stripes are the footer's row groups. */
export interface DecodedFile extends Decodable {
  readonly footer: Footer;
}

type StoredFormat = 'parquet' | 'orc' | 'avro';

export const MAGIC_BYTES = 4;

/** By a file's first bytes. */
export function formatByMagic(start: Buffer): StoredFormat | undefined {
  const magic = start.toString('latin1', 0, MAGIC_BYTES);
  if (magic === 'PAR1' || magic === 'PARE') return 'parquet';
  return magic.startsWith('ORC') ? 'orc' : magic === 'Obj\x01' ? 'avro' : undefined;
}

/** Fails with `BAD_DATA` or `UNSUPPORTED`, naming the file. */
export async function openDataFile(name: string, source: FileSource): Promise<DataFileHead> {
  const { size } = source;
  const read: FileSource['read'] = (offset, length) => source.read(offset, length);
  const end = await readEnd(size, read);
  // The ending only decides which format's words the fault is told in.
  const format = (await formatOf(source, end)) ?? formatByEnding(name);
  if (format !== 'orc' && format !== 'avro') return { bytes: await readFooterBytes(name, size, read, end) };
  const opening =
    format === 'orc'
      ? import('../../formats/orc/orc-file.js').then(({ openOrc }) => openOrc(source, end))
      : import('../../formats/avro/data-file.js').then(({ openAvro }) => openAvro(source));
  const file = await opening.catch(naming(name));
  const bytes = (await import('../../formats/columns/parquet-metadata.js')).footerBytes(file.columns, []);
  const rowGroups = file.stripes.map(({ rows, columns }) => ({ rows, chunks: columns }));
  return {
    bytes,
    decoded: { ...file, footer: { ...parseFooter(name, bytes).footer, rowGroups, decodedFrom: format } },
  };
}

export async function readFooterOf(name: string, source: FileSource): Promise<{ footer: Footer; bytes: Uint8Array }> {
  const { bytes, decoded } = await openDataFile(name, source);
  return { footer: decoded?.footer ?? parseFooter(name, bytes).footer, bytes };
}

/** The end spares most files a second request. */
async function formatOf(source: FileSource, end: Buffer): Promise<StoredFormat | undefined> {
  if (formatByMagic(end.subarray(-MAGIC_BYTES)) === 'parquet') return 'parquet';
  if (end.length === source.size) return formatByMagic(end);
  // The postscript's last field, with its tag and length.
  if (end.toString('latin1', end.length - 8, end.length - 1) === '\x82\xf4\x03\x03ORC') return 'orc';
  return formatByMagic(await source.read(0, MAGIC_BYTES));
}
