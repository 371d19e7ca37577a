/**
 * Iceberg's `fixed[n]` is Parquet's FIXED_LEN_BYTE_ARRAY, which DuckDB cannot write, and PyIceberg takes nothing else for it. So
 * DuckDB writes such a column as BYTE_ARRAY, and its pages are then rewritten without the length in front of each value.
 * Numbers are those of fields and enumerations in parquet.thrift.
 */
import { rename } from 'node:fs/promises';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { present } from '../../../lib/basics/collections.js';
import { loadZstandard } from '../../../lib/formats/codecs.js';
import { PARQUET_MAGIC, trailerOf } from '../../../lib/formats/parquet-format.js';
import { writeStreamTo } from '../../../lib/service/scratch.js';
import { readFooterBytes, type ReadRange } from '../../../lib/tables/parquet/footer-bytes.js';
import { cursorOver } from '../../../lib/tables/parquet/thrift.js';
import { readingFile } from './local-file.js';
import { isFalseAt, numberAt, readStruct, setNumber, type Struct, structsAt, writeStruct } from './thrift-tree.js';

const FILE = { schema: 2, rowGroups: 4 };
const ELEMENT = { type: 1, length: 2, repetition: 3, children: 5 };
const GROUP = { columns: 1, offset: 5, compressed: 6 };
const CHUNK = { metadata: 3, indexes: [4, 5, 6, 7] };
const COLUMN = { type: 1, codec: 4, plain: 6, compressed: 7, data: 9, dictionary: 11, statistics: 12, sizes: 16 };
const STATISTICS = { bounds: [1, 2, 5, 6], areExact: [7, 8] };
const PAGE = { type: 1, plain: 2, compressed: 3, checksum: 4, data: 5, encoding: 2 };
const [FIXED_LEN_BYTE_ARRAY, GZIP, PLAIN, DICTIONARY_PAGE, REQUIRED, REPEATED] = [7, 2, 0, 2, 0, 2];
const LENGTH_BYTES = 4;
const BUFFER_BYTES = 1024 * 1024;

interface Column {
  readonly element: Struct;
  /** How many runs of levels, of repetition and of definition, come before a data page's values. */
  readonly levelRuns: number;
}

/** The file must be compressed with zstd and have no bloom filters. `lengths` has an entry for each leaf. */
export async function makeFixed(
  path: string,
  lengths: readonly (number | undefined)[],
  signal: AbortSignal,
): Promise<void> {
  const rewritten = `${path}.fixed`;
  await readingFile(path, (read, size) =>
    writeStreamTo(rewritten, rewrite(read, size, lengths), { highWaterMark: BUFFER_BYTES, signal }),
  );
  await rename(rewritten, path);
}

async function* rewrite(
  read: ReadRange,
  size: number,
  lengths: readonly (number | undefined)[],
): AsyncGenerator<Buffer> {
  const footer = readStruct(cursorOver(await readFooterBytes('A new file', size, read)));
  const columns = columnsOf(structsAt(footer, FILE.schema));
  yield PARQUET_MAGIC;
  let end = PARQUET_MAGIC.length;
  for (const group of structsAt(footer, FILE.rowGroups)) {
    const groupStart = end;
    for (const [at, chunk] of structsAt(group, GROUP.columns).entries()) {
      const metadata = present(structsAt(chunk, CHUNK.metadata)[0], "a chunk's metadata");
      const data = present(numberAt(metadata, COLUMN.data), 'an offset');
      const start = numberAt(metadata, COLUMN.dictionary) ?? data;
      const stored = await read(start, present(numberAt(metadata, COLUMN.compressed), 'a size'));
      const length = lengths[at];
      const pages =
        length === undefined
          ? [stored.subarray(0, data - start), stored.subarray(data - start)]
          : await rewriteChunk(stored, metadata, present(columns[at], 'a column'), length);
      const bytes = Buffer.concat(pages);
      if (start < data) setNumber(metadata, COLUMN.dictionary, end);
      setNumber(metadata, COLUMN.data, end + (start < data ? (pages[0]?.length ?? 0) : 0));
      setNumber(metadata, COLUMN.compressed, bytes.length);
      for (const id of CHUNK.indexes) chunk.delete(id);
      end += bytes.length;
      yield bytes;
    }
    if (group.has(GROUP.offset)) setNumber(group, GROUP.offset, groupStart);
    if (group.has(GROUP.compressed)) setNumber(group, GROUP.compressed, end - groupStart);
  }
  const bytes = writeStruct(footer);
  yield Buffer.concat([bytes, trailerOf(bytes)]);
}

