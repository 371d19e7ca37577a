import { Counter, type Registry } from 'prom-client';
import { readMetrics } from '../../lib/service/read-metrics.js';
import type { BlockStore, StoreCounts } from './store/block-store.js';
import type { Traffic } from './traffic.js';

const STORE_COUNTERS: readonly (readonly [keyof StoreCounts, name: string, help: string])[] = [
  ['admittedBytes', 'admitted_bytes', 'Bytes that were admitted'],
  ['writtenBytes', 'flash_written_bytes', 'Bytes written to flash, with re-insertions'],
  ['reinsertedBytes', 'reinserted_bytes', 'Bytes written again to give them a second chance'],
  ['evictedBytes', 'evicted_bytes', 'Bytes evicted from flash'],
  ['evictedBlocks', 'evicted_blocks', 'Blocks evicted from flash'],
  ['corruptBlocks', 'corrupt_blocks', 'Blocks on flash that did not match their checksum'],
  ['droppedWrites', 'dropped_writes', 'Blocks that were not kept, since the disk was behind or had failed'],
  ['writeErrors', 'write_errors', 'Writes to flash that failed'],
  ['readErrors', 'read_errors', 'Reads of flash that failed'],
];

/** `store` gives none until it is open. */
export function measureCache(registry: Registry, traffic: Traffic, store: () => BlockStore | undefined): void {
  const registers = [registry];
  const metrics = readMetrics(registry);
  const counter = (name: string, help: string, read: () => number): void =>
    metrics.counter(`nunatak_cache_${name}_total`, help, read);
  const bySource = (name: string, help: string, unit: 'blocks' | 'bytes', without?: string): Counter =>
    new Counter({
      name: `nunatak_cache_${name}_total`,
      help,
      labelNames: ['source'],
      registers,
      collect(): void {
        this.reset();
        for (const [source, tally] of Object.entries(traffic.served))
          if (source !== without) this.inc({ source }, tally[unit]);
      },
    });
  bySource('hits', 'Blocks that were served without the origin', 'blocks', 'origin');
  bySource('served_bytes', 'Bytes that were given to readers', 'bytes');
  counter('misses', 'Blocks that the tier did not have', () => traffic.missed.blocks);
  counter('missed_bytes', 'Bytes that the tier did not have', () => traffic.missed.bytes);
  counter('diverted_reads', 'Hits sent to the origin because flash was slower', () => traffic.diverted.blocks);
  counter('diverted_bytes', 'Bytes of hits that were sent to the origin', () => traffic.diverted.bytes);
  counter('lent_bytes', 'Bytes given to the nodes that own them now', () => traffic.lent.bytes);
  counter('origin_requests', "The node's requests to object stores", () => traffic.origin.requests);
  counter('origin_bytes', 'Bytes that the node fetched from object stores', () => traffic.origin.bytes);
  counter('origin_failures', 'Fetches from object stores that failed', () => traffic.origin.failures);
  for (const [count, name, help] of STORE_COUNTERS) counter(name, help, () => store()?.counts[count] ?? 0);
  metrics.gauge('nunatak_cache_capacity_bytes', 'Flash that the node may use now', () => store()?.capacityBytes ?? 0);
  metrics.gauge('nunatak_cache_flash_bytes', 'Flash that the node uses', () => store()?.usedBytes ?? 0);
}
