import pLimit from 'p-limit';
import { sum } from '../../../lib/basics/collections.js';
import { readPart } from '../../../lib/protocol/shuffle-client.js';
import { locationOf, reportSchema } from '../../../lib/protocol/sink.js';
import type { Part } from '../../../lib/protocol/task-spec.js';
import type { WrittenFile } from '../../../lib/tables/iceberg/writing/written-file.js';
import type { QueryPlan } from '../planning/query-plan.js';
import type { Cluster, Run } from '../running/run.js';
import type { Wrote } from './write-order.js';
import { type WriteContext, WritingRun } from './writing-run.js';

const CONCURRENT_READS = 8;
const CLEAN_UP_MS = 15_000;

/**
 * One statement's files, through however many plans. They are those in the reports that its last plan gave, which has exactly one
 * for each task. Any other attempt's files are in no list that a commit sees.
 */
export class TableWrite {
  /** By the name of their object. */
  private readonly reports = new Map<string, Part>();
  private readonly limit = pLimit(CONCURRENT_READS);
  private used = new Set<string>();

  constructor(
    private readonly cluster: Pick<Cluster, 'shuffle' | 'stores'>,
    private readonly context: Omit<WriteContext, 'onReport'>,
  ) {}

  async execute(plan: QueryPlan, run: Run): Promise<Wrote> {
    const onReport = (report: Part): void => void this.reports.set(report.object.name, report);
    const reports = await plan.execute(new WritingRun(run, { ...this.context, onReport }));
    const read = async (report: Part): Promise<WrittenFile[]> => filesIn(await run.read(report));
    const files = await Promise.all(reports.map((report) => this.limit(read, report)));
    this.used = new Set(reports.map(({ object }) => object.name));
    return { files: files.flat(), rows: sum(reports, ({ rows }) => rows) };
  }

  /** Removes the files of attempts that succeeded in vain. It never fails, and what it misses is left to VACUUM. */
  async cleanUp(): Promise<void> {
    const { shuffle, stores } = this.cluster;
    const { layout, vendor } = this.context.order.table;
    const signal = AbortSignal.timeout(CLEAN_UP_MS);
    const remove = async (report: Part): Promise<void> => {
      const files = filesIn(await readPart(shuffle, report, undefined, signal));
      const locations = files.map(({ path }) => locationOf(layout, path));
      await stores?.for(vendor).remove(locations, signal);
    };
    const unused = [...this.reports.values()].filter(({ object }) => !this.used.has(object.name));
    await Promise.allSettled(unused.map((report) => this.limit(remove, report)));
  }
}

function filesIn(report: Buffer): WrittenFile[] {
  return reportSchema.parse(JSON.parse(report.toString()));
}
