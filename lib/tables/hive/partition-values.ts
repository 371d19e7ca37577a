/** A partition's values, from its name alone. */
import { unique } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import type { Engine } from '../../sql/engine.js';
import { decimalScale, isInteger } from '../bounds.js';
import { HIVE_NULL, type PartitionValues } from '../files/hive-partitions.js';
import type { Definition } from './definition.js';
import type { Primitive } from './types.js';

export interface Partition {
  /** Its place among the table's. */
  readonly index: number;
  /** Empty for the whole of a table that has no partition keys. */
  readonly name: string;
  /** As the metastore has them. */
  readonly texts: readonly string[];
  /** As DuckDB prints them. */
  readonly values: PartitionValues;
  /** The keys whose values are not of their types. Engines round, cut or drop those, so no condition on them prunes it. */
  readonly unknown: readonly number[];
}

/** Stricter than DuckDB's casts, which would round 1.5 to a whole number. */
const PATTERNS: Readonly<Record<string, RegExp>> = {
  BOOLEAN: /^(true|false)$/i,
  DATE: /^\d{4}-\d\d?-\d\d?( 00:00:00(\.0+)?)?$/,
  TIMESTAMP: /^\d{4}-\d\d?-\d\d?([ T]\d\d:\d\d:\d\d(\.\d{1,6}0*)?)?$/,
};
const FLOATING = /^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|NaN|Infinity)$/i;

export async function partitionsNamed(
  engine: Engine,
  { title, keys }: Definition,
  names: readonly string[],
): Promise<Partition[]> {
  const rows = names.map((name) => {
    const folders = name.split('/');
    if (folders.length === keys.length && folders.every((folder) => folder.includes('=')))
      return folders.map((folder) => unescape(folder.slice(folder.indexOf('=') + 1)));
    throw new NunatakError('BAD_DATA', `The partition ${name} of ${title} does not have the table's partition columns`);
  });
  const readings: Map<string | undefined, string | null>[] = [];
  for (const [at, { type }] of keys.entries())
    readings.push(await readValues(engine, type, unique(rows.map((texts) => texts[at] ?? ''))));
  return rows.map((texts, index) => {
    const values = readings.map((reading, at) => reading.get(texts[at]) ?? null);
    const unknown = [...keys.keys()].filter((at) => values[at] === null && texts[at] !== HIVE_NULL);
    return { index, name: names[index] ?? '', texts, values, unknown };
  });
}

/** Hive escapes single characters of ASCII, and leaves all others as they are. */
function unescape(text: string): string {
  return text.replace(/%([\da-f]{2})/gi, (_, digits: string) => String.fromCharCode(parseInt(digits, 16)));
}

/** Without those that are NULL or not valid. */
async function readValues(
  engine: Engine,
  { name, isPadded }: Primitive,
  all: readonly string[],
): Promise<Map<string, string | null>> {
  const texts = all.filter((text) => text !== HIVE_NULL);
  if (name === 'VARCHAR') return new Map(texts.map((text) => [text, isPadded ? text.replace(/ +$/, '') : text]));
  const scale = isInteger(name) ? 0 : decimalScale(name);
  const pattern = scale === undefined ? (PATTERNS[name] ?? FLOATING) : new RegExp(`^[+-]?\\d+(\\.\\d{0,${scale}}0*)?$`);
  const valid = texts.filter((text) => pattern.test(text));
  if (valid.length === 0) return new Map();
  const result = await engine.read(`SELECT v, CAST(TRY_CAST(v AS ${name}) AS VARCHAR) FROM unnest($1) t(v)`, [valid]);
  return new Map(result.getRows() as [string, string | null][]);
}
