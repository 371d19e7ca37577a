import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isRunning } from '../../../lib/service/scratch.js';

/**
 * Marks a folder as used by a process, and returns what removes the mark. A mark counts for as long as its process lives,
 * however long that is asleep, and no longer.
 */
export async function markFolder(folder: string, pid: number): Promise<() => Promise<void>> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const mark = join(folder, `used-by-${pid}`);
  await writeFile(mark, '');
  return () => rm(mark, { force: true });
}

/** Takes a folder for this process alone, unless another uses it. Of two that try at once, both may be refused. */
export async function lockFolder(folder: string): Promise<(() => Promise<void>) | undefined> {
  const unlock = await markFolder(folder, process.pid);
  const others = (await readdir(folder))
    .map((name) => Number(/^used-by-(\d+)$/.exec(name)?.[1]))
    .filter((pid) => pid > 0 && pid !== process.pid);
  if (others.some(isRunning)) return unlock().then(() => undefined);
  await Promise.all(others.map((pid) => rm(join(folder, `used-by-${pid}`), { force: true })));
  return unlock;
}
