/** What the picture and the table both say of a stage. */
import { sum } from '../../lib/basics/collections.js';
import type { JobSummary, RetryCause, StageStats } from '../../lib/protocol/job.js';
import { isActive } from '../api/follow-job.js';

/** A task with this many times the median's rows holds its stage up. */
const HIGH_SKEW = 2;

const CAUSES: Readonly<Record<RetryCause, string>> = {
  leafLost: 'lost leaf',
  dataLost: 'lost data',
  unreachable: 'unreachable',
  handedBack: 'handed back',
  straggler: 'straggler',
  outOfMemory: 'out of memory',
};

export interface StageFacts extends StageStats {
  readonly state: 'running' | 'done' | 'stopped';
  readonly ms: number;
  /** The largest task's rows over the median's. It is known once a stage of several tasks is done. */
  readonly skew?: string;
  readonly isSkewed: boolean;
  readonly retryCount: number;
  readonly retryCauses: string;
  /** The positions of its inputs in the job's list of stages. */
  readonly sources: readonly number[];
}

export function stageFacts(job: Pick<JobSummary, 'state' | 'stats' | 'endedAt'>, now: number): StageFacts[] {
  const { stages } = job.stats;
  return stages.map((stage, position) => {
    const { startedAt, endedAt, tasks, tasksDone, maxTaskRowsIn, medianTaskRowsIn, retries } = stage;
    // An older record has no times.
    const isDone = startedAt === null ? tasksDone === tasks : endedAt !== null;
    const state = isDone ? 'done' : isActive(job) ? 'running' : 'stopped';
    const until = job.endedAt === null ? now : Date.parse(job.endedAt);
    const skew = isDone && tasks > 1 && maxTaskRowsIn > 0 ? maxTaskRowsIn / Math.max(1, medianTaskRowsIn) : undefined;
    const causes = Object.entries(retries) as [RetryCause, number][];
    const sources = stage.inputs.map((input) => stages.findLastIndex(({ id }, at) => id === input && at < position));
    return {
      ...stage,
      state,
      ms: isDone || startedAt === null || job.state === 'succeeded' ? stage.elapsedMs : until - Date.parse(startedAt),
      skew: skew === undefined ? undefined : `${skew.toFixed(1)}×`,
      isSkewed: (skew ?? 0) >= HIGH_SKEW,
      retryCount: sum(causes, ([, count]) => count),
      retryCauses: causes.map(([cause, count]) => `${count} ${CAUSES[cause]}`).join(', '),
      sources: sources.filter((source) => source >= 0),
    };
  });
}
