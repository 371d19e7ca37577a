import { LineFault } from './faults.js';
import { surveyCsv } from './survey-csv.js';
import { surveyJson } from './survey-json.js';
import type { FileSyntax, Survey, SurveyRequest } from './survey.js';
import { type Bytes, countLines, decoded, EncodingFault, isGzip, lookAhead, unpacked } from './text-stream.js';

/** By the bytes that a file begins with, in hexadecimal. */
const BYTE_ORDER_MARKS = Object.entries({ efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' });
const WORKBOOK = /^(504b0304|d0cf11e0)/;

export interface SurveyedFile {
  /** Absent for a file that holds nothing. */
  readonly survey?: Survey;
  readonly isGzipped: boolean;
  readonly encoding: string;
}

export interface FileRequest extends SurveyRequest {
  readonly kind: FileSyntax['kind'];
  /** Told of the bytes as they are unpacked. It may throw. */
  readonly count: (bytes: number) => void;
}

/** Reads all of a file once. */
export async function surveyFile(location: string, stored: Bytes, request: FileRequest): Promise<SurveyedFile> {
  const { first, all } = await lookAhead(stored, () => true);
  const isGzipped = first.some(isGzip);
  async function* counted(): Bytes {
    for await (const chunk of isGzipped ? unpacked(all, location) : all) {
      request.count(chunk.length);
      yield chunk;
    }
  }
  const bytes = await lookAhead(counted(), () => true);
  const magic = bytes.first[0]?.toString('hex', 0, 4) ?? '';
  // The mark comes before the option, so that one table can have files with and without it.
  const encoding =
    BYTE_ORDER_MARKS.find(([mark]) => magic.startsWith(mark))?.[1] ?? request.options.encoding ?? 'utf-8';
  const texts = checkedText(bytes.all, encoding, WORKBOOK.test(magic))[Symbol.asyncIterator]();
  try {
    const survey = await (request.kind === 'csv' ? surveyCsv : surveyJson)(
      { [Symbol.asyncIterator]: () => texts },
      request,
    );
    return { survey, isGzipped, encoding };
  } catch (error) {
    throw error instanceof LineFault ? error.in(location) : error;
  } finally {
    await texts.return?.();
  }
}

async function* checkedText(bytes: Bytes, encoding: string, isWorkbook: boolean): AsyncIterable<string> {
  let [line, endsInReturn] = [1, false];
  const notText = (at: number): LineFault => {
    const advice = isWorkbook
      ? 'The file is a workbook or a zip archive. Save it as CSV, or unpack it.'
      : 'Set the table option encoding, such as to windows-1252 for Excel\'s "CSV", or to utf-16le.';
    return new LineFault(at, `is not text in ${encoding}. ${advice}`);
  };
  try {
    for await (const text of decoded(bytes, encoding)) {
      // Text in UTF-16 can pass for UTF-8, with a NUL after each letter.
      if (line === 1 && /^[^\r\n]*\0/.test(text)) throw notText(1);
      line += countLines(text) - Number(endsInReturn && text.startsWith('\n'));
      endsInReturn = text.endsWith('\r');
      yield text;
    }
  } catch (error) {
    throw error instanceof EncodingFault ? notText(line + countLines(error.before)) : error;
  }
}
