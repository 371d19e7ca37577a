/** What a cast between whole numbers and decimals can do to a value. */
import { decimalScale, isInteger } from '../tables/bounds.js';

const INTEGERS = ['TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT', 'HUGEINT'];

export function isExactNumber(type: string): boolean {
  return isInteger(type) || decimalScale(type) !== undefined;
}

/** Whether the cast cannot fail. It may round. */
export function holdsAll(wide: string, narrow: string): boolean {
  if (!isExactNumber(wide) || !isExactNumber(narrow)) return false;
  const [outer, inner] = [boundsOf(wide), boundsOf(narrow)];
  return outer[0] <= inner[0] && outer[1] > inner[1];
}

export function keepsValues(wide: string, narrow: string): boolean {
  return holdsAll(wide, narrow) && (decimalScale(wide) ?? 0) >= (decimalScale(narrow) ?? 0);
}

function boundsOf(type: string): [least: number, most: number] {
  const [, digits, scale] = /^DECIMAL\((\d+), ?(\d+)\)$/.exec(type) ?? [];
  if (digits) return [-(10 ** (Number(digits) - Number(scale))), 10 ** (Number(digits) - Number(scale))];
  const bits = 8 << INTEGERS.findIndex((name) => type.endsWith(name));
  return type.startsWith('U') ? [0, 2 ** bits] : [-(2 ** (bits - 1)), 2 ** (bits - 1)];
}
