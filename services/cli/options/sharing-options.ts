/** Turns the options about pools and reservations into what the coordinator takes, and into leaves to start. */
import type { Logger } from 'pino';
import { sum } from '../../../lib/basics/collections.js';
import { formatSize } from '../../../lib/basics/sizes.js';
import { NunatakError } from '../../../lib/errors.js';
import type { SharingConfig } from '../../coordinator/scheduling/sharing-config.js';
import { defaultMemory } from '../roles/host.js';
import type { PoolEntry } from './long-forms.js';
import { LEAST_LEAF_BYTES, type Options } from './options.js';

export type SharingOptions = Pick<
  Options,
  'pools' | 'reservations' | 'maxRunningQueries' | 'maxQueuedQueries' | 'queueSeconds'
>;
export type LeafSize = Pick<Options, 'pool' | 'slots' | 'memory'>;

export function sharingOf(options: SharingOptions): SharingConfig {
  const { pools = [], reservations = [], maxRunningQueries, maxQueuedQueries, queueSeconds } = options;
  return { pools, reservations, maxRunningQueries, maxQueuedQueries, queueSeconds };
}

/** For a server that no leaf can join from outside, where a query that was routed to an empty pool would never run. */
export function poolsWithSlots({ pools = [] }: SharingOptions, log: Logger): PoolEntry[] {
  for (const { name, slots } of pools) {
    if (!slots) log.warn(`the pool ${name} has no slots, so it is left out and its queries run elsewhere`);
  }
  return pools.filter(({ slots }) => slots);
}

/** Leaves of at most `slotsPerLeaf` that give each pool exactly its slots. */
export function leavesOfPools(pools: readonly PoolEntry[], slotsPerLeaf: number): LeafSize[] {
  return pools.flatMap(({ name, slots = 0 }) => {
    const count = Math.ceil(slots / slotsPerLeaf);
    return Array.from({ length: count }, (_, index) => ({ pool: name, slots: Math.floor((slots + index) / count) }));
  });
}

/** Shares one machine's memory among leaves by their slots. */
export function shareMachine(
  leaves: readonly LeafSize[],
  { memory = defaultMemory() }: Pick<Options, 'memory'>,
): (LeafSize & { memory: number })[] {
  const perSlot = memory / sum(leaves, ({ slots }) => slots);
  if (leaves.some(({ slots }) => Math.round(perSlot * slots) < LEAST_LEAF_BYTES)) {
    const message = `${formatSize(memory)} of memory would leave a leaf less than ${formatSize(LEAST_LEAF_BYTES)}. Raise --memory.`;
    throw new NunatakError('INVALID_QUERY', message);
  }
  return leaves.map((leaf) => ({ ...leaf, memory: Math.round(perSlot * leaf.slots) }));
}
