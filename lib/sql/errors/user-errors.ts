import stringWidth from 'string-width';
import { didYouMean } from '../../basics/suggest.js';
import { type ErrorCode, hasErrorCode, NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { withDialectAdvice } from './dialect-advice.js';
import { type Engine, EngineError } from '../engine.js';
import { refusalIn } from './refusal.js';
import { linesOf } from '../parsing/tokens.js';

/** The rest are faults of the query. So is "Not implemented", which DuckDB also says of an unknown time zone or date part. */
const CODES: Readonly<Record<string, ErrorCode>> = {
  'out of memory': 'LIMIT_EXCEEDED',
  'missing extension': 'UNSUPPORTED',
  autoload: 'UNSUPPORTED',
  permission: 'FORBIDDEN',
  io: 'INTERNAL',
  internal: 'INTERNAL',
  fatal: 'INTERNAL',
};

const EXCERPT_WIDTH = 100;

/** What follows these is generated SQL, or advice that a user of ours cannot take. */
const AFTERWORD = /\n+(?:LINE \d+:|Stack Trace:|Possible solutions:|Please try installing|Use "SET )|, or SET \w+=/;

/** Says what DuckDB said, without the generated SQL that it was about. Other errors pass through. */
export function userError(error: unknown, where = ''): unknown {
  return error instanceof EngineError ? inOurWords(withDialectAdvice(error), where) : error;
}

function inOurWords(error: EngineError, where: string): NunatakError {
  if (error.message.startsWith('Max expression depth')) {
    const message = `The query is nested more than ${LIMITS.expressionDepth} operators deep. Break it up with CTEs or lists.`;
    return new NunatakError('LIMIT_EXCEEDED', message);
  }
  const [message = ''] = error.message.split(AFTERWORD);
  const refusal = refusalIn(message.trimEnd());
  if (refusal !== undefined) return new NunatakError('UNSUPPORTED', refusal, { cause: error });
  const code = CODES[error.type.toLowerCase()] ?? 'INVALID_QUERY';
  return new NunatakError(code, `${error.type} Error: ${message.trimEnd()}${where}`, { cause: error });
}

/** The user's own text, from which the statement that DuckDB sees was made. */
export interface Origin {
  readonly text: string;
  /** The index in `text` of a byte of the statement, unless we wrote that part ourselves. */
  indexOf(byte: number): number | undefined;
}

/** Like `userError`, for a statement that was `prefix` followed by the one that `origin` describes. */
export function locatedError(error: unknown, origin: Origin, prefix = ''): unknown {
  if (!(error instanceof EngineError) || error.position === undefined) return userError(error);
  const index = origin.indexOf(error.position - prefix.length);
  if (index === undefined) return userError(error);
  return inOurWords(withDialectAdvice(error, origin.text, index), pointAt(origin.text, index));
}

/** The index of the character that begins at a byte of a text's UTF-8. */
export function indexOfByte(text: string, byte: number): number | undefined {
  const bytes = Buffer.from(text);
  return byte >= 0 && byte <= bytes.length ? bytes.toString('utf8', 0, byte).length : undefined;
}

/** The line and column of a place in a text, and that line with a mark under it. */
export function pointAt(text: string, index: number | undefined): string {
  if (index === undefined) return '';
  const lines = linesOf(text.slice(0, index));
  const before = [...(lines.at(-1) ?? '')];
  const after = [...(linesOf(text.slice(index))[0] ?? '')];
  const shown = (before.length > EXCERPT_WIDTH ? '...' : '') + before.slice(-EXCERPT_WIDTH).join('');
  const rest = after.slice(0, EXCERPT_WIDTH).join('') + (after.length > EXCERPT_WIDTH ? '...' : '');
  const indent = shown.replace(/[^\t]+/g, (run) => ' '.repeat(stringWidth(run)));
  return `\n\nLine ${lines.length}, column ${before.length + 1}:\n${shown}${rest}\n${indent}^`;
}

/** To DuckDB each table is a view, and it offers no other name for an unknown column of a view or a subquery. */
export function withNearestColumn(error: unknown, columnsOf: (table: string) => readonly string[]): unknown {
  if (!(error instanceof NunatakError)) return error;
  const message = error.message.replace(
    /^Binder Error: Values list "(.*)" does not have a column named "(.*)"$/m,
    (_, table: string, column: string) =>
      `Binder Error: Table "${table}" does not have a column named "${column}".${didYouMean(column, columnsOf(table))}`,
  );
  return message === error.message ? error : new NunatakError(error.code, message, { cause: error.cause });
}

export async function tryTimeZone(engine: Engine, timeZone: string): Promise<void> {
  await engine.configure({ TimeZone: timeZone }).catch((cause: unknown) => {
    if (!hasErrorCode(userError(cause), 'INVALID_QUERY', 'UNSUPPORTED')) throw cause;
    throw new NunatakError('INVALID_QUERY', `There is no time zone ${timeZone}. Use a name such as Europe/Paris.`);
  });
}
