import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { RestClient } from '../../../../../lib/tables/catalogs/rest/rest-client.js';
import { settingsOf } from '../../../../../lib/tables/catalogs/rest/settings.js';
import { type Answer, type CatalogOptions, failure, startFakeCatalog } from '../../../../support/rest-catalog.js';
import { eventually } from '../../../../support/waiting.js';
import { expectFailure } from '../../lake.js';

async function start(options: CatalogOptions = {}) {
  const catalog = await startFakeCatalog(options);
  onTestFinished(catalog.stop);
  return catalog;
}

async function open(options: CatalogOptions, properties: Record<string, string> = {}) {
  const catalog = await start(options);
  catalog.addView(['a b', 'é*', 'c+d', 'v'], {});
  const client = new RestClient(settingsOf({ name: 'prod', url: `${catalog.url}/`, properties }));
  const list = (signal = new AbortController().signal) =>
    client.list({ purpose: 'list', parent: ['a b', 'é*'] }, signal);
  return { catalog, client, list };
}

const LISTED = [{ namespaces: [['a b', 'é*', 'c+d']] }];

/** All that printing the error would show. */
async function failureOf(work: Promise<unknown>, code: string, text: string) {
  await expectFailure(work, code, text);
  return inspect(await work.catch((error: unknown) => error), { depth: 9 });
}

describe('a bearer token', () => {
  test('is sent with every request', async () => {
    const { list } = await open({ token: 'right-token' }, { token: 'right-token' });
    expect(await list()).toMatchObject(LISTED);
  });

  test('that is refused is not repeated, though the server echoes it', async () => {
    const { list } = await open({ token: 'right-token' }, { token: 'wrong+t0ken/Zz', 'header.X-Key': 'k3y' });
    const shown = await failureOf(
      list(),
      'FORBIDDEN',
      "The catalog prod refused Nunatak's credentials (HTTP 401: Not with",
    );
    expect(shown).not.toMatch(/t0ken|k3y/);
  });

  test('is not repeated in part either', async () => {
    const { catalog, list } = await open({}, { token: 'eyJhbGciOiJIUzI1NiJ9.c2VjcmV0' });
    catalog.inject(() => failure(400, 'Bad token eyJhbGciOiJI...'));
    await expectFailure(list(), 'INVALID_QUERY', 'Bad token ***...');
  });
});

describe('OAuth2', () => {
  const client = { id: 'me', secret: 'a:b&c d+hunter2', expiresIn: 3600 };
  const credential = `${client.id}:${client.secret}`;

  test('gets one token for many requests, and a new one before that expires', async () => {
    const { catalog, list } = await open({ client }, { credential });
    await Promise.all([list(), list(), list()]);
    const [asked, ...again] = catalog.take(/tokens/);
    expect([asked!.target, new URLSearchParams(asked!.body).get('scope'), again]).toEqual([
      '/v1/oauth/tokens',
      'catalog',
      [],
    ]);
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_500_000 });
    onTestFinished(() => void vi.useRealTimers());
    await list();
    expect(catalog.take().map(({ method }) => method)).toEqual(['POST', 'GET']);
  });

  test.each([401, 419])('gets a new token after a %i, and only one', async (status) => {
    const { catalog, list } = await open({ client }, { credential });
    await list();
    const [old] = catalog.tokens;
    catalog.take();
    catalog.inject(({ headers }) => (headers.authorization === `Bearer ${old}` ? failure(status) : undefined));
    expect(await Promise.all([list(), list()])).toMatchObject([LISTED, LISTED]);
    expect(catalog.take(/tokens/)).toHaveLength(1);
    catalog.inject(({ method, headers }) => (method === 'GET' ? failure(status, headers.authorization) : undefined));
    expect(await failureOf(list(), 'FORBIDDEN', 'Check its property credential')).not.toContain('issued-');
  });

  test("asks the server that is named, and does not give it the catalog's headers", async () => {
    const identity = await start({ client });
    const given = { scope: 'a b', audience: 'lake', resource: 'urn:x' };
    const uri = `${identity.url}/realm/tokens`;
    const { catalog, list } = await open({}, { credential, 'oauth2-server-uri': uri, 'header.X-Key': 'k', ...given });
    await list();
    const [asked] = identity.requests;
    expect(Object.fromEntries(new URLSearchParams(asked!.body))).toMatchObject(given);
    expect(asked!.headers).not.toHaveProperty('x-key');
    expect(catalog.requests.at(-1)!.headers.authorization).toBe(`Bearer ${[...identity.tokens][0]}`);
  });

  test('says whose credential was refused, and not what it is', async () => {
    const { list } = await open({ client: { ...client, secret: 'other' } }, { credential });
    const text = 'refused by the OAuth2 server of the catalog prod (HTTP 401: invalid_client';
    expect(await failureOf(list(), 'FORBIDDEN', text)).not.toContain('hunter2');
  });
});

