import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { Certificate } from '../../../../lib/access/certificate.js';
import { describeWithOpenssl, makeCertificate } from '../../../support/certificates.js';
import { eventually } from '../../../support/waiting.js';
import { stateFolder } from '../../../support/warehouse.js';
import { startPostgres } from './support.js';

async function start(...args: Parameters<typeof startPostgres>) {
  const server = await startPostgres(...args);
  onTestFinished(server.stop);
  return server;
}

it('takes a token as the password, shows only what that may read, and ends the connection when it is revoked', async () => {
  const server = await start({}, ['CREATE TABLE shown (a INTEGER)', 'CREATE TABLE hidden (b INTEGER)']);
  const early = await server.connect();
  const call = async (method: string, path: string, token?: string, body?: unknown) => {
    const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
    return (
      await fetch(`${server.url}/v1/tokens${path}`, { method, headers, body: JSON.stringify(body) })
    ).json() as Promise<{ id: string; token: string }>;
  };
  const admin = await call('POST', '', undefined, { user: 'root', rights: [{ level: 'admin', on: [] }] });
  const reader = await call('POST', '', admin.token, {
    user: 'reader',
    rights: [{ level: 'read', on: ['lake', 'main', 'shown'] }],
  });
  await expect(early.query('FROM hidden')).rejects.toMatchObject({ severity: 'FATAL', code: '28000' });
  await expect(server.connect({ password: 'guess', database: 'nowhere' })).rejects.toMatchObject({ code: '28P01' });

  const client = await server.connect({ password: reader.token });
  const listed = await client.query(
    'SELECT current_user, relname, attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid',
  );
  expect(listed.rows).toEqual([{ current_user: 'reader', relname: 'shown', attname: 'a' }]);
  await expect(client.query('FROM hidden')).rejects.toMatchObject({ code: '42501' });
  await call('DELETE', `/${reader.id}`, admin.token);
  await eventually(() => client.query('FROM pg_class').then(String, ({ code }) => code)).toBe('28000');
});

it('lets a transaction end before it stops, and tells an idle client at once', async () => {
  const server = await start({}, []);
  const [idle, busy] = [await server.connect(), await server.connect()];
  await busy.query('BEGIN');
  const told = once(idle, 'error');
  const closed = server.close(new AbortController().signal);
  expect(await told).toMatchObject([{ code: '57P01' }]);
  expect((await busy.query('SELECT 1 AS n')).rows).toEqual([{ n: 1 }]);
  await busy.query('COMMIT');
  await closed;
});

describeWithOpenssl('with a certificate', () => {
  it('serves TLS, and nothing in the clear', async () => {
    const { cert, key } = makeCertificate(stateFolder(), 'server');
    const server = await start({ certificate: await Certificate.read(cert, key) }, []);
    await expect(server.connect()).rejects.toThrow(/takes only TLS/);
    await expect(server.connect({ ssl: true })).rejects.toThrow(/self-signed/);
    const client = await server.connect({ ssl: { ca: readFileSync(cert, 'utf8'), host: '127.0.0.1' } });
    expect((await client.query("SELECT repeat('x', i) AS text FROM range(2000) t(i)")).rowCount).toBe(2000);
  });
});
