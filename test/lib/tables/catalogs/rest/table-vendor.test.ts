import { inspect } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { NunatakError } from '../../../../../lib/errors.js';
import { accessOf, TableVendor } from '../../../../../lib/tables/catalogs/rest/table-vendor.js';
import { expectFailure } from '../../lake.js';

const HOUR_MS = 3_600_000;
const keysOf = (id: string) => ({ 's3.access-key-id': id, 's3.secret-access-key': `${id}-secret` });

test("storage credentials lie over a table's configuration, and that over the catalog's properties", () => {
  const catalog = { ...keysOf('own'), 's3.session-token': 'own-token', 's3.endpoint': 'http://own', 's3.region': 'a' };
  const credentials = [
    { prefix: 's3://b/t', config: { ...keysOf('vended'), 's3.session-token-expires-at-ms': '5' } },
    { prefix: 'gs://b/t', config: { 'gcs.oauth2.token': 'x' } },
  ];
  const config = { 'client.region': 'b', 's3.path-style-access': 'False' };
  const shared = { endpoint: 'http://own', region: 'b', pathStyle: false };
  expect(accessOf(catalog, { config, 'storage-credentials': credentials })).toEqual([
    { ...shared, prefix: 's3://b/t', keys: { accessKeyId: 'vended', secretAccessKey: 'vended-secret' }, expiresAt: 5 },
    { ...shared, prefix: '', keys: { accessKeyId: 'own', secretAccessKey: 'own-secret', sessionToken: 'own-token' } },
  ]);
  expect(accessOf({ token: 't' }, { config: {}, 'storage-credentials': [] })).toEqual([]);
});

/** Its keys are numbered, and each lasts for `lifeMs`. */
function startVendor(lifeMs = HOUR_MS) {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const catalog = { issued: 0, isDown: false };
  const issue = () => [
    {
      prefix: '',
      keys: { accessKeyId: `${++catalog.issued}`, secretAccessKey: 'hunter2' },
      expiresAt: Date.now() + lifeMs,
    },
  ];
  const renew = async () => (catalog.isDown ? Promise.reject(new NunatakError('UNAVAILABLE', 'Down')) : issue());
  const vendor = new TableVendor(
    { id: 't', catalog: 'prod', table: 's.t', offersRemoteSigning: false, renew },
    issue(),
  );
  const key = async (wasRefused = false) => (await vendor.vend(wasRefused))[0]!.keys!.accessKeyId;
  return { vendor, catalog, key, wait: (ms: number) => vi.setSystemTime(Date.now() + ms) };
}

test('keys are renewed shortly before they expire, and once for all who were refused', async () => {
  const { key, wait } = startVendor();
  wait(0.9 * HOUR_MS);
  expect(await key()).toBe('1');
  wait(0.05 * HOUR_MS);
  expect(await key()).toBe('2');
  expect(await Promise.all([key(true), key(true)])).toEqual(['3', '3']);
});

test('while the catalog is down, keys serve until they expire and no longer', async () => {
  const { key, wait, catalog } = startVendor();
  catalog.isDown = true;
  wait(HOUR_MS - 1);
  expect(await key()).toBe('1');
  wait(1);
  await expectFailure(key(), 'UNAVAILABLE', 'Down');
});

test('keys that come expired are named as such', async () => {
  await expectFailure(
    startVendor(-1).key(),
    'FORBIDDEN',
    'The catalog prod gave credentials for s.t that have expired',
  );
});

test('printing a vendor shows no key', () => {
  expect(inspect(startVendor().vendor, { depth: 9 })).not.toContain('hunter2');
});
