/**
 * Shares out overlapping files by key, so that all versions of a key meet in one task. Each key stands for one of the unit's
 * rows: its first column picks a step, and its hash a row within that. Files are sorted, so a task skips most of what lies
 * outside its steps.
 */
import { clamp, firstIndex, groupBy, present, sum } from '../../../basics/collections.js';
import type { Value } from '../../bounds.js';
import type { FieldType } from '../../fields/field.js';
import { familyOf, valueText } from '../../fields/values.js';
import type { TablePredicate } from '../../predicate.js';
import type { TableSchema } from '../metadata/json-files.js';
import { INTEGER_BITS, isPadded } from '../metadata/types.js';
import type { KeySlice } from '../paimon-read.js';
import { keyRangeOf } from './file-bounds.js';
import type { LiveFile } from './live-files.js';
import { compareKeys, type Unit } from './units.js';

interface Step {
  /** The first step has none. */
  readonly start?: Value;
  readonly firstRow: number;
}

const STEP_ROWS = 32_768;
/** Integers that lie further apart than this, on average, are not taken to be spread evenly. */
const MOST_GAP = 1024;

const knownSteps = new WeakMap<Unit, Step[]>();

/** Ranges that cover a unit's rows once give each key once. `predicate` holds for the slice's keys. */
export function sliceOf(
  schema: TableSchema,
  unit: Unit,
  [from, to]: readonly [number, number],
): { slice: KeySlice; predicate: TablePredicate } {
  const column = present(schema.keys[0], 'a key');
  const { type } = present(schema.fields[column], 'a key');
  const steps = knownSteps.get(unit) ?? stepsOf(schema, unit, type);
  knownSteps.set(unit, steps);
  const rowAt = (index: number): number => steps[index]?.firstRow ?? unit.rows;
  const stepOf = (row: number): number => firstIndex(steps.length, (index) => rowAt(index) > row) - 1;
  const [first, last] = [stepOf(from), stepOf(to - 1)];
  const textAt = (index: number): string | undefined => {
    const start = steps[index]?.start;
    return start === undefined || typeof type !== 'string' ? undefined : valueText(type, start);
  };
  const limit = (order: '>=' | '<', value?: Value): TablePredicate[] =>
    value === undefined ? [] : [{ kind: 'compare', column, order, value }];
  return {
    slice: {
      from: textAt(first),
      to: textAt(last + 1),
      first: { end: textAt(first + 1), shares: rowAt(first + 1) - rowAt(first), skipped: from - rowAt(first) },
      last: { start: textAt(last), shares: rowAt(last + 1) - rowAt(last), taken: to - rowAt(last) },
    },
    predicate: { kind: 'and', operands: [...limit('>=', steps[first]?.start), ...limit('<', steps[last + 1]?.start)] },
  };
}

/** The unit's largest sorted run shows how its keys are spread. */
function stepsOf(schema: TableSchema, unit: Unit, type: FieldType): Step[] {
  const family = familyOf(type);
  const steps: Step[] = [{ firstRow: 0 }];
  const rowsIn = (files: readonly LiveFile[]): number => sum(files, ({ entry }) => entry.rows);
  const runs = [...groupBy(unit.files, (file) => file.entry.level || file).values()];
  const run = present(runs.sort((a, b) => rowsIn(b) - rowsIn(a))[0], 'a run');
  // A NULL key, which leaves its file without a range, would be in no step.
  const hasPlainText = family in INTEGER_BITS || (/^(string|decimal|date|timestamp)$/.test(family) && !isPadded(type));
  if (!hasPlainText || !unit.files.every((file) => keyRangeOf(schema, file))) return steps;

  const spans = run.map((file) => ({ ...present(keyRangeOf(schema, file), 'a range'), rows: file.entry.rows }));
  const scale = unit.rows / rowsIn(run);
  let before = 0;
  for (const { min, max, rows } of spans.sort((a, b) => compareKeys(a.min, b.min))) {
    const least = present(min[0], 'a key');
    const width = family in INTEGER_BITS ? BigInt(present(max[0], 'a key')) - BigInt(least) : 0n;
    const parts = width > MOST_GAP * rows ? 1 : clamp(Math.floor(rows / STEP_ROWS), 1, Number(width) + 1);
    for (let part = 0; part < parts; part++) {
      const start = part === 0 ? least : BigInt(least) + (width * BigInt(part)) / BigInt(parts);
      const firstRow = Math.floor(scale * (before + (rows * part) / parts));
      const previous = present(steps.at(-1), 'a step');
      const isFurther = firstRow > previous.firstRow && (previous.start === undefined || start > previous.start);
      if (isFurther && firstRow < unit.rows) steps.push({ start, firstRow });
    }
    before += rows;
  }
  return steps;
}
