import { expect, test } from 'vitest';
import { Passes } from '../../../../lib/access/passes.js';
import { type CacheTier, readsOf, writesOf } from '../../../../lib/cache/cache-tier.js';
import { fileNameOf } from '../../../../lib/protocol/sink.js';
import type { ManifestSpec, QuerySpec, TaskInput, WarmSpec } from '../../../../lib/protocol/task-spec.js';
import { READ_PASS_MS, withPasses } from '../../../../services/coordinator/running/read-passes.js';

const passes = new Passes('a secret');
const cluster = { cache: { hasNodes: true } as CacheTier, passes };
const table = { catalog: 'prod', schema: 'sales', name: 'orders' };
const grant = { coordinator: 'one', token: 'token', vendor: { id: 'vendor', name: 'prod' } };
const file = (name: string) => ({ location: `s3://lake/${name}`, size: 10 });

function warmSpec(): WarmSpec {
  const files = ['a', 'b'].map((name) => ({ ...file(name), totalRows: 1 }));
  const deletes = [{ ...file('deletes'), kind: 'positions' as const }];
  const read: TaskInput['read'] = { kind: 'iceberg', columns: [], keyColumns: [], predicate: '', files, deletes };
  return { warm: [{ name: 'input0', columns: [], read, grant, remote: { table } }] };
}

const passesOf = (spec: WarmSpec, now: number, from = cluster) =>
  (withPasses(spec, from, now) as WarmSpec).warm[0]!.remote!.passes;

test('each data and delete file gets a pass that opens it alone, for a while', () => {
  const spec = warmSpec();
  const issued = passesOf(spec, 0)!;
  const resources = ['a', 'b', 'deletes'].map((name) => readsOf(table, 'vendor', file(name).location));
  expect(issued).toEqual(resources.map((resource) => passes.issue(resource, READ_PASS_MS, 0)));
  expect(() => passes.check(issued[0], resources[1]!, 0)).toThrow('is not for');
  expect(spec).toEqual(warmSpec());
});

test('an input of many tasks is not signed for each, but a later attempt gets new passes', () => {
  const spec = warmSpec();
  const [, second, third, late] = [0, 1, 2, READ_PASS_MS].map((now) => passesOf(spec, now));
  expect(third).toBe(second);
  expect(() => passes.check(late![0], readsOf(table, 'vendor', 's3://lake/a'), 2 * READ_PASS_MS - 1)).not.toThrow();
});

test('manifests get passes too', () => {
  const { remote } = withPasses({ manifests: [file('m')], remote: { table } }, cluster, 0) as ManifestSpec;
  expect(remote?.passes).toEqual([passes.issue(readsOf(table, undefined, 's3://lake/m'), READ_PASS_MS, 0)]);
});

test('there are none without a secret, or without a cache node', () => {
  expect(passesOf(warmSpec(), 0, { ...cluster, passes: new Passes() })).toBeUndefined();
  expect(passesOf(warmSpec(), 0, { passes, cache: { hasNodes: false } as CacheTier })).toBeUndefined();
});

test("a writer's pass is for the files of its job, whatever its attempt calls them, and for no others", () => {
  const [job, otherJob, attempt] = [crypto.randomUUID(), crypto.randomUUID(), crypto.randomUUID()];
  const sink = { table, job, layout: { dataFolder: { location: 's3://lake/data/' } } };
  const { pass } = (withPasses({ sql: '', inputs: [], sink } as unknown as QuerySpec, cluster) as QuerySpec).sink!;
  const offer = (name: string) => () => passes.check(pass, writesOf(table, undefined, `s3://lake/data/${name}`));
  expect(offer(fileNameOf(job, attempt, 12))).not.toThrow();
  expect(offer(fileNameOf(job, attempt, 0, 'z-1a'))).not.toThrow();
  expect(offer(fileNameOf(otherJob, attempt, 0))).toThrow('is not for');
});
