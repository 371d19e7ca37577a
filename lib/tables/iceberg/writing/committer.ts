/** Swaps a table's metadata once: tries again after losing a race, and finds out what became of a try that got no answer. */
import { setTimeout as sleep } from 'node:timers/promises';
import { abortable } from '../../../basics/abortable.js';
import { messageOf, NunatakError } from '../../../errors.js';
import { holds } from './apply-proposal.js';
import { type Mark, markOf } from './job-marks.js';
import type { MetadataHome, Proposal } from './metadata-home.js';
import { integerProperty } from './properties.js';
import { type TableAccess, TableVersion } from './table-version.js';
import type { Writer } from './writable-table.js';

export interface Attempt extends Proposal {
  /** As the mark that it leaves has it. */
  readonly token: string;
  /** Of its snapshot, if it has one. */
  readonly sequence?: number;
}

/** Puts a change on top of the latest commit, or gives nothing when nothing is to be done. It is called for each try. */
type Plan = (latest: TableVersion | undefined, signal: AbortSignal) => Promise<Attempt | undefined>;

export type Outcome =
  | { readonly kind: 'committed'; readonly token: string }
  | { readonly kind: 'needless' }
  /** Another run of the job has committed. */
  | { readonly kind: 'repeated'; readonly mark: Mark; readonly latest: TableVersion };

/** Any other failure of a commit means that it was not made, and never will be. */
export class CommitInDoubt extends NunatakError {
  constructor(table: string, why: string) {
    const advice = `Look at the table and at "${table}$snapshots" before you run the statement again.`;
    super('UNAVAILABLE', `It is unknown whether the change to ${table} was committed: ${why}. ${advice}`);
  }
}

const WAIT = { firstMs: 10, mostMs: 2000, totalMs: 300_000 };
/** Long enough for a catalog to restart. */
const DOUBT = { leastTries: 3, totalMs: 30_000, tryMs: 60_000 };

/** By table, the end of the line of this process's commits, which would only spoil each other's tries. */
const lines = new Map<string, Promise<unknown>>();

async function inTurn<T>(key: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const before = lines.get(key) ?? Promise.resolve();
  const result = abortable(before, signal).then(work);
  const end: Promise<unknown> = Promise.allSettled([before, result]).then(
    () => lines.get(key) === end && lines.delete(key),
  );
  lines.set(key, end);
  return result;
}

export class Committer {
  /** The tries that got no answer, and that may have been applied or may still be. */
  private doubts: Attempt[] = [];
  private readonly tokens = new Set<string>();

  constructor(
    private readonly base: TableVersion,
    private readonly home: MetadataHome,
    private readonly writer: Writer,
  ) {}

  async run(plan: Plan): Promise<Outcome> {
    const { base } = this;
    const totalMs = integerProperty(base.properties, 'commit.retry.total-timeout-ms', WAIT.totalMs);
    const deadline = Date.now() + totalMs;
    let doubtDeadline: number | undefined;
    for (let [tries, unanswered] = [0, 0]; ; tries++) {
      const signal = this.signal();
      let why = 'the catalog or store gave no answer';
      try {
        const outcome = await inTurn(base.paths.root, signal, () => this.tryOnce(plan));
        if (outcome) return outcome;
      } catch (error) {
        if (this.doubts.length === 0 || error instanceof CommitInDoubt) throw error;
        why = messageOf(error);
      }
      if (this.doubts.length > 0) {
        doubtDeadline ??= Date.now() + Math.min(totalMs, DOUBT.totalMs);
        if (++unanswered >= DOUBT.leastTries && Date.now() > doubtDeadline) throw new CommitInDoubt(base.name, why);
      } else if (Date.now() > deadline) {
        throw new NunatakError('CONFLICT', `Other writers kept committing to ${base.name} first, for ${totalMs} ms`);
      }
      await sleep(Math.random() * Math.min(WAIT.mostMs, WAIT.firstMs * 2 ** tries));
    }
  }

  private signal(): AbortSignal {
    return this.doubts.length > 0 ? AbortSignal.timeout(DOUBT.tryMs) : this.writer.signal;
  }

  /**
   * A try may be made while another is in doubt. That one's requirements still hold then, and whichever of the two is applied
   * first breaks those of the other, unless all that they do is harmless to repeat.
   */
  private async tryOnce(plan: Plan): Promise<Outcome | undefined> {
    const latest = await latestOf(this.base.access, this.home, this.signal());
    const mark = latest && markOf(latest.metadata, this.writer.id);
    if (latest && mark) {
      return this.tokens.has(mark.token)
        ? { kind: 'committed', token: mark.token }
        : { kind: 'repeated', mark, latest };
    }
    this.doubts = this.doubts.filter((attempt) => this.mayStillApply(attempt, latest));
    const signal = this.signal();
    signal.throwIfAborted();
    const attempt = await plan(latest, signal);
    if (!attempt) return { kind: 'needless' };
    signal.throwIfAborted();
    this.tokens.add(attempt.token);
    const { requirements, updates } = attempt;
    const answer = await this.home.swap(latest?.source, { requirements, updates });
    if (answer === 'unknown') this.doubts.push(attempt);
    return answer === 'committed' ? { kind: 'committed', token: attempt.token } : undefined;
  }

  /** Of a try whose mark is not there. Fails if it could have been applied all the same. */
  private mayStillApply({ requirements, sequence }: Attempt, latest: TableVersion | undefined): boolean {
    const { name, metadata } = this.base;
    const isCreation = requirements.some(({ type }) => type === 'assert-create');
    if (latest?.metadata.tableId !== metadata.tableId) {
      if (isCreation) return !latest;
      throw new CommitInDoubt(name, 'the table was dropped meanwhile');
    }
    const { json, others } = latest.metadata;
    const isTaken = sequence !== undefined && sequence <= latest.facts['last-sequence-number'];
    if (isTaken && !json.snapshots.some((it) => it['sequence-number'] === sequence)) {
      throw new CommitInDoubt(name, 'the snapshot that would tell has expired');
    }
    return requirements.every((it) => holds(it, { ...others, ...json }));
  }
}

export async function latestOf(
  access: TableAccess,
  home: MetadataHome,
  signal: AbortSignal,
): Promise<TableVersion | undefined> {
  const source = await home.load(signal);
  return source && TableVersion.of(access, source, signal);
}

/** Fails unless the name still stands for the table that the statement began with. */
export function sameTable(base: TableVersion, latest: TableVersion | undefined): TableVersion {
  if (latest?.metadata.tableId === base.metadata.tableId) return latest;
  throw new NunatakError('CONFLICT', `The table ${base.name} was dropped while this statement ran`);
}
