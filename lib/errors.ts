export const ERROR_CODES = [
  'INVALID_QUERY',
  'BAD_DATA',
  'UNSUPPORTED',
  'NOT_FOUND',
  'UNAUTHENTICATED',
  'FORBIDDEN',
  'CONFLICT',
  'LIMIT_EXCEEDED',
  'UNAVAILABLE',
  'INTERNAL',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** An error as it travels in replies, messages and job records. */
export interface ErrorBody {
  readonly code: ErrorCode;
  readonly message: string;
}

/** An error with a stable code, whose message is meant for the user. */
export class NunatakError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.name = 'NunatakError';
  }
}

/** A limit on load, such as a full queue. Unlike one on size, it lets the same request through later. */
export class BusyError extends NunatakError {
  constructor(
    message: string,
    readonly retryAfterSeconds = 1,
  ) {
    super('LIMIT_EXCEEDED', message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Anything that we did not raise on purpose is `INTERNAL`. */
export function errorBody(error: unknown): ErrorBody {
  return { code: error instanceof NunatakError ? error.code : 'INTERNAL', message: messageOf(error) };
}

/** Whether a system call failed with one of these codes, such as `ENOENT`. */
export function hasErrorCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}

/** A handler that turns the failure of a system call on a user's files into `BAD_DATA`. */
export function unreadable(what: string): (error: unknown) => never {
  return (error) => {
    if (!hasErrorCode(error, 'ENOENT', 'ENOTDIR', 'EISDIR', 'EACCES', 'EPERM', 'EIO', 'ELOOP', 'ESTALE')) throw error;
    throw new NunatakError('BAD_DATA', `Cannot read ${what}: ${messageOf(error)}`);
  };
}

/** A handler that does without what is damaged, or of a kind that cannot be read. */
export function unlessUnusable(error: unknown): undefined {
  if (error instanceof NunatakError && (error.code === 'BAD_DATA' || error.code === 'UNSUPPORTED')) return undefined;
  throw error;
}
