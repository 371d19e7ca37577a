import { unique } from '../../../lib/basics/collections.js';
import { hasEnded } from '../../../lib/protocol/job.js';
import { jobOfRun, type RunNotice, uploadRunOf } from '../../../lib/protocol/messages.js';
import { type JobRecord, resultMsLeft } from './job-record.js';

/**
 * What the leader of `epoch` tells a shuffle node about a run that is not one of those that it has going. The node acts on
 * the first end that it hears, so there is no answer while the run could still be recorded as holding a result.
 */
export function endOfRun(
  run: string,
  record: JobRecord | undefined,
  epoch: number,
  now: number,
): RunNotice | undefined {
  if (run === uploadRunOf(jobOfRun(run)))
    return record && hasEnded(record.job) ? { kind: 'ended', run, keep: [], keepMs: 0 } : undefined;
  const runEpoch = Number(run.split('_').at(-2));
  if (runEpoch > epoch) return undefined;
  // The run's own leader can write the record until a later one has.
  if (record && !hasEnded(record.job) && !((record.owner?.epoch ?? 0) > runEpoch)) return undefined;
  const keepMs = record ? resultMsLeft(record, now) : 0;
  const objects = keepMs > 0 ? (record?.result?.parts ?? []).map(({ object }) => object) : [];
  const keep = unique(objects.filter((object) => object.run === run).map(({ name }) => name));
  return { kind: 'ended', run, keep, keepMs };
}
