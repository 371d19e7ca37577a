import { expect, it, onTestFinished, vi } from 'vitest';
import { startWarehouse } from '../../../support/warehouse.js';

/** No folder can be made at a path that matches. */
const disk = vi.hoisted(() => ({ full: undefined as RegExp | undefined }));
vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof import('node:fs/promises')>();
  const mkdir = (path: string, options?: object) =>
    disk.full?.test(path)
      ? Promise.reject(Object.assign(new Error('no space left on device'), { code: 'ENOSPC' }))
      : real.mkdir(path, options);
  return { ...real, mkdir };
});

it("a task leaves a leaf whose disk is full for another, and fails with the cause when every leaf's is", async () => {
  const { query, stop } = await startWarehouse({ slots: 2, pools: [{ name: 'default', slots: 1 }] });
  onTestFinished(stop);
  // The larger leaf is the first choice.
  disk.full = /\/leaf\//;
  expect(await query('SELECT 1')).toMatchObject({ rows: [[1]], stats: { stages: [{ retries: { unreachable: 1 } }] } });
  disk.full = /\/leaf1?\//;
  await expect(query('SELECT 2')).rejects.toMatchObject({
    code: 'LIMIT_EXCEEDED',
    message: expect.stringContaining("A leaf's disk is full"),
  });
  disk.full = undefined;
  expect(await query('SELECT 3')).toMatchObject({ rows: [[3]], stats: { stages: [{ attempts: 1 }] } });
});
