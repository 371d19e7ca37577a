/** A connection's settings, by PostgreSQL's names and by Nunatak's own. One that would not be obeyed is refused. */
import { didYouMean } from '../../../../lib/basics/suggest.js';
import { parseSettings, SETTING_NAMES, type SettingsInput } from '../../../../lib/protocol/settings.js';
import { foldName } from '../../../../lib/sql/quote.js';
import { tokenize, unquote } from '../../../../lib/sql/parsing/tokens.js';
import { PgError } from '../errors.js';
import { readBoolean } from '../values/strings.js';

/** By folded name. A setting that is not there has its default. */
export type Values = Readonly<Record<string, string>>;

/** The release whose catalog and protocol these are. */
export const SERVER_VERSION = '15.0';

interface Definition {
  readonly initial: string;
  /** The value as it is kept, or undefined for one that is refused. Without this, it cannot be changed. */
  readonly read?: (text: string) => string | undefined;
  readonly why?: string;
  /** The client is told of each change, under this spelling. */
  readonly reported?: string;
}

const only = (initial: string, pattern: RegExp, why = `It can only be ${initial}`): Definition => ({
  initial,
  why,
  read: (text) => (pattern.test(text) ? initial : undefined),
});
/** For what has no bearing here, such as the time to wait for a lock. */
const anything = (initial: string): Definition => ({ initial, read: (text) => text });
const flag: Definition = {
  initial: 'off',
  why: 'Give on or off',
  read: (text) => ({ true: 'on', false: 'off', undefined })[`${readBoolean(text)}` as const],
};
const isolation = only(
  'read committed',
  /^read (un)?committed$/i,
  'Each statement reads the latest commit, so the level can only be READ COMMITTED',
);

const DEFINITIONS: Readonly<Record<string, Definition>> = {
  application_name: { ...anything(''), reported: 'application_name' },
  backslash_quote: anything('safe_encoding'),
  bytea_output: only('hex', /^hex$/i),
  client_encoding: { ...only('UTF8', /^'?(utf[-_]?8|unicode|sql_ascii)'?$/i), reported: 'client_encoding' },
  client_min_messages: anything('notice'),
  datestyle: { ...only('ISO, MDY', /^iso(, ?(mdy|dmy|ymd))?$/i), reported: 'DateStyle' },
  default_table_access_method: { initial: 'heap' },
  default_transaction_isolation: isolation,
  default_transaction_read_only: { ...flag, reported: 'default_transaction_read_only' },
  extra_float_digits: anything('1'),
  idle_in_transaction_session_timeout: anything('0'),
  in_hot_standby: { initial: 'off', reported: 'in_hot_standby' },
  integer_datetimes: { initial: 'on', reported: 'integer_datetimes' },
  intervalstyle: { ...only('postgres', /^postgres$/i), reported: 'IntervalStyle' },
  is_superuser: { initial: 'off', reported: 'is_superuser' },
  jit: anything('off'),
  lc_collate: { initial: 'C' },
  lc_ctype: { initial: 'C' },
  lc_messages: anything('C'),
  lc_monetary: anything('C'),
  lock_timeout: anything('0'),
  max_identifier_length: { initial: '255' },
  max_index_keys: { initial: '32' },
  server_encoding: { initial: 'UTF8', reported: 'server_encoding' },
  server_version: { initial: SERVER_VERSION, reported: 'server_version' },
  server_version_num: { initial: '150000' },
  session_authorization: { initial: '', reported: 'session_authorization' },
  standard_conforming_strings: { ...only('on', /^(on|true)$/i), reported: 'standard_conforming_strings' },
  synchronous_commit: anything('on'),
  transaction_isolation: isolation,
  transaction_read_only: flag,
  work_mem: anything('4MB'),
};

/** PostgreSQL's names for settings that Nunatak has. */
const ALIASES: Readonly<Record<string, string>> = {
  timezone: 'time_zone',
  statement_timeout: 'timeout_ms',
  search_path: 'schema',
};

