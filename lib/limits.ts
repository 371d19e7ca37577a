/** What one request may bring. `docs/limits.md` lists these for users. */
export const LIMITS = {
  sqlBytes: 1024 * 1024,
  /** Brackets and CASE expressions, one inside another. */
  nestingDepth: 200,
  /** DuckDB's own measure, in which every operator of `a + b + c` is a level. */
  expressionDepth: 1000,
  parameters: 65_535,
  requestBytes: 8 * 1024 * 1024,
  stageTasks: 1024,
  activeJobs: 1000,
  pivotValues: 10_000,
  footerBytes: 256 * 1024 * 1024,
} as const;
