import { expect, it } from 'vitest';
import { NunatakError } from '../../../lib/errors.js';
import { Grants, vendorOf } from '../../../lib/protocol/grants.js';
import { LocalBus } from '../../../lib/protocol/local-bus.js';
import type { Vendor } from '../../../lib/storage/vendor.js';

const access = [{ prefix: 's3://bucket/', keys: { accessKeyId: 'key', secretAccessKey: 'very secret' } }];

function issue(vend: Vendor['vend']) {
  const bus = new LocalBus();
  const grants = new Grants('coordinator', bus);
  const grant = grants.issue({ id: 'prod/t', name: 'the catalog prod', vend });
  return { bus, grants, grant };
}

it('trades a grant, which holds no secret, for credentials until it is revoked', async () => {
  const refusals: boolean[] = [];
  const { bus, grants, grant } = issue((wasRefused) => (refusals.push(wasRefused), Promise.resolve(access)));
  expect(JSON.stringify(grant)).not.toContain('very secret');
  const vendor = vendorOf(bus, grant);
  expect([await vendor.vend(false), await vendor.vend(true), refusals]).toEqual([access, access, [false, true]]);
  grants.revoke(grant);
  await expect(vendor.vend(false)).rejects.toThrow('has ended');
});

it('gives nothing for a token that it did not issue', async () => {
  const { bus, grant } = issue(() => Promise.resolve(access));
  await expect(vendorOf(bus, { ...grant, token: 'made up' }).vend(false)).rejects.toMatchObject({
    code: 'UNAVAILABLE',
  });
});

it("passes on a catalog's refusal", async () => {
  const { bus, grant } = issue(() => Promise.reject(new NunatakError('FORBIDDEN', 'The catalog prod refused')));
  await expect(vendorOf(bus, grant).vend(false)).rejects.toMatchObject({
    code: 'FORBIDDEN',
    message: 'The catalog prod refused',
  });
});

it('stops waiting for a coordinator that is gone when the task is stopped', async () => {
  const { bus, grants, grant } = issue(() => Promise.resolve(access));
  grants.stop();
  const controller = new AbortController();
  const waiting = vendorOf(bus, grant).vend(false, controller.signal);
  controller.abort(new Error('Stopped'));
  await expect(waiting).rejects.toThrow('Stopped');
});
