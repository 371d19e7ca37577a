/** Rebuilds the log from the containers' indexes. It reads no record: each is checked when it is asked for. */
import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { unique } from '../../../lib/basics/collections.js';
import { containerOfFile, type ContainerFiles } from './container-files.js';
import type { ContainerLog } from './container-log.js';
import { entriesIn, type Entry, HEADER_BYTES, isIndex } from './format.js';

interface Recovered {
  /** Containers that lack a file, cannot be read, are of another format, or are more than the index has memory for. */
  readonly toRemove: number[];
  /** Containers with entries that were not taken. */
  readonly toPrune: number[];
  /** Entries whose record or category is gone. */
  readonly lostBlocks: number;
}

export async function recover(directory: string, files: ContainerFiles, log: ContainerLog): Promise<Recovered> {
  const modifiedAt = await adoptFiles(directory, files);
  const [toRemove, toPrune]: [number[], number[]] = [[], []];
  let lostBlocks = 0;
  for (const [id, appendedAt] of [...modifiedAt].sort(([a], [b]) => a - b)) {
    const [recordBytes, indexBytes] = [files.sizeOf(id, 'blocks'), files.sizeOf(id, 'index')];
    const index = await files.readIndex(id).catch(() => undefined);
    if (recordBytes === undefined || indexBytes === undefined || !index || !isIndex(index)) {
      toRemove.push(id);
      log.seal(id);
      continue;
    }
    const entries = [...entriesIn(index)];
    const whole = entries.filter(
      (entry): entry is Entry & { start: number } =>
        entry.category !== undefined && entry.position + HEADER_BYTES + entry.key.length <= recordBytes,
    );
    toPrune.push(...log.restore({ id, recordBytes, indexBytes, appendedAt }, whole));
    if (whole.length < entries.length) toPrune.push(id);
    lostBlocks += entries.length - whole.length;
    while (log.isIndexFull) toRemove.push(log.dropOldest(appendedAt, false).container);
  }
  return { toRemove, toPrune: unique(toPrune), lostBlocks };
}

/** Gives when each container was last written. A link or a folder is never the store's own, whatever its name. */
async function adoptFiles(directory: string, files: ContainerFiles): Promise<Map<number, number>> {
  const modifiedAt = new Map<number, number>();
  const adopting = (await readdir(directory)).map(async (name) => {
    const container = containerOfFile(name);
    if (container === undefined) return;
    const stats = await lstat(join(directory, name)).catch(() => undefined);
    if (stats?.isFile()) files.adopt(name, stats.size);
    modifiedAt.set(container, Math.max(modifiedAt.get(container) ?? 0, stats?.mtimeMs ?? 0));
  });
  await Promise.all(adopting);
  return modifiedAt;
}
