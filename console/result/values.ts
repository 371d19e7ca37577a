import { isExactNumberType, isFloatType } from '../../lib/sql/type-names.js';

/** Values arrive as JSON, with 64-bit integers and decimals as strings. They are shown as they came, so none is rounded. */
export function textOf(value: unknown, indent?: number): string {
  if (value === null) return 'NULL';
  return typeof value === 'string' ? value : JSON.stringify(value, undefined, indent);
}

export function isNumeric(type: string): boolean {
  return isExactNumberType(type) || isFloatType(type);
}
