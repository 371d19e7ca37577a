import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { NunatakError } from '../../../lib/errors.js';
import { Leases } from '../../../lib/storage/leases.js';
import type { Vendor } from '../../../lib/storage/vendor.js';

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

/** Each answer is good for a minute, and has its number as its region. */
function vendorOf(id = 'table') {
  let count = 0;
  const vend = vi.fn<Vendor['vend']>(async () => [
    { prefix: 's3', region: `${++count}`, expiresAt: Date.now() + 60_000 },
  ]);
  return { id, name: 'the catalog prod', vend };
}

test('callers share one answer, by the id of the vendor', async () => {
  const [leases, first, second, other] = [new Leases(), vendorOf(), vendorOf(), vendorOf('other')];
  await Promise.all([first, first, second, other].map((vendor) => leases.get(vendor)));
  await leases.get(second);
  expect([first, second, other].map(({ vend }) => vend.mock.calls.length)).toEqual([1, 0, 1]);
});

test('access is renewed before it expires, through the vendor of the query that needs it', async () => {
  const [leases, ended, running] = [new Leases(), vendorOf(), vendorOf()];
  await leases.get(ended);
  vi.setSystemTime(45_000);
  expect((await leases.get(running)).access).toMatchObject([{ expiresAt: 105_000 }]);
  expect(ended.vend).toHaveBeenCalledOnce();
  expect(running.vend).toHaveBeenCalledExactlyOnceWith(false, undefined);
});

test('many refusals of the same keys make one renewal', async () => {
  const [leases, vendor] = [new Leases(), vendorOf()];
  const refused = await leases.get(vendor);
  await Promise.all([1, 2, 3].map(() => leases.get(vendor, undefined, refused)));
  expect((await leases.get(vendor, undefined, refused)).access).toMatchObject([{ region: '2' }]);
  expect(vendor.vend.mock.calls.map(([wasRefused]) => wasRefused)).toEqual([false, true]);
});

test('a refusal is passed on though a routine renewal has just repeated the same keys', async () => {
  const [leases, vendor] = [new Leases(), vendorOf()];
  const refused = await leases.get(vendor);
  vi.setSystemTime(45_000);
  vendor.vend.mockResolvedValueOnce(structuredClone(refused.access));
  const [, renewed] = await Promise.all([leases.get(vendor), leases.get(vendor, undefined, refused)]);
  expect(renewed.access).toMatchObject([{ region: '2' }]);
});

test('a query that ends while another waits for its renewal does not fail the other', async () => {
  const [leases, ended, running] = [new Leases(), vendorOf(), vendorOf()];
  ended.vend.mockRejectedValue(new NunatakError('UNAVAILABLE', 'The query has ended'));
  const results = await Promise.allSettled([leases.get(ended), leases.get(ended), leases.get(running)]);
  expect(results.map(({ status }) => status)).toEqual(['rejected', 'rejected', 'fulfilled']);
  expect(ended.vend).toHaveBeenCalledOnce();
});

test('nor does a task that is cancelled fail another of its query', async () => {
  const [leases, vendor, controller] = [new Leases(), vendorOf(), new AbortController()];
  vendor.vend.mockImplementationOnce((_, signal) => new Promise((_, reject) => (signal!.onabort = reject)));
  const results = Promise.allSettled([leases.get(vendor, controller.signal), leases.get(vendor)]);
  controller.abort();
  expect((await results).map(({ status }) => status)).toEqual(['rejected', 'fulfilled']);
});

test("a catalog's outage is ridden out until the keys expire, but its refusal is not", async () => {
  const [leases, vendor] = [new Leases(), vendorOf()];
  const { access } = await leases.get(vendor);
  vendor.vend.mockRejectedValue(new NunatakError('UNAVAILABLE', 'down'));
  vendor.vend.mockRejectedValueOnce(new NunatakError('FORBIDDEN', 'withdrawn'));
  vi.setSystemTime(45_000);
  await expect(leases.get(vendor)).rejects.toThrow('withdrawn');
  expect((await leases.get(vendor)).access).toBe(access);
  vi.setSystemTime(60_000);
  await expect(leases.get(vendor)).rejects.toThrow('down');
});
