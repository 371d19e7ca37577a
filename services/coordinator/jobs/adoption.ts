import type { ErrorBody } from '../../../lib/errors.js';
import type { Term } from '../leadership/election.js';
import { emptyStats, ended, inDoubt, type JobRecord } from './job-record.js';
import type { Submission } from './submissions.js';
import { differingFlag, type TableDigests } from './table-digests.js';

/** A job is begun again after this many lost leaders, and no more: it may be what kills them. */
export const MOST_CRASHES = 4;
/** Nobody is likely to be waiting still for a job that has been without a leader for this long. */
export const LEADERLESS_MS = 3600_000;

export interface Adoption {
  /** What the leader writes. It has ended if the job is not to run. */
  readonly record: JobRecord;
  readonly followsCrash: boolean;
}

/** What a leader does with a job that has not ended, and that it does not run. */
export function adoptionOf(
  record: JobRecord,
  submission: Submission | undefined,
  leader: Pick<Term, 'leader' | 'epoch' | 'handedOver'> & { readonly tables: TableDigests },
  now: number,
): Adoption {
  const { job, owner, crashes, savedAt } = record;
  const isResumed = owner !== undefined && owner.epoch < leader.epoch;
  const followsCrash = isResumed && owner.epoch !== leader.handedOver;
  const fail = (message: string, code: ErrorBody['code'] = 'UNAVAILABLE', wasRefused = false): Adoption => ({
    record: {
      ...ended(record, now, 'failed', record.isCommitting ? inDoubt({ code, message }, job.id) : { code, message }),
      wasRefused,
    },
    followsCrash,
  });

  if (!submission) return fail("The state store has lost the query's request, or cannot read it. Run it again.");
  if (now - savedAt > LEADERLESS_MS) return fail('No coordinator has run the query for an hour. Run it again.');
  if (followsCrash && crashes >= MOST_CRASHES) {
    const advice = "It may be the cause: see the coordinators' logs, and their memory.";
    return fail(`${crashes + 1} coordinators were lost while they ran this query. ${advice}`, 'LIMIT_EXCEEDED');
  }
  const flag = differingFlag(submission, leader.tables);
  if (flag) {
    const advice = 'Give all the coordinators on one NATS the same tables. If a change is being rolled out, try again.';
    return fail(
      `The leader and the coordinator that took the query differ in ${flag}. ${advice}`,
      'UNAVAILABLE',
      !owner,
    );
  }
  const { reservation, failovers } = job.stats;
  const stats = { ...emptyStats(), reservation, failovers: failovers + Number(isResumed) };
  const taken = { owner: { leader: leader.leader, epoch: leader.epoch }, savedAt: now, job: { ...job, stats } };
  return { record: { ...record, ...taken }, followsCrash };
}
