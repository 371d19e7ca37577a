import { expect, it } from 'vitest';
import { checkExposure, listenerOf } from '../../../../services/cli/roles/listener.js';

it.each(['127.0.0.1', '127.8.9.1', '127.1', 'localhost', '::1', '[::1]', '::ffff:127.0.0.1'])(
  '%s is loopback, and needs no credentials',
  async (host) => {
    const listener = await listenerOf({ host, port: 0 });
    expect(() => checkExposure(listener, 'tokens', false)).not.toThrow();
  },
);

it.each(['0.0.0.0', '0', '::', '192.0.2.1', '::ffff:192.0.2.1'])('%s needs credentials, or the flag', async (host) => {
  const listener = await listenerOf({ host, port: 0 });
  expect(() => checkExposure(listener, 'tokens', false)).toThrow(/nunatak token create.*--allow-unauthenticated/);
  expect(() => checkExposure(listener, 'tokens', true)).not.toThrow();
  expect(() => checkExposure({ ...listener, allowsUnauthenticated: true }, 'tokens', false)).not.toThrow();
});

it('judges a name by its address', () => {
  const listener = { host: '127.example', address: '192.0.2.1', port: 0 };
  expect(() => checkExposure(listener, 'secret', false)).toThrow(/127\.example \(192\.0\.2\.1\).*CLUSTER_SECRET/);
});

it('refuses an empty host, which Node takes for every address, and a certificate without a key', async () => {
  await expect(listenerOf({ host: '', port: 0 })).rejects.toThrow('The host is empty');
  await expect(listenerOf({ host: '::1', port: 0, tlsCert: 'a.pem' })).rejects.toThrow('both --tls-cert and --tls-key');
});
