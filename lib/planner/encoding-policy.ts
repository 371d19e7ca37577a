import type { Snapshot } from '../tables/table.js';
import type { Candidate } from './rules/encode-strings.js';

export function paysToEncode(candidates: readonly Candidate[], tables: readonly Pick<Snapshot, 'rows'>[]): Candidate[] {
  return candidates.filter(({ scan }) => (tables[scan.table]?.rows ?? 0) > Infinity);
}