describe('SigV4', () => {
  const sigv4 = { accessKeyId: 'AKIDEXAMPLE', secretAccessKey: 'hunter2/+', region: 'eu-west-1', service: 'glue' };
  const properties = { 'rest.sigv4-enabled': 'true', 'rest.signing-name': 'glue', 'rest.signing-region': 'eu-west-1' };
  const setKeys = (secret: string) => {
    vi.stubEnv('AWS_ACCESS_KEY_ID', sigv4.accessKeyId);
    vi.stubEnv('AWS_SECRET_ACCESS_KEY', secret);
    vi.stubEnv('AWS_SESSION_TOKEN', 'session-hunter2');
    onTestFinished(() => void vi.unstubAllEnvs());
  };

  test("signs paths and queries with the SDK's credentials, beside a bearer token", async () => {
    setKeys(sigv4.secretAccessKey);
    const warehouse = 'arn:aws:s3tables:::bucket/a b';
    const options = {
      sigv4,
      warehouse,
      token: 'bearer',
      endpoints: ['views' as const],
      overrides: { prefix: 'a%3Ab/c' },
    };
    const { client, catalog, list } = await open(options, { ...properties, warehouse, token: 'bearer' });
    expect(await list()).toMatchObject(LISTED);
    const call = { purpose: 'load', namespace: ['a b', 'é*', 'c+d'], path: ['views', 'v'] };
    expect(await client.get(call, undefined)).toMatchObject({ status: 200 });
    expect(catalog.requests.at(-1)!.headers['x-amz-security-token']).toBe('session-hunter2');
  });

  test('takes keys from the properties', async () => {
    const keys = { 'rest.access-key-id': sigv4.accessKeyId, 'rest.secret-access-key': sigv4.secretAccessKey };
    expect(await (await open({ sigv4 }, { ...properties, ...keys })).list()).toMatchObject(LISTED);
  });

  test('repeats no key, token or signature when it is refused', async () => {
    setKeys('wrong');
    const { catalog, list } = await open({ sigv4 }, properties);
    await expectFailure(list(), 'FORBIDDEN', 'The catalog prod refused');
    catalog.inject(({ headers }) => ({
      status: 403,
      body: { message: `${headers.authorization} ${headers['x-amz-security-token']}` },
    }));
    expect(await failureOf(list(), 'FORBIDDEN', 'Signature=***')).not.toMatch(/hunter2|AKIDEXAMPLE/);
  });

  test('says so when there are no credentials', async () => {
    const { list } = await open({ sigv4 }, properties);
    await expectFailure(list(), 'FORBIDDEN', 'No AWS credentials were found to sign requests to the catalog prod');
  });
});

describe('a fault', () => {
  test('that passes is waited out, and one that lasts is named', async () => {
    const { catalog, list } = await open({}, { 'rest.client.max-retries': '3' });
    const faults: (Answer | 'reset')[] = [{ ...failure(429), headers: { 'retry-after': '0' } }, 'reset', failure(502)];
    catalog.inject(() => faults.shift());
    expect(await list()).toMatchObject(LISTED);
    catalog.take();
    catalog.inject(() => failure(503, 'Back soon'));
    await expectFailure(list(), 'UNAVAILABLE', 'Cannot use the catalog prod, which answers HTTP 503: Back soon');
    expect(catalog.take()).toHaveLength(4);
  });

  test('of the first request is not remembered', async () => {
    const { catalog, list } = await open({});
    catalog.inject(() => failure(404));
    await expectFailure(list(), 'NOT_FOUND', 'Check its URL and the property warehouse');
    catalog.inject();
    expect(await list()).toMatchObject(LISTED);
  });

  test('that is silence ends at the deadline', async () => {
    const { catalog, list } = await open({}, { 'rest.client.socket-timeout-ms': '50' });
    catalog.inject(() => 'stall');
    await expectFailure(list(), 'UNAVAILABLE', 'no answer in 50 ms');
  });

  test('does not hold a query that is cancelled', async () => {
    const { catalog, list } = await open({});
    catalog.inject(({ target }) => (target.includes('namespaces') ? 'stall' : undefined));
    const controller = new AbortController();
    const listing = list(controller.signal);
    await eventually(() => catalog.requests.length).toBe(2);
    controller.abort(new Error('Cancelled'));
    await expect(listing).rejects.toThrow('Cancelled');
  });

  test.each([
    ['<html>hunter2', 'is not JSON'],
    ['{"overrides": ["hunter2"]}', 'has no valid overrides'],
  ])('such as the answer %s is named, and not quoted', async (body, text) => {
    const { catalog, list } = await open({});
    catalog.inject(() => ({ status: 200, body }));
    expect(await failureOf(list(), 'BAD_DATA', text)).not.toContain('hunter2');
  });
});

describe('a redirect', () => {
  test('is followed within the origin, though not for ever', async () => {
    const { catalog, list } = await open({ token: 't' }, { token: 't' });
    catalog.inject(({ target }) =>
      target === '/v1/config' ? { status: 307, headers: { location: '?moved' } } : undefined,
    );
    expect(await list()).toMatchObject(LISTED);
    catalog.inject(({ target }) => ({ status: 302, headers: { location: target } }));
    await expectFailure(list(), 'UNAVAILABLE', 'redirects without end');
  });

  test.each(['token', 'credential'])('takes no %s to another origin', async (property) => {
    const [elsewhere, { catalog, list }] = [await start(), await open({}, { [property]: 'me:secret' })];
    catalog.inject(({ target }) => ({ status: 307, headers: { location: elsewhere.url + target } }));
    await expectFailure(list(), 'FORBIDDEN', `No credentials are sent on to ${elsewhere.url}`);
    expect(elsewhere.requests).toEqual([]);
  });
});
