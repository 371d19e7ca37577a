import { type ErrorCode, NunatakError } from '../errors.js';
import { LIMITS } from '../limits.js';
import { EngineError } from './engine.js';

const CODES: Readonly<Record<string, ErrorCode>> = {
  'out of memory': 'LIMIT_EXCEEDED',
  'not implemented': 'UNSUPPORTED',
  'missing extension': 'UNSUPPORTED',
  autoload: 'UNSUPPORTED',
  permission: 'FORBIDDEN',
  io: 'INTERNAL',
  internal: 'INTERNAL',
  fatal: 'INTERNAL',
};

const EXCERPT_WIDTH = 100;

/** Says what DuckDB said, without the generated SQL that it was about. Other errors pass through. */
export function userError(error: unknown, where = ''): unknown {
  if (!(error instanceof EngineError)) return error;
  if (error.message.startsWith('Max expression depth')) {
    const message = `The query is nested more than ${LIMITS.expressionDepth} operators deep. Break it up with CTEs or lists.`;
    return new NunatakError('LIMIT_EXCEEDED', message);
  }
  const message = error.message.split(/\n+(?:LINE \d+:|Stack Trace:|Possible solutions:|Please try installing)/)[0];
  const code = CODES[error.type.toLowerCase()] ?? 'INVALID_QUERY';
  return new NunatakError(code, `${error.type} Error: ${message?.trimEnd()}${where}`, { cause: error });
}

/** The user's own text, and the byte in it at which the statement that DuckDB saw begins. */
export interface Origin {
  readonly text: string;
  readonly offset: number;
}

/** Like `userError`, for a statement that was `prefix` followed by the user's own text. */
export function locatedError(error: unknown, origin: Origin, prefix = ''): unknown {
  if (!(error instanceof EngineError) || error.position === undefined) return userError(error);
  return userError(error, pointAt(origin, error.position - prefix.length));
}

/** The line and column of a byte of the statement, and that line with a mark under it. */
export function pointAt({ text, offset }: Origin, position: number): string {
  const bytes = Buffer.from(text);
  if (!(position >= 0 && offset + position <= bytes.length)) return '';
  const lines = bytes.toString('utf8', 0, offset + position).split('\n');
  const before = [...(lines.at(-1) ?? '')];
  const after = bytes.toString('utf8', offset + position).split(/\r?\n/, 1)[0] ?? '';
  const shown = (before.length > EXCERPT_WIDTH ? '...' : '') + before.slice(-EXCERPT_WIDTH).join('');
  const rest = after.length > EXCERPT_WIDTH ? `${after.slice(0, EXCERPT_WIDTH)}...` : after;
  return `\n\nLine ${lines.length}, column ${before.length + 1}:\n${shown}${rest}\n${shown.replace(/[^\t]/gu, ' ')}^`;
}
