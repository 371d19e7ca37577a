/** Refusals that only rows can show. They pass through DuckDB as its errors, and are told from a user's own by a mark. */
import { quoteText } from '../quote.js';

const MARK = 'Refused by a reader: ';

/** SQL that fails the query with `UNSUPPORTED`. */
export function refusalSql(message: string): string {
  return `error(${quoteText(MARK + message)})`;
}

/** The message that `refusalSql` was given, if DuckDB's is about that. */
export function refusalIn(message: string): string | undefined {
  return message.startsWith(MARK) ? message.slice(MARK.length) : undefined;
}
