import { randomUUID } from 'node:crypto';
import type { Passes } from '../../../lib/access/passes.js';
import { readsOf, writesOf } from '../../../lib/cache/cache-tier.js';
import { fileNameOf } from '../../../lib/protocol/sink.js';
import type { Grant, QuerySpec, Remote, TaskInput, TaskSpec } from '../../../lib/protocol/task-spec.js';
import type { FileRef } from '../../../lib/storage/object-store.js';
import { filesOf } from '../../../lib/tables/reading/table-read.js';
import type { Cluster } from './run.js';

/** For one attempt to wait and to run. A query whose passes have expired reads from the origin. */
export const READ_PASS_MS = 2 * 3600 * 1000;
/** An input that every task of a stage reads is signed once in this time. */
const REUSE_MS = 60_000;

const seen = new WeakSet<Remote>();
const signed = new WeakMap<Remote, { readonly at: number; readonly remote: Remote }>();

/** The spec with a new pass for each remote file that it names, and for those that it writes, where there are cache nodes that ask for them. */
export function withPasses(
  spec: TaskSpec,
  { cache, passes }: Pick<Cluster, 'cache' | 'passes'>,
  now = Date.now(),
): TaskSpec {
  if (!passes || !cache?.hasNodes) return spec;
  const sign = (input: TaskInput): TaskInput => {
    const { remote, read, grant } = input;
    if (!remote || read.kind === 'parts') return input;
    const known = signed.get(remote);
    if (known && now - known.at < REUSE_MS) return { ...input, remote: known.remote };
    const made = remoteWithPasses(passes, remote, grant, filesOf(read), now);
    // The passes of an input that is in one task would only take up memory until the query ends.
    if (seen.has(remote)) signed.set(remote, { at: now, remote: made });
    seen.add(remote);
    return { ...input, remote: made };
  };
  if ('sql' in spec) return { ...spec, inputs: spec.inputs.map(sign), sink: sinkWithPass(passes, spec.sink, now) };
  if ('warm' in spec) return { warm: spec.warm.map(sign) };
  return { ...spec, remote: spec.remote && remoteWithPasses(passes, spec.remote, spec.grant, spec.manifests, now) };
}

function sinkWithPass(passes: Passes, sink: QuerySpec['sink'], now: number): QuerySpec['sink'] {
  if (!sink) return undefined;
  const anyFile = sink.layout.dataFolder.location + fileNameOf(sink.job, randomUUID(), 0);
  return { ...sink, pass: passes.issue(writesOf(sink.table, sink.grant?.vendor.id, anyFile), READ_PASS_MS, now) };
}

function remoteWithPasses(
  passes: Passes,
  { table }: Remote,
  grant: Grant | undefined,
  files: readonly FileRef[],
  now: number,
): Remote {
  const issued: string[] = [];
  for (const { location } of files) {
    const pass = passes.issue(readsOf(table, grant?.vendor.id, location), READ_PASS_MS, now);
    if (pass === undefined) return { table };
    issued.push(pass);
  }
  return { table, passes: issued };
}
