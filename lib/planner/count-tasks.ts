import { clamp, sum } from '../basics/collections.js';
import { sourcesOf } from '../sql/plan.js';
import { factsOf } from './facts.js';
import { type Fragment, spread } from './fragment.js';
import type { EstimateContext } from './rule.js';
import type { Stage } from './stage.js';
import { hasStreamedScan } from './streamed-scans.js';

/** Below this much work, in nanoseconds, a task is mostly overhead. */
const SMALLEST_TASK = 15e6;
/** A task is the unit of retry and of fairness, so it is kept to a few seconds. */
const LARGEST_TASK = 4e9;

/** Stages are given so many times their share of the slots, since their work is only an estimate. */
const SLACK = 1.5;

/** A task that `partitionsOutput` holds many of those rows before it writes them. */
export function countTasks(
  fragment: Fragment,
  { facts, estimate, policy }: EstimateContext,
  partitionsOutput = false,
): number {
  if (fragment.single) return 1;
  const shared = sourcesOf(fragment.plan).filter(({ share }) => share.kind !== 'whole');
  const sizes = shared.map((source) => (source.kind === 'scan' ? factsOf(facts, source) : estimate.of(source)));
  const rows = sum(sizes, (size) => size.rows);
  const onlyPartitions = shared.every(({ share }) => share.kind === 'partition');
  const most = Math.min(policy.maxTasks, onlyPartitions ? policy.partitions : Infinity, Math.max(1, rows));

  const held = sum(shared, (source) => (source.share.kind === 'slice' ? 0 : estimate.of(source).bytes));
  const written = partitionsOutput
    ? Math.min(
        estimate.of(fragment.plan).bytes,
        sum(shared, (it) => estimate.of(it).bytes),
      )
    : 0;
  const fewest = clamp(Math.ceil(Math.max(held, written) / policy.taskMemoryBytes), 1, most);

  if (policy.forcedTaskBytes !== undefined) {
    // Counting rows reads no column, and is still work.
    const bytes = sum(sizes, (size) => Math.max(size.bytes, size.rows));
    return clamp(Math.ceil(bytes / policy.forcedTaskBytes), policy.pressure > 0 ? fewest : 1, most);
  }
  const { work } = estimate.of(fragment.plan);
  const waves = Math.ceil(work / (policy.slots * LARGEST_TASK));
  return clamp(
    waves > 1 ? waves * policy.slots : Math.min(policy.slots, Math.floor(work / SMALLEST_TASK)),
    fewest,
    most,
  );
}

/** Stages that start together fill the slots together. Each further task would only build the same hash tables again. */
export function shareSlots(stages: readonly Stage[], { facts, estimate, policy }: EstimateContext): Stage[] {
  // A limit or a stream may end a stage long before its estimate.
  if (stages.some((it) => it.ranges ?? it.enoughRows ?? hasStreamedScan(it.plan, facts))) return [...stages];
  const total = sum(stages, ({ plan }) => estimate.of(plan).work);
  return stages.map((stage) => {
    const slots = Math.max(1, Math.ceil((SLACK * policy.slots * estimate.of(stage.plan).work) / total));
    if (stage.tasks === 1 || !(slots < policy.slots)) return stage;
    const tasks = countTasks(spread(stage.plan), { facts, estimate, policy: { ...policy, slots } }, !!stage.hash);
    return { ...stage, tasks: Math.min(stage.tasks, tasks) };
  });
}
