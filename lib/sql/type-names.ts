/** What can be told from DuckDB's name for a type. */

export function isExactNumberType(type: string): boolean {
  return /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|DECIMAL\([\d, ]+\))$/.test(type);
}

export function isFloatType(type: string): boolean {
  return type === 'FLOAT' || type === 'DOUBLE';
}

export function isNumberType(type: string): boolean {
  return isExactNumberType(type) || isFloatType(type);
}

/** Of a DECIMAL. */
export const MOST_DIGITS = 38;
