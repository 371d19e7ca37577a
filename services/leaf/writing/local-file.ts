import { open } from 'node:fs/promises';
import type { ReadRange } from '../../../lib/tables/parquet/footer-bytes.js';

/** Lets `work` read ranges of a file in the task's own folder. */
export async function readingFile<T>(path: string, work: (read: ReadRange, size: number) => Promise<T>): Promise<T> {
  const handle = await open(path);
  const read: ReadRange = async (offset, length) => {
    const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, offset);
    if (bytesRead < length) throw new Error(`${path} ends before byte ${offset + length}`);
    return buffer;
  };
  try {
    return await work(read, (await handle.stat()).size);
  } finally {
    await handle.close();
  }
}
