/** What a table's options mean for a batch read. Those that would change its rows in a way not built here are refused. */
import { NunatakError } from '../../../errors.js';
import { typeRefusal } from '../../fields/field.js';
import { MERGE_ENGINES, type MergeRules } from '../paimon-read.js';
import { aggregateOf } from './aggregate-options.js';
import type { TableSchema } from './json-files.js';
import { sqlType } from './types.js';

export interface ReadRules {
  /** An append table has none. */
  readonly merge?: MergeRules;
  /** Its rows count only once a compaction has looked up the versions that they replace. */
  readonly hidesLevelZero: boolean;
  readonly hasVectors: boolean;
  /** Files with the same row ids hold different columns of the same rows. */
  readonly hasColumnFiles: boolean;
  /** By position, why a column cannot be read. */
  readonly refusals: ReadonlyMap<number, string>;
  /** By position, why the versions of a column cannot be merged. */
  readonly unmergeable: ReadonlyMap<number, string>;
}

/** Each with the values, if any, under which it changes nothing. */
const REFUSED_OPTIONS: readonly (readonly [RegExp, RegExp?])[] = [
  [/^type$/, /^(table|materialized-table)$/],
  [/^(chain-table\.enabled|query-auth\.enabled|pk-clustering-override|sequence\.snapshot-ordering)$/, /^false$/],
  [/^batch-scan-mode$/, /^none$/],
  [/^(scan\.mode|log\.scan)$/, /^(default|full|latest|latest-full)$/],
  [/^scan\.(snapshot-id|tag-name|version|watermark|timestamp(-millis)?|(file-)?creation-time-millis|primary-branch)$/],
  [/^incremental-(between|between-timestamp|to-auto-tag)$/],
  [/^fields\..+\.default-value$/],
  [/^fields\..+\.map\.storage-layout$/, /^default$/],
  [/^encryption\.mechanism$/, /^plaintext$/],
];

const IGNORE_DELETE = ['', 'first-row.', 'deduplicate.', 'partial-update.'].map((prefix) => `${prefix}ignore-delete`);

export class Options {
  constructor(
    private readonly table: string,
    readonly schema: TableSchema,
  ) {}

  /** In lower case, as Paimon compares the names of its choices. */
  choice(key: string): string | undefined {
    return this.schema.options.get(key)?.trim().toLowerCase();
  }

  flag(key: string, otherwise = false): boolean {
    const value = this.choice(key) ?? `${otherwise}`;
    return value === 'true' || (value !== 'false' && this.refuse(key));
  }

  /** The positions of the columns that an option lists. */
  columns(key: string, list = this.schema.options.get(key)): number[] {
    return (list ? list.split(',') : []).map((name) => {
      const position = this.schema.fields.findIndex((field) => field.name === name.trim());
      if (position >= 0) return position;
      throw new NunatakError('BAD_DATA', `The option ${key} of the Paimon table ${this.table} names no column ${name}`);
    });
  }

  refuse(key: string, when = ''): never {
    const option = `${key} = ${this.schema.options.get(key)}`;
    throw new NunatakError(
      'UNSUPPORTED',
      `The Paimon table ${this.table} has ${option}, which is not supported${when}`,
    );
  }
}

export function readRules(options: Options): ReadRules {
  const { schema } = options;
  for (const key of schema.options.keys()) {
    const rule = REFUSED_OPTIONS.find(([pattern]) => pattern.test(key));
    if (rule && !rule[1]?.test(options.choice(key) ?? '')) options.refuse(key);
  }
  const hasKey = schema.keys.length > 0;
  const hasVectors = options.flag('deletion-vectors.enabled');
  const hasColumnFiles = options.flag('data-evolution.enabled');
  if (!hasKey && options.choice('write-mode') === 'change-log') options.refuse('write-mode', ' without a primary key');
  if (hasKey && hasColumnFiles) options.refuse('data-evolution.enabled', ' with a primary key');

  const unmergeable = new Map<number, string>();
  const merge = hasKey ? mergeRules(options, unmergeable) : undefined;
  const hidesLevelZero =
    hasKey && (hasVectors ? !options.flag('deletion-vectors.merge-on-read') : merge?.engine === 'first-row');
  // Whether a query works should not depend on when the last compaction was. Without level 0, writers do the merging.
  const refusals = new Map(hidesLevelZero ? [] : unmergeable);
  for (const [position, field] of schema.fields.entries()) {
    const refusal = typeRefusal(field, sqlType);
    if (refusal) refusals.set(position, refusal);
  }
  return { merge, hidesLevelZero, hasVectors, hasColumnFiles, refusals, unmergeable };
}

function mergeRules(options: Options, refusals: Map<number, string>): MergeRules {
  const { fields, keys, partitionKeys } = options.schema;
  const named = options.choice('merge-engine') ?? 'deduplicate';
  const engine = MERGE_ENGINES.find((it) => it === named) ?? options.refuse('merge-engine');
  const order = options.choice('sequence.field.sort-order') ?? 'ascending';
  if (!/^(a|de)scending$/.test(order)) options.refuse('sequence.field.sort-order');
  const sequence = orderable(options, 'sequence.field', options.columns('sequence.field'));
  const groups = engine === 'partial-update' ? sequenceGroups(options) : [];

  const functionOf = (position: number, name: string): string | undefined => {
    if (keys.includes(position) || partitionKeys.includes(position)) return undefined;
    const given =
      options.choice(`fields.${name}.aggregate-function`) ?? options.choice('fields.default-aggregate-function');
    if (engine === 'aggregation') return sequence.includes(position) ? 'last_value' : (given ?? 'last_non_null_value');
    return engine === 'partial-update' && !groups.some((it) => it.sequence.includes(position)) ? given : undefined;
  };
  const aggregates = fields.flatMap((field, position) => {
    const name = functionOf(position, field.name);
    if (name === undefined) return [];
    const isStray = engine === 'partial-update' && groups.length === 0 && name !== 'last_non_null_value';
    const aggregate = isStray
      ? `Its aggregate function ${name} needs a sequence group`
      : aggregateOf(options, field, name);
    if (typeof aggregate !== 'string') return [{ ...aggregate, position }];
    refusals.set(position, aggregate);
    return [];
  });
  return {
    engine,
    sequence,
    isDescending: order === 'descending',
    ignoresDeletes: options.flag(IGNORE_DELETE.find((key) => options.choice(key) !== undefined) ?? 'ignore-delete'),
    removesOnDelete: options.flag(`${engine}.remove-record-on-delete`),
    groups,
    aggregates,
  };
}

function sequenceGroups(options: Options): MergeRules['groups'] {
  const removing = options.columns('partial-update.remove-record-on-sequence-group');
  const taken = new Set<number>();
  return [...options.schema.options.keys()].sort().flatMap((key) => {
    const list = /^fields\.(.+)\.sequence-group$/s.exec(key)?.[1];
    if (list === undefined) return [];
    const sequence = orderable(options, key, options.columns(key, list));
    const members = [...new Set([...sequence, ...options.columns(key)])];
    if (members.some((it) => taken.has(it))) options.refuse(key, ' where a column is in two sequence groups');
    for (const member of members) taken.add(member);
    return [{ sequence, members, removesRow: sequence.some((it) => removing.includes(it)) }];
  });
}

/** Paimon and DuckDB differ on where the NULLs inside a nested value belong. */
function orderable(options: Options, key: string, positions: number[]): number[] {
  const isNested = positions.some((position) => typeof options.schema.fields[position]?.type !== 'string');
  return isNested ? options.refuse(key, ' for a column of a nested type') : positions;
}
