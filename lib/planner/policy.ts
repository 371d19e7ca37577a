import { clamp } from '../basics/collections.js';
import { LIMITS } from '../limits.js';

/** The leaves that a query can use. */
export interface Capacity {
  readonly leaves: number;
  readonly slots: number;
  /** Of the smallest slot. */
  readonly slotMemoryBytes: number;
  /** Of the smallest mirror. */
  readonly mirrorBytes: number;
}

export interface PlannerSettings {
  readonly target_task_bytes?: number;
  readonly max_stage_tasks?: number;
  readonly broadcast_limit_bytes?: number;
}

export interface Policy {
  /** Set when the user chose the size of tasks. Stages are then cut even where one task would be faster. */
  readonly forcedTaskBytes?: number;
  /** How many tasks can run at once, and at least two. */
  readonly parallelism: number;
  readonly slots: number;
  /** All that the query's scans read. */
  readonly inputBytes: number;
  /** All but the runtime filters will run as one task. */
  readonly isOneTask?: boolean;
  readonly maxTasks: number;
  /** The same for every exchange of a query, so that any two can be joined. A task may read several partitions. */
  readonly partitions: number;
  readonly broadcastLimitBytes: number;
  /** The most that a task should be given of rows that it may have to hold. */
  readonly taskMemoryBytes: number;
  /** How many plans for the query have run out of memory. */
  readonly pressure: number;
  /** The remote bytes that a task is given of a streamed scan: few enough for every slot of a leaf to have one running. */
  readonly taskMirrorBytes: number;
}

const MIB = 1024 * 1024;
const DEFAULT_TASK_BYTES = 32 * MIB;
const DEFAULT_FORCED_TASKS = 64;
export const MAX_PARTITIONS = 256;
/** Each plan that runs out of memory makes the next one's tasks this many times smaller. */
const RELIEF = 4;

export function choosePolicy(settings: PlannerSettings, capacity: Capacity, inputBytes: number, pressure = 0): Policy {
  const { target_task_bytes: target, max_stage_tasks: limit } = settings;
  const slots = Math.max(1, capacity.slots);
  const forcedTaskBytes = target ?? (limit === undefined ? undefined : DEFAULT_TASK_BYTES);
  const maxTasks = limit ?? (target === undefined ? LIMITS.stageTasks : DEFAULT_FORCED_TASKS);
  // Rows take several times the room in a hash table that they take in a compressed file.
  const waves = Math.ceil(inputBytes / (slots * (capacity.slotMemoryBytes / 8)));
  const wanted = forcedTaskBytes ? Math.max(2, Math.ceil(inputBytes / forcedTaskBytes)) : slots * Math.max(1, waves);
  const partitions = clamp(wanted * RELIEF ** pressure, 1, Math.min(maxTasks, MAX_PARTITIONS));
  return {
    forcedTaskBytes,
    parallelism: Math.max(2, forcedTaskBytes ? partitions : slots),
    slots,
    inputBytes,
    maxTasks,
    partitions,
    broadcastLimitBytes:
      pressure > 0 ? 0 : (settings.broadcast_limit_bytes ?? Math.min(512 * MIB, capacity.slotMemoryBytes / 8)),
    taskMemoryBytes: capacity.slotMemoryBytes / 2 / RELIEF ** pressure,
    pressure,
    taskMirrorBytes: capacity.mirrorBytes / (2 * Math.ceil(slots / capacity.leaves)),
  };
}

const TINY_INPUT_BYTES = MIB;

/**
 * One task that holds all of a leaf's slots moves no rows, so it is the fastest plan on a pool of one leaf while the inputs
 * fit, and on any pool when they are tiny.
 */
export function prefersOneTask(settings: PlannerSettings, capacity: Capacity, inputBytes: number): boolean {
  if (settings.target_task_bytes !== undefined || settings.max_stage_tasks !== undefined) return false;
  return inputBytes <= (capacity.leaves === 1 ? capacity.slots * capacity.slotMemoryBytes : TINY_INPUT_BYTES);
}