function columnsOf(elements: readonly Struct[]): Column[] {
  let next = 0;
  const walk = (above: readonly number[]): Column[] => {
    const element = present(elements[next++], 'an element');
    const path = [...above, numberAt(element, ELEMENT.repetition) ?? REQUIRED];
    const children = numberAt(element, ELEMENT.children);
    if (children) return Array.from({ length: children }, () => walk(path)).flat();
    return [{ element, levelRuns: Number(path.includes(REPEATED)) + Number(path.some((it) => it !== REQUIRED)) }];
  };
  return walk([]);
}

/** Gives the pages, each with its header. Node 20 cannot compress with zstd, and each chunk may have a codec of its own. */
async function rewriteChunk(stored: Buffer, metadata: Struct, column: Column, length: number): Promise<Buffer[]> {
  const unpack = await loadZstandard();
  const pages: Buffer[] = [];
  let plainBytes = 0;
  for (const cursor = cursorOver(stored); cursor.offset < stored.length;) {
    const header = readStruct(cursor);
    const start = cursor.offset;
    cursor.offset += present(numberAt(header, PAGE.compressed), 'a size');
    const size = present(numberAt(header, PAGE.plain), 'a size');
    let page = Buffer.from(unpack(stored.subarray(start, cursor.offset), size));
    if (page.length !== size) throw new Error('A page of a new file cannot be unpacked');
    if (numberAt(header, PAGE.type) === DICTIONARY_PAGE) page = withoutLengths(page, 0, length);
    else if (present(numberAt(structsAt(header, PAGE.data)[0], PAGE.encoding), 'a page of version 1') === PLAIN)
      page = withoutLengths(page, column.levelRuns, length);
    const compressed = await promisify(gzip)(page);
    setNumber(header, PAGE.plain, page.length);
    setNumber(header, PAGE.compressed, compressed.length);
    header.delete(PAGE.checksum);
    const head = writeStruct(header);
    plainBytes += head.length + page.length;
    pages.push(Buffer.concat([head, compressed]));
  }
  setNumber(column.element, ELEMENT.type, FIXED_LEN_BYTE_ARRAY);
  setNumber(column.element, ELEMENT.length, length);
  setNumber(metadata, COLUMN.type, FIXED_LEN_BYTE_ARRAY);
  setNumber(metadata, COLUMN.codec, GZIP);
  setNumber(metadata, COLUMN.plain, plainBytes);
  metadata.delete(COLUMN.sizes);
  // A bound that was cut short is no value of the new type.
  const [statistics] = structsAt(metadata, COLUMN.statistics);
  if (STATISTICS.areExact.some((id) => isFalseAt(statistics, id)))
    for (const id of [...STATISTICS.bounds, ...STATISTICS.areExact]) statistics?.delete(id);
  return pages;
}

function withoutLengths(page: Buffer<ArrayBuffer>, levelRuns: number, length: number): Buffer<ArrayBuffer> {
  let from = 0;
  for (let run = 0; run < levelRuns; run++) from += LENGTH_BYTES + page.readUInt32LE(from);
  let to = from;
  for (; from < page.length; from += LENGTH_BYTES + length, to += length) {
    if (page.readUInt32LE(from) !== length) throw new Error(`A page holds a value that is not ${length} bytes long`);
    page.copyWithin(to, from + LENGTH_BYTES, from + LENGTH_BYTES + length);
  }
  return page.subarray(0, to);
}
