/** Rules out the buckets that a filter's values do not hash to. */
import { present } from '../../../basics/collections.js';
import { memoize } from '../../../basics/memoize.js';
import { murmur3 } from '../../../formats/murmur3.js';
import type { Value } from '../../bounds.js';
import type { FieldType } from '../../fields/field.js';
import { listedValues, type TablePredicate } from '../../predicate.js';
import { encodeRow } from '../metadata/binary-row.js';
import { isPadded } from '../metadata/types.js';
import { keyRangeOf, storedField } from './file-bounds.js';
import type { LiveFile } from './live-files.js';
import type { TableState } from './table-state.js';
import type { Unit } from './units.js';

const SEED = 42;
const SAMPLES = 64;
const MOST_COMBINATIONS = 1000;

export function bucketOf(types: readonly FieldType[], values: readonly Value[], buckets: number): number | undefined {
  const bytes = encodeRow(types, values);
  return bytes && Math.abs(murmur3(bytes, SEED) % buckets);
}

/**
 * The test is false only for a file whose bucket can hold no wanted row. Not every writer has hashed as Paimon's Java one does,
 * so the hash is believed only where it puts the keys that manifests show in their own buckets. An append table shows none.
 */
export function bucketTest(
  table: TableState,
  predicate: TablePredicate,
  units: readonly Unit[],
): (file: LiveFile) => boolean {
  const { schema, options } = table;
  const isHashed = schema.keys.length > 0 && Number(options.choice('bucket')) > 1;
  const named = isHashed ? options.columns('bucket-key') : [];
  const columns = named.length > 0 ? named : schema.keys;
  const isDefault = (options.choice('bucket-function.type') ?? 'default') === 'default';
  const wanted = isHashed && isDefault ? combinations(columns, predicate) : undefined;
  if (!wanted) return () => true;

  const fields = columns.map((position) => present(schema.fields[position], 'a column'));
  const types = fields.map(({ type }) => type);
  const isHashedAlike = (file: LiveFile): boolean => {
    const range =
      fields.every(({ id, type }) => storedField(file, id)?.type === type && !isPadded(type)) &&
      keyRangeOf(schema, file);
    return (range ? [range.min, range.max] : [[]]).every((key) => {
      const values = columns.map((position) => key[schema.keys.indexOf(position)]);
      return (
        values.every((it) => it !== undefined) && bucketOf(types, values, file.entry.buckets) === file.entry.bucket
      );
    });
  };
  const step = Math.ceil(units.length / SAMPLES);
  if (!units.every(({ files }, at) => at % step > 0 || isHashedAlike(files[0]))) return () => true;
  const hits = memoize((buckets: number) => new Set(wanted.map((values) => bucketOf(types, values, buckets))));
  return (file) => hits(file.entry.buckets).has(file.entry.bucket) || !isHashedAlike(file);
}

function combinations(columns: readonly number[], predicate: TablePredicate): Value[][] | undefined {
  let all: Value[][] = [[]];
  for (const column of columns) {
    const values = valuesOf(column, predicate);
    if (!values || all.length * values.length > MOST_COMBINATIONS) return undefined;
    all = all.flatMap((start) => values.map((value) => [...start, value]));
  }
  return all;
}

/** A list that holds the column's value in every wanted row. */
function valuesOf(column: number, predicate: TablePredicate): readonly Value[] | undefined {
  if ('operands' in predicate) {
    const lists = predicate.operands.map((operand) => valuesOf(column, operand));
    if (predicate.kind === 'and') return lists.find(Boolean);
    return lists.every((list) => list !== undefined) ? lists.flat() : undefined;
  }
  return predicate.kind !== 'unknown' && predicate.column === column ? listedValues(predicate) : undefined;
}
