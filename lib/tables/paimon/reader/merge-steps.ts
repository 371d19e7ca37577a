/**
 * One step of a merge: SQL for each member of the next state, in terms of the structs `state` and `version`. Both have a member
 * for each column, the row's `kind`, and flags that begin as false. A key is kept if its last state `is_live`.
 */
import { present } from '../../../basics/collections.js';
import { refusalSql } from '../../../sql/errors/refusal.js';
import type { Field } from '../../fields/field.js';
import { nullOf } from '../metadata/types.js';
import type { MergeRules } from '../paimon-read.js';
import { aggregatorOf } from './aggregators.js';

export const ROW_KINDS = { insert: 0, updateBefore: 1, updateAfter: 2, delete: 3 };

export interface Folded {
  readonly position: number;
  readonly field: Field;
  readonly name: string;
}

type Step = Map<string, string>;
type Choice = readonly [condition: string | false, value: string];

/** A version that is live adds its values, and any other retracts them. */
const ADDS = 'version.is_live';
const DELETES = `version.kind = ${ROW_KINDS.delete}`;

function choose(choices: readonly Choice[], otherwise: string): string {
  const arms = choices.flatMap(([condition, value]) => (condition ? [`WHEN ${condition} THEN ${value}`] : []));
  return arms.length > 0 ? `CASE ${arms.join(' ')} ELSE ${otherwise} END` : otherwise;
}

/** What is left of a column when its row is removed. */
function cleared({ name, field }: Folded): string {
  return field.isRequired ? `version.${name}` : nullOf(field);
}

export function aggregationStep(rules: MergeRules, columns: readonly Folded[]): Step {
  const removes = rules.removesOnDelete && DELETES;
  const step: Step = new Map([
    ['kind', 'version.kind'],
    ['is_live', removes ? `NOT (${removes})` : 'true'],
  ]);
  for (const column of columns) {
    const { name, position, field } = column;
    const [held, given, started] = [`state.${name}`, `version.${name}`, `state.${name}_started`];
    const aggregator = aggregatorOf(
      present(
        rules.aggregates.find((it) => it.position === position),
        'a function',
      ),
      field,
    );
    const choices: Choice[] = [
      [removes, cleared(column)],
      [ADDS, aggregator.add(held, given, started)],
    ];
    step.set(name, choose(choices, aggregator.retract(held, given)));
    if (aggregator.starts) step.set(`${name}_started`, `${started} OR (${ADDS} AND ${aggregator.starts(given)})`);
  }
  return step;
}

export function partialUpdateStep(rules: MergeRules, columns: readonly Folded[]): Step {
  const { ignoresDeletes, removesOnDelete } = rules;
  const names = new Map(columns.map(({ position, name }) => [position, name]));
  const groups = rules.groups
    .filter(({ sequence }) => sequence.every((position) => names.has(position)))
    .map((group) => ({
      ...group,
      ...testsOf(group.sequence.map((position) => present(names.get(position), 'a column'))),
    }));
  const hasGroups = rules.groups.length > 0;
  const removals = hasGroups
    ? groups.filter((it) => it.removesRow).map(({ isEmpty, isNewer }) => `(NOT ${isEmpty} AND ${isNewer})`)
    : Array<string>(Number(removesOnDelete)).fill('true');
  const removes = !ignoresDeletes && removals.length > 0 && `(${DELETES} AND (${removals.join(' OR ')}))`;
  const takesRetractions = ignoresDeletes || hasGroups || removesOnDelete;
  const refusal = refusalSql(
    'A Paimon table with the merge-engine partial-update holds a retraction, but has no ignore-delete, ' +
      'partial-update.remove-record-on-delete or sequence-group to say what that means',
  );
  const step: Step = new Map([
    ['kind', 'version.kind'],
    ['has_added', `state.has_added OR ${ADDS}`],
    [
      'is_live',
      choose(
        [
          [ADDS, 'true'],
          [removes, 'false'],
        ],
        takesRetractions ? 'state.has_added' : refusal,
      ),
    ],
  ]);

  for (const column of columns) {
    const { name, position, field } = column;
    const [held, given, started] = [`state.${name}`, `version.${name}`, `state.${name}_started`];
    const aggregate = rules.aggregates.find((it) => it.position === position);
    const aggregator = aggregate && aggregatorOf(aggregate, field);
    const group = groups.find(({ members }) => members.includes(position));
    const inOrder = aggregator?.add(held, given, started);
    const added = group
      ? choose(
          [
            [group.isEmpty, held],
            [group.isNewer, inOrder ?? given],
          ],
          aggregator?.addOlder(held, given, started) ?? held,
        )
      : (inOrder ?? `coalesce(${given}, ${held})`);
    // A retraction that comes first fills in the columns that may not be NULL.
    const kept = field.isRequired ? choose([['state.kind IS NULL', given]], held) : held;
    const newest = group?.sequence.includes(position) ? given : nullOf(field);
    const retracted =
      group && !ignoresDeletes
        ? choose(
            [
              [group.isEmpty, kept],
              [!aggregator && group.isNewer, newest],
            ],
            aggregator?.retract(kept, given) ?? kept,
          )
        : kept;
    step.set(
      name,
      choose(
        [
          [ADDS, added],
          [removes, cleared(column)],
        ],
        retracted,
      ),
    );

    if (!aggregator?.starts) continue;
    const starts = group
      ? choose(
          [
            [group.isEmpty, 'false'],
            [group.isNewer, aggregator.starts(given)],
          ],
          aggregator.starts(held),
        )
      : aggregator.starts(given);
    step.set(`${name}_started`, `${started} OR (${ADDS} AND ${starts})`);
  }
  return step;
}

/** Whether a version has no value for a group's sequence, and whether that is at least the state's. NULL comes first. */
function testsOf(sequence: readonly string[]): { isEmpty: string; isNewer: string } {
  const isNewer = sequence.reduceRight((rest, name) => {
    const [given, held] = [`version.${name}`, `state.${name}`];
    return `CASE WHEN ${given} IS NOT DISTINCT FROM ${held} THEN ${rest} ELSE coalesce(${given} > ${held}, ${held} IS NULL) END`;
  }, 'true');
  return { isEmpty: `(${sequence.map((name) => `version.${name} IS NULL`).join(' AND ')})`, isNewer };
}
