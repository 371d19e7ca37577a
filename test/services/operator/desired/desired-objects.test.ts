import { isDeepStrictEqual } from 'node:util';
import { expect, it } from 'vitest';
import { FLAGS } from '../../../../services/cli/options/flags.js';
import {
  catalogsSchema,
  poolsSchema,
  reservationsSchema,
  storesSchema,
} from '../../../../services/cli/options/long-forms.js';
import { LONG_FORMS, SECRETS, variableFor } from '../../../../services/cli/options/options.js';
import { parseYaml } from '../../../../services/cli/options/parse-yaml.js';
import { type Anything, objectsOf, OWNER } from '../clusters.js';

const KEYS = { AWS_ACCESS_KEY_ID: 'id-of-the-key', AWS_SECRET_ACCESS_KEY: 'very-secret' };
const FULL = {
  tables: [{ name: 'one', location: 's3://lake/$(HOME)/a$$b', options: { delimiter: ';', skipRows: 2, header: true } }],
  stores: [{ prefix: 's3://', pathStyle: true, secretName: 'keys' }],
  catalogs: [{ name: 'prod', url: 'https://catalog', properties: { warehouse: 'a: b' }, secretName: 'catalog' }],
  pools: [{ name: 'big', slots: 8, routeAboveBytes: '1Ti' }],
  reservations: [{ name: 'dashboards', weight: 0.5 }],
  coordinator: { tlsSecretName: 'tls' },
  cache: { size: '10Gi' },
};
const HELD = { keys: KEYS, catalog: { credential: 'hidden-credential' }, tls: { 'tls.crt': 'crt', 'tls.key': 'key' } };

const workloads = (objects: Anything[]) => objects.filter(({ spec }) => spec?.template);
const named = (objects: Anything[], name: string) => workloads(objects).find(({ metadata }) => metadata.name === name)!;
const podOf = (objects: Anything[], name: string) => named(objects, name).spec.template.spec;
const envOf = (objects: Anything[], name: string): Record<string, string> =>
  Object.fromEntries(
    podOf(objects, name).containers[0].env.map((it: { name: string; value: string }) => [it.name, it.value]),
  );
const rolled = (before: Anything[], after: Anything[]) =>
  workloads(after)
    .filter(({ metadata, spec }) => !isDeepStrictEqual(spec.template, named(before, metadata.name)?.spec.template))
    .map(({ metadata }) => metadata.name);

it.each([
  [0, 0],
  [1, 1],
  [4, 1],
  [9, 3],
])('gives %i slots %i leaves of four', (slots, leaves) => {
  expect(named(objectsOf({ slots }), 'c-leaf').spec.replicas).toBe(leaves);
});

it('has every object deleted with the cluster, and keeps secrets in Secrets', () => {
  const objects = objectsOf(FULL, HELD);
  for (const { metadata } of objects)
    expect(metadata.ownerReferences).toMatchObject([{ uid: OWNER.uid, controller: true }]);
  expect(JSON.stringify(objects)).not.toMatch(/very-secret|hidden-credential/);
  expect(JSON.stringify(podOf(objects, 'c-leaf'))).not.toMatch(/c-admin|c-internal|catalog/);
});

it('sets only variables that the roles read, in forms that they take', () => {
  const objects = objectsOf(FULL, HELD);
  const known = [...FLAGS, ...LONG_FORMS, ...SECRETS].map(variableFor);
  for (const role of ['coordinator', 'leaf-big', 'shuffle', 'cache'])
    expect(known).toEqual(expect.arrayContaining(Object.keys(envOf(objects, `c-${role}`))));
  const env = envOf(objects, 'c-coordinator');
  const list = (name: string) => parseYaml(env[`NUNATAK_${name}`]!);
  expect(env.NUNATAK_TABLE).toBe('one=s3://lake/$$(HOME)/a$$$$b');
  expect(env.NUNATAK_TABLE_OPTION).toBe('one.delimiter=;\none.header=true\none.skipRows=2');
  expect(poolsSchema.parse(list('POOLS'))).toEqual([{ name: 'big', routeAboveBytes: 2 ** 40 }]);
  expect(reservationsSchema.parse(list('RESERVATIONS'))).toEqual(FULL.reservations);
  expect(storesSchema(String).parse(list('STORES'))).toMatchObject([
    { pathStyle: true, keys: { secretAccessKey: { file: '/etc/nunatak/keys/AWS_SECRET_ACCESS_KEY' } } },
  ]);
  expect(catalogsSchema(String).parse(list('CATALOGS'))[0]!.properties).toEqual({
    warehouse: 'a: b',
    credential: { file: '/etc/nunatak/catalog/credential' },
  });
});

