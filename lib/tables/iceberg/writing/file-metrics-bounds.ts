/** From the least and greatest values of a column to the bounds that a manifest records. */
import { familyOf } from '../../fields/values.js';
import { type Scalar, serialize } from './written-file-values.js';
import type { ColumnMetrics } from './written-file.js';

const [LAST_BEFORE_SURROGATES, FIRST_AFTER_SURROGATES, LAST_CODE_POINT] = [0xd7ff, 0xe000, 0x10ffff];

/** Neither NULL nor NaN. */
export interface Extremes {
  readonly least: Scalar;
  readonly greatest: Scalar;
}

/** Text and binary values are cut to `length`. There is no upper bound where all that is left of one is as high as can be. */
export function boundsOf(
  type: string,
  { least, greatest }: Extremes,
  length: number,
): Pick<ColumnMetrics, 'lower' | 'upper'> {
  // DuckDB takes 0 and -0 for equal, and Iceberg puts -0 first.
  let lower = serialize(type, least === 0 ? -0 : least);
  let upper: Buffer | undefined = serialize(type, greatest === 0 ? 0 : greatest);
  if (familyOf(type) === 'string') {
    const points = (bytes: Buffer): number[] => Array.from(bytes.toString(), (it) => it.codePointAt(0) ?? 0);
    const raised = roundUp(points(upper), length, LAST_CODE_POINT);
    lower = Buffer.from(String.fromCodePoint(...points(lower).slice(0, length)));
    upper = raised && Buffer.from(String.fromCodePoint(...raised));
  } else if (type === 'binary') {
    const raised = roundUp([...upper], length, 0xff);
    [lower, upper] = [lower.subarray(0, length), raised && Buffer.from(raised)];
  }
  return { lower: lower.toString('base64'), upper: upper?.toString('base64') };
}

function roundUp(units: readonly number[], length: number, highest: number): readonly number[] | undefined {
  if (units.length <= length) return units;
  const at = units.slice(0, length).findLastIndex((unit) => unit < highest);
  const unit = units[at];
  if (unit === undefined) return undefined;
  return [...units.slice(0, at), unit === LAST_BEFORE_SURROGATES ? FIRST_AFTER_SURROGATES : unit + 1];
}
