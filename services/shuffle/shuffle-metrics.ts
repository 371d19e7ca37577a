import { statfs } from 'node:fs/promises';
import { Gauge, type Registry } from 'prom-client';
import { readMetrics } from '../../lib/service/read-metrics.js';
import type { ShuffleStore } from './shuffle-store.js';

/** `directory` is where the store puts what does not fit in memory. */
export function measureShuffle(registry: Registry, { usage, traffic }: ShuffleStore, directory: string): void {
  const registers = [registry];
  const { gauge, counter } = readMetrics(registry);
  // A disk that fails must not take the other metrics with it.
  const diskBytes = (blocks: 'blocks' | 'bavail'): Promise<number> =>
    statfs(directory).then(
      (disk) => disk[blocks] * disk.bsize,
      () => NaN,
    );

  new Gauge({
    name: 'nunatak_shuffle_bytes',
    help: 'Bytes that the shuffle node holds',
    labelNames: ['tier'],
    registers,
    collect(): void {
      this.set({ tier: 'memory' }, usage.memoryBytes);
      this.set({ tier: 'disk' }, usage.diskBytes);
    },
  });
  gauge('nunatak_shuffle_objects', 'Task outputs that the shuffle node holds', () => usage.objects);
  gauge('nunatak_shuffle_disk_size_bytes', 'The size of the file system that it writes to', () => diskBytes('blocks'));
  gauge('nunatak_shuffle_disk_free_bytes', 'The room left on that file system', () => diskBytes('bavail'));
  counter('nunatak_shuffle_written_bytes_total', 'Bytes of the uploads that it began', () => traffic.writtenBytes);
  counter('nunatak_shuffle_read_bytes_total', 'Bytes of the downloads that it began', () => traffic.readBytes);
}
