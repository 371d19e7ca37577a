import { LineFault } from './faults.js';
import { surveyCsv } from './survey-csv.js';
import { surveyJson } from './survey-json.js';
import type { FileSyntax, Survey, SurveyRequest } from './survey.js';
import { type Bytes, countLines, decoded, EncodingFault, isGzip, lookAhead, unpacked } from './text-stream.js';

export interface SurveyedFile {
  /** Absent for a file that holds nothing. */
  readonly survey?: Survey;
  readonly isGzipped: boolean;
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
  const texts = checkedText(counted(), request.options.encoding)[Symbol.asyncIterator]();
  try {
    const survey = await (request.kind === 'csv' ? surveyCsv : surveyJson)(
      { [Symbol.asyncIterator]: () => texts },
      request,
    );
    return { survey, isGzipped };
  } catch (error) {
    throw error instanceof LineFault ? error.in(location) : error;
  } finally {
    await texts.return?.();
  }
}

async function* checkedText(bytes: Bytes, encoding = 'utf-8'): AsyncIterable<string> {
  let [line, endsInReturn] = [1, false];
  const notText = (at: number): LineFault => {
    const others = 'such as to windows-1252 for Excel\'s "CSV", or to utf-16le for its "Unicode text"';
    return new LineFault(at, `is not text in ${encoding}. Set the table option encoding, ${others}.`);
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
