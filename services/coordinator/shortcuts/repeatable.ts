import { isVolatile, readsClock } from '../../../lib/sql/expression.js';
import { expressionsOf, nodesOf, type Relation } from '../../../lib/sql/plan.js';
import { tokenize } from '../../../lib/sql/parsing/tokens.js';
import type { BoundTables } from '../planning/bind-tables.js';

/** Why the rows that a query gave once may not stand for those that it would give now, on the same snapshots. */
export function whyNotRepeatable({ inspection, tables, query }: BoundTables, relation?: Relation): string | undefined {
  const nodes = relation ? nodesOf(relation.plan) : [];
  const isFickle = nodes.flatMap(expressionsOf).some((it) => isVolatile(it) || readsClock(it));
  if (inspection.isUnstable || isFickle) return 'it calls a volatile function, such as now() or random()';
  const words = /SAMPLE/i.test(query.sql) ? [...tokenize(query.sql)].map(({ word }) => word) : [];
  if (/\b(USING SAMPLE|TABLESAMPLE)\b/.test(words.join(' '))) return 'it takes a sample';
  const untracked = tables.find(({ lineage }) => !lineage);
  return untracked && `it reads ${untracked.whyNoLineage ?? 'a look-up table'}`;
}
