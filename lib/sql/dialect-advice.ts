import { EngineError } from './engine.js';

/** What stands before a syntax error and from it on, and how to write that here. */
const ADVICE: readonly (readonly [RegExp, RegExp, string])[] = [
  [/(?:)/, /^(FOR \w+ )?AS OF\b/i, 'Write table AT (VERSION => ...) or AT (TIMESTAMP => ...).'],
  [/\bAT ?\( ?\w+ ?=>[^()]*\) ?$/i, /^(AS\b|\w+( (ON|USING|JOIN|WHERE)\b|,|$))/i, 'An alias comes before AT.'],
  [/\b(DESC|DESCRIBE|SUMMARIZE|TABLE) \S+ $/i, /^AT\b/i, "Write FROM before the table's name."],
  [/^SHOW (COLUMNS )?$/i, /^(FROM|IN|CREATE)\b/i, 'Write DESCRIBE table.'],
  [/^SHOW MATERIALIZED $/i, /^VIEWS\b/i, 'Query system.materialized_views.'],
  [/^SHOW STATS $/i, /^FOR\b/i, 'Write SUMMARIZE table, or read "table$partitions".'],
];

const CONTEXT_BYTES = 200;

/** Helps with a syntax error that comes of a habit from Trino, Spark or BigQuery. */
export function withDialectAdvice(error: unknown, sql: string): unknown {
  if (!(error instanceof EngineError) || error.position === undefined) return error;
  const { type, message, position } = error;
  const textFrom = (start: number, end: number): string =>
    Buffer.from(sql).toString('utf8', Math.max(0, start), end).replace(/\s+/g, ' ');
  const [before, after] = [textFrom(position - CONTEXT_BYTES, position), textFrom(position, position + CONTEXT_BYTES)];
  const advice = ADVICE.find(([lead, rest]) => lead.test(before) && rest.test(after))?.[2];
  return advice ? new EngineError(type, `${message.split('\n', 1)[0]}. ${advice}`, position) : error;
}
