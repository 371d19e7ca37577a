/** Errors as PostgreSQL's clients know them: by SQLSTATE. */
import { BusyError, errorBody, type ErrorCode } from '../../../lib/errors.js';

export const STATES = {
  protocolViolation: '08P01',
  unsupported: '0A000',
  outOfRange: '22003',
  datetimeOverflow: '22008',
  divisionByZero: '22012',
  badEncoding: '22021',
  badValue: '22023',
  badText: '22P02',
  badBinary: '22P03',
  notNull: '23502',
  inTransaction: '25001',
  readOnly: '25006',
  noTransaction: '25P01',
  failedTransaction: '25P02',
  noStatement: '26000',
  unauthorized: '28000',
  badPassword: '28P01',
  noCursor: '34000',
  noSavepoint: '3B001',
  noDatabase: '3D000',
  noSchema: '3F000',
  conflict: '40001',
  outcomeUnknown: '40003',
  invalidQuery: '42000',
  forbidden: '42501',
  syntax: '42601',
  ambiguousColumn: '42702',
  noColumn: '42703',
  noObject: '42704',
  grouping: '42803',
  noFunction: '42883',
  noTable: '42P01',
  noParameter: '42P02',
  duplicateCursor: '42P03',
  duplicateStatement: '42P05',
  duplicateSchema: '42P06',
  duplicateTable: '42P07',
  busy: '53000',
  outOfMemory: '53200',
  tooManyConnections: '53300',
  limit: '54000',
  cancelled: '57014',
  shutdown: '57P01',
  // Class 08 would make a pool drop a connection that is sound.
  unavailable: '58000',
  internal: 'XX000',
  badData: 'XX001',
} as const;

export type State = keyof typeof STATES;

export class PgError extends Error {
  constructor(
    readonly state: State,
    message: string,
    /** Drivers know some errors by the name of the function that raises them in PostgreSQL. */
    readonly routine?: string,
  ) {
    super(message);
  }
}

/** The connection ends after it. */
export class FatalError extends PgError {}

const BY_CODE: Readonly<Record<ErrorCode, State>> = {
  INVALID_QUERY: 'invalidQuery',
  BAD_DATA: 'badData',
  UNSUPPORTED: 'unsupported',
  NOT_FOUND: 'noObject',
  UNAUTHENTICATED: 'unauthorized',
  FORBIDDEN: 'forbidden',
  CONFLICT: 'conflict',
  LIMIT_EXCEEDED: 'limit',
  UNAVAILABLE: 'unavailable',
  INTERNAL: 'internal',
};

/** By the first line of the message. */
const FINER: readonly (readonly [ErrorCode, RegExp, State])[] = [
  ['INVALID_QUERY', /^(Parser Error|Expected )/, 'syntax'],
  ['INVALID_QUERY', /^Out of Range Error|^Conversion Error.*(out of range|Overflow)/, 'outOfRange'],
  ['INVALID_QUERY', /^Conversion Error/, 'badText'],
  ['INVALID_QUERY', /^[\w ]+ Error: Division by zero/i, 'divisionByZero'],
  ['INVALID_QUERY', /^Binder Error: Ambiguous reference to column/, 'ambiguousColumn'],
  ['INVALID_QUERY', /^Binder Error: (Referenced column|.* does not have a column named)/, 'noColumn'],
  ['INVALID_QUERY', /^Binder Error: .*must appear in the GROUP BY/, 'grouping'],
  ['INVALID_QUERY', /^Catalog Error: \w+ Function with name|^Binder Error: No function matches/, 'noFunction'],
  ['INVALID_QUERY', /^(Catalog Error: )?(Table|View) .*does not exist/, 'noTable'],
  ['INVALID_QUERY', /^Schema .*does not exist/, 'noSchema'],
  ['INVALID_QUERY', /^Catalog .*does not exist/, 'noObject'],
  ['CONFLICT', /^(The )?schema .*already exists/i, 'duplicateSchema'],
  ['CONFLICT', /already exists/, 'duplicateTable'],
  ['INVALID_QUERY', /NOT NULL/, 'notNull'],
  ['INVALID_QUERY', /^(Invalid Input Error|There is no time zone)/, 'badValue'],
  ['LIMIT_EXCEEDED', /ran past its timeout_ms/, 'cancelled'],
  ['LIMIT_EXCEEDED', /^Out of Memory/i, 'outOfMemory'],
];

export function toPgError(error: unknown): PgError {
  if (error instanceof PgError) return error;
  const { code, message } = errorBody(error);
  if (error instanceof BusyError) return new PgError('busy', message);
  const [line = ''] = message.split('\n', 1);
  const finer = FINER.find(([of, pattern]) => of === code && pattern.test(line));
  return new PgError(finer?.[2] ?? BY_CODE[code], message);
}
