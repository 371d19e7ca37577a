/** Helps with an error that comes of a habit from Trino, Spark or BigQuery. */
import { EngineError } from '../engine.js';
import { EQUIVALENTS } from './equivalents.js';

/** A rule fits when each of its patterns does. */
interface Rule {
  /** DuckDB's message. By default, any syntax error. */
  readonly says?: RegExp;
  /** The text up to the place of the error, and from it on, with single spaces. */
  readonly before?: RegExp;
  readonly after?: RegExp;
  readonly advice: string;
}

const NO_COLUMN = /^Referenced column "[^"]*" (was )?not found/;
const NO_MATCH = "^No function matches the given name and argument types '";
const INDEXES = 'Lists count from 1: write a[n + 1] for a[OFFSET(n)], and a[n] for a[ORDINAL(n)].';
const SAFE_CALL = 'Write TRY(f(x)) for SAFE.f(x).';
const NESTED_TYPES = 'Write INTEGER[] for the type of a list, and STRUCT(a INTEGER) for that of a struct.';

const type = (name: string, advice: string): Rule => ({
  says: new RegExp(`^Type with name "?(${name})"? does not exist`, 'i'),
  advice,
});

/** The first that fits is given. */
const RULES: readonly Rule[] = [
  { after: /^(FOR \w+ )?AS OF\b/i, advice: 'Write table AT (VERSION => ...) or AT (TIMESTAMP => ...).' },
  {
    before: /\bAT ?\( ?\w+ ?=>[^()]*\) ?$/i,
    after: /^(AS\b|\w+( (ON|USING|JOIN|WHERE)\b|,|$))/i,
    advice: 'An alias comes before AT.',
  },
  {
    before: /\b(DESC|DESCRIBE|SUMMARIZE|TABLE) \S+ $/i,
    after: /^AT\b/i,
    advice: "Write FROM before the table's name.",
  },
  { before: /^SHOW (COLUMNS )?$/i, after: /^(FROM|IN|CREATE)\b/i, advice: 'Write DESCRIBE table.' },
  { before: /^SHOW MATERIALIZED $/i, after: /^VIEWS\b/i, advice: 'Query system.materialized_views.' },
  { before: /^SHOW STATS $/i, after: /^FOR\b/i, advice: 'Write SUMMARIZE table, or read "table$partitions".' },

  { before: /\bSAFE_CAST ?\((?:[^()]|\([^()]*\))*$/i, after: /^AS\b/i, advice: 'Write TRY_CAST.' },
  {
    before: /\b(SELECT |STRUCT ?\((?:[^()]|\([^()]*\))*)$/i,
    after: /^AS\b/i,
    advice: 'Write a struct as {a: 1, b: 2}.',
  },
  { after: /^ARRAY ?[(<]/i, advice: NESTED_TYPES },
  { before: /\b(ARRAY|STRUCT) ?$/i, after: /^</, advice: NESTED_TYPES },
  { before: /\bTIMESTAMP ?\([^()]*$/i, advice: 'Write CAST(value AS TIMESTAMPTZ).' },
  type('FLOAT64', 'Write DOUBLE.'),
  type('BYTES', 'Write BLOB.'),
  type('BIGNUMERIC|BIGDECIMAL', 'Write DECIMAL(38, scale), which is the widest.'),
  type('GEOGRAPHY', 'There is GEOMETRY, without spatial functions.'),
  type('r', 'Leave out the r: a backslash in a string is no escape.'),

  { before: /\[ ?$/, after: /^OFFSET ?\(/i, advice: INDEXES },
  { says: /with name (safe_)?(offset|ordinal) does not exist/i, advice: INDEXES },
  { after: /^WITH OFFSET\b/i, advice: 'Write UNNEST(a) WITH ORDINALITY AS t(item, n), which counts from 1.' },
  {
    says: new RegExp(`${NO_MATCH}unnest\\(.*\\], |^UNNEST requires a single list`),
    advice: 'UNNEST takes one list: write list_zip(a, b) for two, and map_entries(m) for a map.',
  },
  { says: new RegExp(`${NO_MATCH}contains\\(`), after: /\bIN UNNEST\b/i, advice: 'Write x IN a, without UNNEST.' },
  { says: new RegExp(`${NO_MATCH}contains\\(`), before: /\bIN $/i, advice: 'Write x IN a, without UNNEST.' },
  { says: /^Deprecated lambda arrow/, advice: 'Write lambda x: x + 1 for x -> x + 1.' },

  { says: /^RESPECT\/IGNORE NULLS is not supported/, advice: 'Write list(x) FILTER (x IS NOT NULL).' },
  { before: /\) $/, after: /^(IGNORE|RESPECT) NULLS\b/i, advice: 'It goes inside the brackets: lag(x IGNORE NULLS).' },
  {
    before: /\b(ARRAY|STRING)_AGG ?\((?:[^()]|\([^()]*\))*$/i,
    after: /^LIMIT\b/i,
    advice: 'Write list(x ORDER BY y)[:n].',
  },
  { says: /^Unknown ordered aggregate "listagg"/i, advice: "Write string_agg(x, ',' ORDER BY y)." },
  { says: /^Sample method \w+ cannot be used with a discrete/, advice: 'Write (10 PERCENT) for a percentage.' },
  { says: /^extract specifier "(DAY_OF_\w+|YEAR_OF_WEEK)"/i, advice: 'Write ISODOW, DAY, DOY or ISOYEAR.' },
  { says: /^extract specifier "(DATE|TIME|DATETIME)"/i, advice: 'Write CAST(value AS DATE), or another type.' },
  { says: /^extract specifier "ISOWEEK"/i, advice: 'Write WEEK, which is the ISO week.' },

  { says: NO_COLUMN, before: /@$/, advice: 'Write $name for a parameter.' },
  { says: NO_COLUMN, after: /^"/, advice: 'Double quotes make a name. Text takes single quotes.' },
  { after: /^# /, advice: 'A comment begins with --.' },
  { says: /^(syntax error|unterminated)/, before: /\w\\'\w* ?$/, advice: "Write '' for a quote in a string." },
  { says: /does not exist/, after: /^SAFE ?\./i, advice: SAFE_CALL },
  { says: /^Referenced column "SAFE"/i, advice: SAFE_CALL },
];

/** Each finds the name of a function that is missing, or does not take its arguments. */
const ABOUT_A_FUNCTION = [
  /^\w+ Function with name "?(\w+)"? does not exist/,
  new RegExp(`${NO_MATCH}"?(\\w+)"?\\(`),
  /^Macro "?(\w+)"?\(\) does not support/,
  /^Wrong number of arguments provided to (\w+) function/,
];
/** BigQuery's unit, which is taken for a column. */
const UNIT = /^(DAY|(ISO)?WEEK|MONTH|QUARTER|(ISO)?YEAR) ?\)/i;
const BEFORE_UNIT = /\b(DATE_DIFF|DATE_TRUNC) ?\((?:[^()]|\([^()]*\))*, ?$/i;

const CONTEXT_LENGTH = 200;

/** `index` is the place of the error in the user's text, if it has one. The advice replaces DuckDB's own guesses. */
export function withDialectAdvice(error: EngineError, text = '', index = 0): EngineError {
  const spaced = (start: number, end: number): string => text.slice(Math.max(0, start), end).replace(/\s+/g, ' ');
  const before = spaced(index - CONTEXT_LENGTH, index).trimStart();
  const after = spaced(index, index + CONTEXT_LENGTH);
  const { message } = error;
  const habits = RULES.filter(
    (rule) =>
      (rule.says ?? /^syntax error/).test(message) &&
      (rule.before?.test(before) ?? true) &&
      (rule.after?.test(after) ?? true),
  );
  const advice = [habits[0]?.advice, ...equivalentsOf(functionIn(message, before, after))].filter(Boolean).join(' ');
  if (!advice) return error;
  const [first = '', ...rest] = message.split('\n');
  const headline = /^Deprecated lambda/.test(first)
    ? 'A lambda has no arrow'
    : first.replace(/ You might need to add.*/, '');
  // The candidates are for someone who meant our function, or a column.
  const candidates = rest.filter((line) => /^\s*Candidate|^\t/.test(line));
  return new EngineError(
    error.type,
    [`${headline.replace(/(?<![.!])$/, '.')} ${advice}`, ...candidates].join('\n'),
    error.position,
  );
}

function functionIn(message: string, before: string, after: string): string | undefined {
  if (NO_COLUMN.test(message)) return UNIT.test(after) ? BEFORE_UNIT.exec(before)?.[1] : undefined;
  // This error names neither a function nor a place.
  if (/^failed to bind function.*requires a lambda/.test(message)) return 'reduce';
  return ABOUT_A_FUNCTION.map((pattern) => pattern.exec(message)?.[1]).find(Boolean);
}

function equivalentsOf(name: string | undefined): string[] {
  if (name === undefined) return [];
  return Object.entries(EQUIVALENTS).flatMap(([engine, equivalents]) =>
    equivalents
      .filter(([theirs]) => theirs.toLowerCase().startsWith(`${name.toLowerCase()}(`))
      .map(([theirs, ours]) => `For ${engine}'s ${theirs}, write ${ours}.`),
  );
}
