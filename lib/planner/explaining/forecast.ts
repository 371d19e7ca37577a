import type { StagePlanner } from '../stage-planner.js';
import type { PartSize, Stage } from '../stage.js';

/** The stages that a planner has yet to give, as they would be if each made `rowsOf` it, spread evenly. */
export function forecastStages(
  planner: StagePlanner,
  rowsOf = ({ estimatedRows }: Stage): number => Math.max(1, Math.ceil(estimatedRows)),
): Stage[] {
  const stages: Stage[] = [];
  for (let next = planner.next(); next.length > 0; next = planner.next()) {
    for (const stage of next) {
      planner.seal(stage.id, evenParts(stage, rowsOf(stage)));
      stages.push(...(stage.ranges ? [stage.ranges.sample, stage] : [stage]));
    }
  }
  return stages;
}

function evenParts({ hash }: Stage, rows: number): PartSize[] {
  const count = hash?.partitions ?? 1;
  return Array.from({ length: count }, (_, partition) => ({
    partition,
    rows: Math.floor((rows + partition) / count),
    length: 0,
  }));
}
