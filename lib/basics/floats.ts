/** The number with the fewest digits that is the same in 32 bits. */
export function shortestFloat(float: number): number {
  for (let digits = 1; digits <= 9; digits++) {
    const near = Number(float.toPrecision(digits));
    if (Math.fround(near) === float) return near;
  }
  return float;
}
