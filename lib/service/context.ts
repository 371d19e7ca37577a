import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { DiskBudget } from '../cache/budget/disk-budget.js';
import type { MemoryBudget } from '../cache/budget/memory-budget.js';
import type { Bus } from '../protocol/bus.js';

/** What every service is given by the process that runs it. */
export interface ServiceContext {
  readonly bus: Bus;
  readonly log: Logger;
  readonly metrics: Registry;
  /** An empty folder of the service's own, which is removed when the process ends. */
  readonly scratch: string;
  /** What all the caches of the process share. */
  readonly memory: MemoryBudget;
  readonly disk: DiskBudget;
}
