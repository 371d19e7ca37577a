/** The distinct counts of the theta sketches in Puffin files. A table's metadata repeats them, so no file is opened. */
import { z } from 'zod';
import { groupBy } from '../../../basics/collections.js';
import { ancestorsOf } from '../lineage.js';
import { jsonId, jsonInteger, jsonList, jsonProperties } from '../metadata/json.js';
import type { TableState } from './table-state.js';

const statisticsSchema = z.array(
  z.object({
    'blob-metadata': jsonList(
      z.object({ type: z.string(), 'snapshot-id': jsonId, fields: jsonList(jsonInteger), properties: jsonProperties }),
    ),
  }),
);

interface SketchedCount {
  readonly distinct: number;
  /** Those of the table when it was sketched, if its summary says. */
  readonly rows?: number;
}

/** By field id, from the latest snapshot of this one's line that has a sketch of the field. Damaged entries give nothing. */
export function puffinCounts(table: Pick<TableState, 'metadata' | 'record'>): Map<number, SketchedCount> {
  const files = statisticsSchema.safeParse(table.metadata.others.statistics ?? []).data ?? [];
  const sketches = files
    .flatMap((file) => file['blob-metadata'])
    .filter(({ type, fields }) => type === 'apache-datasketches-theta-v1' && fields.length === 1);
  const counts = new Map<number, SketchedCount>();
  if (sketches.length === 0) return counts;
  const bySnapshot = groupBy(sketches, (it) => it['snapshot-id']);
  const take = (id: string | null | undefined, rows?: number): void => {
    for (const { fields, properties } of bySnapshot.get(id ?? '') ?? []) {
      const [[field = -1], distinct] = [fields, Number(properties.ndv)];
      if (Number.isSafeInteger(distinct) && distinct > 0 && !counts.has(field)) counts.set(field, { distinct, rows });
    }
  };
  for (const snapshot of ancestorsOf(table)) take(snapshot['snapshot-id'], Number(snapshot.summary['total-records']));
  return counts;
}