it.each<[string, object, object, string[]]>([
  ['slots', { slots: 40, autoscaling: { maxSlots: 80 }, pools: [{ ...FULL.pools[0], slots: 1 }] }, {}, []],
  ['replicas', { shuffle: { replicas: 5 }, cache: { ...FULL.cache, replicas: 0 } }, {}, []],
  ['the lake', { lake: 's3://other' }, {}, ['c-coordinator']],
  ['slotsPerLeaf', { slotsPerLeaf: 2 }, {}, ['c-leaf', 'c-leaf-big']],
  ["a catalog's secret", {}, { catalog: { credential: 'new' } }, ['c-coordinator']],
  [
    "a store's key",
    {},
    { keys: { ...KEYS, AWS_ACCESS_KEY_ID: 'new' } },
    ['c-coordinator', 'c-cache', 'c-leaf', 'c-leaf-big'],
  ],
  ['a key that nothing reads', {}, { keys: { ...KEYS, note: 'new' } }, []],
])('rolls only the pods that a change of %s concerns', (_, spec, secrets, names) => {
  expect(rolled(objectsOf(FULL, HELD), objectsOf({ ...FULL, ...spec }, { ...HELD, ...secrets }))).toEqual(names);
});

it.each([
  { envFrom: [{ secretRef: { name: 'own' } }] },
  { volumes: [{ name: 'v', projected: { sources: [{ configMap: { name: 'other' } }, { secret: { name: 'own' } }] } }] },
])("rolls for a Secret that only the user's own settings name: %j", (shuffle) => {
  const spec = { shuffle };
  expect(rolled(objectsOf(spec, { own: { A: '1' } }), objectsOf(spec, { own: { A: '2' } }))).toEqual(['c-shuffle']);
});

it("lays a pool's settings over the leaves', and those over every role's", () => {
  const objects = objectsOf({
    pods: {
      nodeSelector: { a: '1', b: '1' },
      serviceAccountName: 'all',
      labels: { 'nunatak.dev/pool': 'x', team: 't' },
    },
    leaf: { nodeSelector: { b: '2' }, env: [{ name: 'NUNATAK_MEMORY', value: '1GiB' }] },
    pools: [{ name: 'big', serviceAccountName: 'own', volumes: [{ name: 'scratch', ephemeral: {} }] }],
  });
  expect(podOf(objects, 'c-leaf-big')).toMatchObject({ nodeSelector: { a: '1', b: '2' }, serviceAccountName: 'own' });
  expect(podOf(objects, 'c-leaf-big').volumes).toEqual([
    { name: 'tmp', emptyDir: {} },
    { name: 'scratch', ephemeral: {} },
  ]);
  expect(envOf(objects, 'c-leaf-big').NUNATAK_MEMORY).toBe('1GiB');
  expect(named(objects, 'c-leaf').spec.template.metadata.labels).toMatchObject({
    'nunatak.dev/pool': 'default',
    team: 't',
  });
  expect(podOf(objects, 'c-nats')).toMatchObject({ nodeSelector: { a: '1', b: '1' }, serviceAccountName: 'all' });
});

it('sizes a leaf by its memory, and never sets a default request above a given limit', () => {
  const objects = objectsOf({ leaf: { resources: { limits: { memory: '1408Mi' } } } });
  expect(podOf(objects, 'c-leaf').containers[0].resources).toEqual({
    requests: { cpu: '400m' },
    limits: { memory: '1408Mi' },
  });
  expect(Number(envOf(objects, 'c-leaf').NUNATAK_MEMORY)).toBe(Math.floor(0.45 * 2 ** 30));
});

it('runs no NATS beside an existing one, and puts its credentials in each of its URLs', () => {
  const objects = objectsOf(
    { nats: { url: 'tls://a:1,tls://b:2', secretName: 'n' } },
    { n: { user: 'me', password: 'p@$&,\n' } },
  );
  const own = objects.filter(({ metadata }) => metadata.name.includes('nats'));
  expect(own.map(({ kind, data }) => [kind, Buffer.from(data!.url!, 'base64').toString()])).toEqual([
    ['Secret', 'tls://me:p%40%24%26%2C@a:1,tls://me:p%40%24%26%2C@b:2'],
  ]);
});

it('lets the operator reach coordinators whose clients are limited', () => {
  const peer = { ipBlock: { cidr: '10.0.0.0/8' } };
  const policies = (networkPolicy: object) =>
    objectsOf({ networkPolicy }).filter(({ kind }) => kind === 'NetworkPolicy');
  expect(policies({})[1]!.spec.ingress[0].from).toBeUndefined();
  expect(policies({ clientsFrom: [peer] })[1]!.spec.ingress[0].from).toMatchObject([
    { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'system' } } },
    peer,
  ]);
  expect(policies({ enabled: false })).toEqual([]);
});
