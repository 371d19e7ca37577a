/** How a leaf reads text files: it makes a task's part of each local and plain, and hands that to DuckDB's own readers. */
import pLimit from 'p-limit';
import { allOrNone } from '../../basics/all-or-none.js';
import { hasErrorCode, NunatakError } from '../../errors.js';
import { writeStreamTo } from '../../service/scratch.js';
import { quoteName, quoteText } from '../../sql/quote.js';
import { fileColumn, type FileRead, type OutputColumn, readFilesSql } from '../../sql/read-files.js';
import type { TaskFiles } from '../reading/task-files.js';
import { CsvSyntax, isRow } from './csv-syntax.js';
import { withExactNumbers } from './json-numbers.js';
import { JSON_ARRAY, JSON_LINES } from './json-syntax.js';
import { recordsOf } from './records.js';
import type { FileSyntax } from './survey.js';
import type { TextRead, TextReader, TextShare } from './text-read.js';
import { type Bytes, decoded, partOf, storedBytes, unpacked } from './text-stream.js';

const CONCURRENT_FILES = 8;
const BUFFER_BYTES = 1024 ** 2;
/** What DuckDB allows a JSON object unless it is told more. */
const USUAL_OBJECT_BYTES = 16 * 1024 ** 2;

export async function textReadSql(read: TextRead, columns: readonly OutputColumn[], files: TaskFiles): Promise<string> {
  const limit = pLimit(CONCURRENT_FILES);
  const groups = await allOrNone(read.groups, files.signal, async (group, stopAll) => ({
    ...group,
    reader: (paths: string): string => readerSql(paths, group.reader),
    files: await allOrNone(group.files, stopAll, (share, stop) =>
      limit(() => makeLocal(share, group.reader, files, stop)),
    ),
  }));
  return readFilesSql({ columns, groups });
}

async function makeLocal(
  share: TextShare,
  reader: TextReader,
  files: TaskFiles,
  signal: AbortSignal,
): Promise<FileRead> {
  signal.throwIfAborted();
  const { location, size, version, values, rows } = share;
  const path = reader.way === 'inPlace' ? location : files.scratchPath();
  files.noteScan({ location, size, version }, path, share.storedBytes);
  if (reader.way !== 'inPlace') {
    const text = textOf(share, reader, files);
    const body = reader.way === 'copied' ? text : rewritten(text, reader.syntax, signal);
    await writeStreamTo(path, body, { highWaterMark: BUFFER_BYTES, signal }).catch((error: unknown) => {
      if (!hasErrorCode(error, 'ENOSPC', 'EDQUOT')) throw error;
      const advice = 'Give it more room with --scratch-dir, or set target_task_bytes lower.';
      throw new NunatakError('LIMIT_EXCEEDED', `A leaf's disk has no room for the text of ${location}. ${advice}`);
    });
  }
  return { path, rows, values };
}

/** Offsets in the text are offsets in the file only if that is plain UTF-8. Any other is read from its start. */
function textOf(
  { location, size, version, text }: TextShare,
  { isGzipped, encoding }: TextReader,
  files: TaskFiles,
): Bytes {
  const isPlain = !isGzipped && encoding === 'utf-8';
  const stored = storedBytes(
    (range) => files.readData({ location, size, version }, range),
    size,
    isPlain ? text : undefined,
  );
  if (isPlain) return stored;
  const bytes = isGzipped ? unpacked(stored, location) : stored;
  return partOf(encoding === 'utf-8' ? bytes : asUtf8(bytes, encoding), text);
}

async function* asUtf8(bytes: Bytes, encoding: string): Bytes {
  for await (const text of decoded(bytes, encoding)) yield Buffer.from(text);
}

/** Each row on a line: a JSON object, or all of a row's fields, in quotes and with commas between. */
async function* rewritten(text: Bytes, syntax: FileSyntax, signal: AbortSignal): Bytes {
  if (syntax.kind === 'json') {
    for await (const records of recordsOf(decoded(text), syntax.isArray ? JSON_ARRAY : JSON_LINES, signal)) {
      const objects = records.filter(({ isObject }) => isObject);
      yield Buffer.from(objects.map((it) => `${withExactNumbers(it.text).replace(/[\r\n]/g, ' ')}\n`).join(''));
    }
    return;
  }
  const { dialect } = syntax;
  for await (const records of recordsOf(decoded(text), new CsvSyntax(dialect), signal)) {
    let lines = '';
    for (const record of records) {
      if (!isRow(record, dialect)) continue;
      for (let at = 0; at < dialect.width; at++) {
        const field = record.fields[at] ?? '';
        lines += `${at === 0 ? '"' : '","'}${field.includes('"') ? field.replaceAll('"', '""') : field}`;
      }
      lines += '"\n';
    }
    yield Buffer.from(lines);
  }
}

function readerSql(paths: string, { syntax, way, hasHeader, rowBytes, keys }: TextReader): string {
  const common = "auto_detect = false, hive_partitioning = false, compression = 'uncompressed'";
  if (syntax.kind === 'json') {
    const types = keys.map(([key, type]) => `${quoteName(key)}: ${quoteText(type)}`).join(', ') || "none: 'VARCHAR'";
    const size = `maximum_object_size = ${Math.max(USUAL_OBJECT_BYTES, rowBytes)}`;
    return `read_json(${paths}, ${common}, format = 'newline_delimited', records = true, ${size}, columns = {${types}})`;
  }
  const { delimiter, quote } = way === 'rewritten' ? { delimiter: ',', quote: '"' } : syntax.dialect;
  const options = [
    `header = ${hasHeader}`,
    `delim = ${quoteText(delimiter)}`,
    `quote = ${quoteText(quote)}`,
    `escape = ${quoteText(quote)}`,
    // Told of CRLF, DuckDB finds no row's end at all. Left alone, it goes by the first line break, which is then a row's.
    ...(way !== 'rewritten' && syntax.newline === '\r\n' ? [] : ["new_line = '\\n'"]),
    `max_line_size = ${rowBytes}`,
    `buffer_size = ${2 * rowBytes}`,
    // Threads guess where a row begins, which quotes can mislead even where no field has a line break.
    `parallel = ${way !== 'rewritten' && !syntax.hasQuotes}`,
    `columns = {${Array.from({ length: syntax.dialect.width }, (_, at) => `${fileColumn(at)}: 'VARCHAR'`).join(', ')}}`,
  ];
  return `read_csv(${paths}, ${common}, strict_mode = true, ${options.join(', ')})`;
}
