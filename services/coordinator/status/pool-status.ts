import { sum, unique } from '../../../lib/basics/collections.js';
import type { PoolStatus } from '../../../lib/protocol/cluster-status.js';
import type { Nodes } from '../scheduling/nodes.js';
import type { Scheduler } from '../scheduling/scheduler.js';

/** Every pool that is configured or has a leaf. Without a scheduler, as on a follower, none has tasks. */
export function poolStatuses(nodes: Nodes, scheduler: Scheduler | undefined): PoolStatus[] {
  const [loads, awaited] = [scheduler?.poolLoads ?? [], nodes.awaitedPools];
  const configured = (scheduler?.sharing.pools ?? []).map(({ name }) => name);
  return unique(['default', ...configured, ...nodes.poolNames]).map((name) => {
    const { usage = [], startedTasks = 0 } = loads.find(({ pool }) => pool === name) ?? {};
    return {
      name,
      slots: nodes.capacityNow(name)?.slots ?? 0,
      usedSlots: sum(usage, (each) => each.usedSlots),
      runningTasks: sum(usage, (each) => each.runningTasks),
      queuedTasks: sum(usage, (each) => each.queuedTasks) + awaited.filter((pool) => pool === name).length,
      startedTasks,
    };
  });
}
