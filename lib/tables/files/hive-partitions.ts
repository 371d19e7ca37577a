import { unescape } from 'node:querystring';
import { unique } from '../../collections.js';
import type { Engine } from '../../sql/engine.js';
import { column, columnsIn, type Expression, isVolatile, rewrite } from '../../sql/expression.js';
import { printExpression } from '../../sql/print-expression.js';
import { foldName } from '../../sql/quote.js';

export interface PartitionColumn {
  readonly name: string;
  readonly type: string;
}

export type PartitionValues = readonly (string | null)[];

/** The `key=value` folders on a file's path below its table, by folded key. */
export function partitionsOf(path: string): Map<string, { name: string; value: string | null }> {
  const folders = path.split('/').slice(0, -1);
  return new Map(
    folders.flatMap((folder) => {
      const [, key, text] = /^([^=]+)=([^=]*)$/.exec(folder) ?? [];
      if (key === undefined || text === undefined) return [];
      const isNull = text === '__HIVE_DEFAULT_PARTITION__' || text.toUpperCase() === 'NULL';
      return [[foldName(unescape(key)), { name: unescape(key), value: isNull ? null : unescape(text) }] as const];
    }),
  );
}

/** Checked in this order, as DuckDB does. A number with leading zeros stays text. */
const TYPE_PATTERNS = {
  DATE: /^\d{4}-\d\d?-\d\d?$/,
  TIMESTAMP: /^\d{4}-\d\d?-\d\d?[ T]\d\d:\d\d(:\d\d(\.\d+)?)?$/,
  BIGINT: /^-?(0|[1-9]\d*)$/,
};

export async function inferPartitionType(engine: Engine, values: PartitionValues): Promise<string> {
  const texts = unique(values).filter((value) => value !== null);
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
