import { mkdir, statfs } from 'node:fs/promises';
import { totalmem } from 'node:os';
import { join } from 'node:path';
import { destination, type Logger, pino } from 'pino';
import { Registry } from 'prom-client';
import { clamp } from '../../../lib/basics/collections.js';
import { DiskBudget } from '../../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../../lib/cache/budget/memory-budget.js';
import type { Bus } from '../../../lib/protocol/bus.js';
import { measureBudgets } from '../../../lib/service/budget-metrics.js';
import type { ServiceContext } from '../../../lib/service/context.js';
import { makeScratch, removeTree } from '../../../lib/service/scratch.js';
import type { Options } from '../options/options.js';

type HostOptions = Pick<Options, 'logLevel' | 'stateDir' | 'scratchDir' | 'cacheMemory' | 'cacheDisk' | 'mirrorSize'>;

/** What a process gives its services, and what it must undo when it ends. */
export class Host {
  readonly metrics = new Registry();
  private readonly cleanups: (() => unknown)[] = [];

  private constructor(
    readonly log: Logger,
    readonly scratch: string,
    readonly memory: MemoryBudget,
    readonly disk: DiskBudget,
  ) {
    measureBudgets(this.metrics, { memory, disk });
    this.onStop(() => removeTree(scratch));
  }

  /** Runs `work`, then undoes all that it set up, last first. */
  static async with<T>(options: HostOptions, work: (host: Host) => Promise<T>): Promise<T> {
    const host = await Host.open(options);
    try {
      return await work(host);
    } finally {
      await host.stop();
    }
  }

  static async open(options: HostOptions): Promise<Host> {
    const log = openLog(options.logLevel);
    const scratch = await makeScratch(options.scratchDir ?? join(options.stateDir, 'scratch'));
    const { cacheMemory = Math.min(512 * 1024 ** 2, 0.1 * machineMemory()), mirrorSize = 0 } = options;
    const cacheDisk = options.cacheDisk ?? Math.max(mirrorSize, await defaultCacheDisk(scratch));
    return new Host(log, scratch, new MemoryBudget(cacheMemory), new DiskBudget(cacheDisk));
  }

  onStop(cleanup: () => unknown): void {
    this.cleanups.push(cleanup);
  }

  async contextFor(role: string, bus: Bus, folder = role): Promise<ServiceContext> {
    const scratch = join(this.scratch, folder);
    await mkdir(scratch);
    const { metrics, memory, disk } = this;
    return { bus, scratch, metrics, memory, disk, log: this.log.child({ role }) };
  }

  async stop(): Promise<void> {
    for (const cleanup of this.cleanups.splice(0).reverse()) {
      try {
        await cleanup();
      } catch (error) {
        this.log.error({ err: error }, 'could not stop cleanly');
      }
    }
  }
}

export function openLog(level: string): Logger {
  const formatters = { level: (name: string): object => ({ level: name }) };
  return pino({ level, formatters, timestamp: pino.stdTimeFunctions.isoTime }, destination(2));
}

/** What slots may use by default, of the memory of the machine or container. Tasks that overlap can take twice as much. */
export function defaultMemory(): number {
  return Math.floor(0.45 * machineMemory());
}

function machineMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

/** What each of the processes that share a disk may cache by default. The other half is for spills and shuffle data. */
export async function defaultCacheDisk(scratch: string, processes = 1): Promise<number> {
  const { bavail, bsize } = await statfs(scratch);
  return clamp(Math.floor((bavail * bsize) / 2 / processes), 64 * 1024 ** 2, 10 * 1024 ** 3);
}

/** The threads that libuv needs: each DuckDB call holds one, a slot makes two calls, and files and planning need more. */
export function threadsFor(slots: number): number {
  return Math.min(2 * slots + 64, 1024);
}
