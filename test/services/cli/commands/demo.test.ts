import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openWorkplace } from '../command.js';

const { at, put, run } = openWorkplace();

test('the demo shows results and stages, and replaces the lake that it made before', async () => {
  put('state/nunatak/demo/.nunatak-demo', '');
  put('state/nunatak/demo/products.parquet', 'cut short');
  const { code, stdout, stderr } = await run(['demo']);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/category +\| orders[^]*Stage 2[^]*Scan orders.*: 1 of 12 files[^]*Try next/);

  const [, lake] = /nunatak query --lake (\S+) "DESCRIBE orders"/.exec(stdout)!;
  expect((await run(['query', '--lake', lake!, 'DESCRIBE orders'])).stdout).toContain('ordered_at');
});

test("the demo does not overwrite a user's own table", async () => {
  put('mine/customers.parquet', 'precious');
  expect(await run(['demo', '--dir', 'mine'])).toMatchObject({ code: 1, stderr: expect.stringContaining('overwrite') });
  expect(readFileSync(at('mine/customers.parquet'), 'utf8')).toBe('precious');
});
