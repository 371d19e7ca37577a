import { present } from '../../../lib/basics/collections.js';
import { type Facts, typeOf } from '../../../lib/planner/facts.js';
import type { Stage } from '../../../lib/planner/stage.js';
import { PARTITION_COLUMN } from '../../../lib/protocol/task-spec.js';
import { asType, isHashable } from '../../../lib/sql/column-type.js';
import { column, type Expression, type Ordering } from '../../../lib/sql/expression.js';
import type { ResultColumn } from '../../../lib/sql/lifting/optimize.js';
import type { Plan, Source } from '../../../lib/sql/plan.js';
import { printPlan } from '../../../lib/sql/print-plan.js';
import { rangeNumberSql, sampleSql, SORT_KEY, sortKeySql } from '../../../lib/sql/sort-ranges.js';
import { partitionSql, storedList } from '../../../lib/sql/stage-sql.js';
import { summarySql } from './key-summary.js';

/** A stage whose sample, if it needs one, has been taken. */
export interface ReadyStage extends Stage {
  readonly rangeEnds?: readonly string[];
}

/** The SELECT that every task of a stage runs. `nameInput` is as for `printPlan`. */
export function stageQuery(
  stage: ReadyStage,
  facts: Facts,
  resultColumns: readonly ResultColumn[],
  nameInput: (source: Source) => string,
): string {
  const { columns, hash, ranges, samples } = stage;
  const select = (list: readonly string[]): string => printPlan(withoutNullKeys(stage), facts.types, list, nameInput);
  const sortKey = (order: readonly Ordering[]): string => {
    const hashable = columns.filter((id) => isHashable(typeOf(facts, id)));
    return `${sortKeySql(order, hashable)} AS ${SORT_KEY}`;
  };
  if (samples) return sampleSql(select([sortKey(samples.order)]), samples.rows);
  if (stage.isSummary) {
    const key = present(columns[0], 'a key');
    return summarySql(select([key]), key, typeOf(facts, key).storage.toString());
  }

  const stored = storedList(
    columns.map((id, position) => {
      // The exported plan may give a column a type that differs from the query's own, as a wider decimal does.
      const result = stage.isResult ? resultColumns[position]?.type : undefined;
      return result ? { value: asType(id, result), type: result } : { value: id, type: typeOf(facts, id) };
    }),
  );
  if (ranges) {
    const number = `${rangeNumberSql(present(stage.rangeEnds, 'the ends of ranges'))} AS ${PARTITION_COLUMN}`;
    return `SELECT ${[...stored, number].join(', ')} FROM (${select([...columns, sortKey(ranges.order)])})`;
  }
  if (!hash) return select(stored);
  const nullsApart = hash.nulls === 'shared' || hash.nulls === 'loose';
  return select([...stored, `${partitionSql(hash.keys, hash.partitions, nullsApart)} AS ${PARTITION_COLUMN}`]);
}

function withoutNullKeys({ plan, hash }: Stage): Plan {
  if (hash?.nulls !== 'dropped') return plan;
  const isKnown = (key: string): Expression => ({
    kind: 'operation',
    operator: 'IS NOT NULL',
    operands: [column(key)],
  });
  return { kind: 'filter', input: plan, conditions: hash.keys.map(isKnown) };
}
