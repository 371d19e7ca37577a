import { unique } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import type { Engine } from '../../sql/engine.js';
import { column, columnsIn, type Expression, isVolatile, rewrite } from '../../sql/expression.js';
import { printExpression } from '../../sql/print-expression.js';
import { foldName } from '../../sql/quote.js';
import type { StoredObject } from '../../storage/object-store.js';

export interface PartitionColumn {
  readonly name: string;
  readonly type: string;
}

export type PartitionValues = readonly (string | null)[];

/** A `key=value` folder. */
interface PartitionFolder {
  readonly name: string;
  /** As the folder spells it. */
  readonly escaped: string;
  readonly text: string;
}

export const HIVE_NULL = '__HIVE_DEFAULT_PARTITION__';

/** The partitions on a file's path below its table, by folded key. Of two with one key, the outer one counts. */
export function partitionsOf({ path, location }: StoredObject): Map<string, PartitionFolder> {
  const unescape = (escaped: string): string => {
    try {
      return escaped.replace(/(%[\da-f]{2})+/gi, (bytes) => decodeURIComponent(bytes));
    } catch {
      throw new NunatakError('BAD_DATA', `In the path of ${location}, ${escaped} is not escaped UTF-8`);
    }
  };
  const found = new Map<string, PartitionFolder>();
  for (const folder of path.split('/').slice(0, -1)) {
    const [, key, escaped] = /^([^=]+)=(.*)$/s.exec(folder) ?? [];
    if (key === undefined || escaped === undefined) continue;
    const name = unescape(key);
    if (!found.has(foldName(name))) found.set(foldName(name), { name, escaped, text: unescape(escaped) });
  }
  return found;
}

/** As in DuckDB, the word NULL is a value like any other in a column of text. */
export function partitionValue(folder: PartitionFolder | undefined, type: string): string | null {
  if (!folder || folder.escaped === HIVE_NULL) return null;
  return type !== 'VARCHAR' && folder.escaped.toUpperCase() === 'NULL' ? null : folder.text;
}

/** Checked in this order. As in DuckDB, a value with an escape and a number with leading zeros stay text. */
const TYPE_PATTERNS = {
  DATE: /^(\d{4}-\d\d?-\d\d?|-?infinity)$/,
  TIMESTAMP: /^\d{4}-\d\d?-\d\d?[ T]\d\d:\d\d(:\d\d(\.\d+)?)?$/,
  BIGINT: /^-?(0|[1-9]\d*)$/,
};

export async function inferPartitionType(engine: Engine, folders: readonly PartitionFolder[]): Promise<string> {
  const texts = unique(folders.map(({ escaped }) => escaped)).filter((it) => it !== HIVE_NULL && !/^null$/i.test(it));
  const [type] = Object.entries(TYPE_PATTERNS).find(([, pattern]) => texts.every((text) => pattern.test(text))) ?? [];
  if (!type || texts.length === 0) return 'VARCHAR';
  const valid = await engine.text(`SELECT bool_and(TRY_CAST(v AS ${type}) IS NOT NULL) FROM unnest($1) t(v)`, [texts]);
  return valid === 'true' ? type : 'VARCHAR';
}

/**
 * Has DuckDB check conditions on each partition, so that any expression prunes, and exactly as it filters. `slots` maps the
 * conditions' columns to positions in `columns`. Returns whether each partition is still wanted.
 */
export async function checkPartitions(
  engine: Engine,
  columns: readonly PartitionColumn[],
  partitions: readonly PartitionValues[],
  conditions: readonly Expression[],
  slots: ReadonlyMap<string, number>,
): Promise<boolean[]> {
  const checks = conditions
    .filter((condition) => {
      const used = columnsIn(condition);
      return used.length > 0 && used.every((id) => slots.has(id)) && !isVolatile(condition);
    })
    .map((condition) =>
      rewrite(condition, (node) => (node.kind === 'column' ? column(`p${slots.get(node.id)}`) : undefined)),
    )
    // A partition on which a condition fails is kept, and the query itself decides whether that is an error.
    .map((condition) => `coalesce(TRY(${printExpression(condition)} IS TRUE), true)`);
  if (checks.length === 0) return partitions.map(() => true);
  const list = columns.map(({ type }, index) => `unnest(CAST($${index + 1} AS ${type}[])) AS p${index}`);
  const values = columns.map((_, index) => partitions.map((partition) => partition[index] ?? null));
  const result = await engine.read(`SELECT ${checks.join(' AND ')} FROM (SELECT ${list.join(', ')})`, values);
  return result.getRows().map(([wanted]) => wanted === true);
}