const MILLISECONDS: Readonly<Record<string, number>> = {
  '': 1,
  ms: 1,
  s: 1000,
  min: 60_000,
  h: 3_600_000,
  d: 86_400_000,
};
const LONGEST_VALUE = 1024;
const DEFAULTS: Readonly<Record<string, string | number | boolean | undefined>> = parseSettings();
export const ALL_NAMES = [...Object.keys(DEFINITIONS), ...Object.keys(ALIASES), ...SETTING_NAMES].sort();

export function isSetting(name: string): boolean {
  return ALL_NAMES.includes(name);
}

export function show(values: Values, name: string): string {
  if (name === 'transaction_read_only') return values[name] ?? show(values, `default_${name}`);
  const own = ALIASES[name] ?? name;
  return values[own] ?? DEFINITIONS[own]?.initial ?? `${DEFAULTS[own] ?? (name === 'statement_timeout' ? 0 : '')}`;
}

/** As `pg_settings` has it. */
export function spellingOf(name: string): string {
  return name === 'timezone' ? 'TimeZone' : (DEFINITIONS[name]?.reported ?? name);
}

export function reported(values: Values): [string, string][] {
  const names = [...Object.values(DEFINITIONS).flatMap((it) => it.reported ?? []), 'TimeZone'];
  return names.map((name) => [name, show(values, foldName(name))]);
}

export function jobSettings(values: Values): SettingsInput {
  return Object.fromEntries(Object.entries(values).filter(([name]) => SETTING_NAMES.includes(name)));
}

/** The name that a setting is kept under. */
export function keyOf(name: string): string {
  if (isSetting(name)) return ALIASES[name] ?? name;
  throw new PgError('noObject', `There is no setting ${name}.${didYouMean(name, ALL_NAMES)}`);
}

/** The value to keep, or undefined for none. Whether a zone, a schema or a pool exists is for the caller to find out. */
export function readValue(name: string, given: readonly string[]): string | undefined {
  const [key, text] = [keyOf(name), given.join(', ')];
  if (text.length > LONGEST_VALUE) throw new PgError('limit', `A setting can have at most ${LONGEST_VALUE} characters`);
  const definition = DEFINITIONS[key];
  if (definition) {
    const value = definition.read?.(text);
    if (value !== undefined) return value;
    throw new PgError('unsupported', `Cannot set ${name} to ${text}. ${definition.why ?? 'It cannot be changed'}.`);
  }
  const value = name === 'statement_timeout' ? timeoutOf(text) : name === 'search_path' ? schemaOf(given) : text;
  parseSettings({ [key]: value ?? null });
  return name === 'timezone' ? zoneOf(text) : value;
}

/** The items of a list that comes as one text, as it does on connecting. */
export function splitPath(text: string): string[] {
  const names = [''];
  for (const token of tokenize(text)) names.push(token.text === ',' ? '' : names.pop() + unquote(token.text));
  return names;
}

function timeoutOf(text: string): string | undefined {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?) ?(ms|s|min|h|d)?$/.exec(text) ?? [];
  if (!count) throw new PgError('badValue', `Give statement_timeout as a time, such as 500ms or 30s, and not ${text}`);
  return Number(count) === 0 ? undefined : `${Math.ceil(Number(count) * (MILLISECONDS[unit] ?? 1))}`;
}

/** Tools add PostgreSQL's own schemas to a path by habit. `public` counts only where it stands alone. */
function schemaOf(path: readonly string[]): string | undefined {
  const named = [...new Set(path)].filter((name) => !/^(\$user|pg_catalog|pg_temp|)$/.test(name));
  const [schema, other] = named.length > 1 ? named.filter((name) => name !== 'public') : named;
  if (other === undefined) return schema;
  throw new PgError('unsupported', `The search_path can name one schema. Write ${other}.table for a table of another.`);
}

/** In PostgreSQL these count hours west of UTC, as the `Etc` zones do. DuckDB would count them east. */
function zoneOf(text: string): string {
  const [, sign, hours, minutes] = /^(?:GMT|UTC|<[^>]*>)?([+-])(\d\d?)(?::?(\d\d))?$/i.exec(text) ?? [];
  if (!sign) return text;
  if (Number(minutes) > 0)
    throw new PgError('unsupported', `Give the time zone ${text} by a name, such as Asia/Kolkata`);
  return Number(hours) === 0 ? 'UTC' : `Etc/GMT${sign}${Number(hours)}`;
}
