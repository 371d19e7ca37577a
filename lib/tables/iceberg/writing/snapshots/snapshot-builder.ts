import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { groupBy, present } from '../../../../basics/collections.js';
import { CONTENT } from '../../manifests/manifest.js';
import type { ListedManifest } from '../../planning/table-state.js';
import { SUMMARY_KEYS } from '../job-marks.js';
import type { MetadataUpdate } from '../metadata-home.js';
import type { TableVersion } from '../table-version.js';
import { carryEntries } from './carried-entries.js';
import type { ResolvedChange } from './file-change.js';
import type { Entry } from './live-files.js';
import { chooseMerges, manifestBytes } from './merge-policy.js';
import { type Listed, MetadataFiles } from './metadata-files.js';
import { draftManifests, type PlacedFile } from './new-entries.js';
import { summaryCounts } from './summary.js';

interface Ground {
  /** The commit that the snapshot follows, unless it is a table's first. */
  readonly latest: TableVersion | undefined;
  /** Whether it begins with no rows, whatever that commit has. */
  readonly isFresh: boolean;
  readonly removed: readonly Entry[];
}

const AT_ONCE = 8;

/** Waits for all, so that nothing is still being written when a failure is cleaned up after. */
async function mapAll<T, R>(items: Iterable<T>, work: (item: T) => Promise<R>): Promise<R[]> {
  const limit = pLimit(AT_ONCE);
  const results = [...items].map((item) => limit(work, item));
  await Promise.allSettled(results);
  return Promise.all(results);
}

/** Makes one snapshot, on as many commits as it has to be tried on. Manifests that one try wrote serve the next where they can. */
export class SnapshotBuilder {
  readonly files: MetadataFiles;
  private readonly id = randomBytes(8).readBigUInt64LE() >> 1n || 1n;
  private added: Listed[] | undefined;
  private readonly rewritten = new Map<string, Listed[]>();

  constructor(
    private readonly base: TableVersion,
    private readonly job: { readonly id: string; readonly rowsAffected: number | null },
  ) {
    this.files = new MetadataFiles(base, this.id);
  }

  async build(
    change: ResolvedChange,
    { latest, isFresh, removed }: Ground,
    signal: AbortSignal,
  ): Promise<{ token: string; sequence: number; updates: MetadataUpdate[] }> {
    const parent = isFresh ? undefined : latest?.record;
    this.added ??= await this.writeAdded(change.added, signal);
    const manifests = [...(latest && parent ? await this.carry(latest, removed, signal) : []), ...this.added];
    const sequence = (latest?.facts['last-sequence-number'] ?? 0) + 1;
    const list = await this.files.list(manifests, sequence, parent?.['snapshot-id'], signal);
    const added = change.added.map(({ file, ...place }) => ({ ...file, ...place, content: CONTENT[file.content] }));
    const { id: jobId, rowsAffected } = this.job;
    const snapshot = {
      'snapshot-id': this.id,
      ...(parent && { 'parent-snapshot-id': BigInt(parent['snapshot-id']) }),
      'sequence-number': sequence,
      'timestamp-ms': Math.max(Date.now(), latest?.metadata.json['last-updated-ms'] ?? 0),
      'manifest-list': list,
      'schema-id': (isFresh || !latest ? this.base : latest).metadata.currentSchemaId,
      summary: {
        operation: isFresh && latest ? 'overwrite' : change.operation,
        ...summaryCounts(parent?.summary, { added, removed }, manifests),
        'engine-name': 'nunatak',
        [SUMMARY_KEYS.job]: jobId,
        ...(rowsAffected !== null && { [SUMMARY_KEYS.rowsAffected]: `${rowsAffected}` }),
        ...(change.read && change.operation === 'append' && { [SUMMARY_KEYS.hasRead]: 'true' }),
      },
    };
    // A catalog forgets the branch's retention unless it is said again.
    const retention = Object.entries(latest?.metadata.json.refs?.main ?? {}).filter(([, it]) => Number.isFinite(it));
    const ref = { ...Object.fromEntries(retention), 'ref-name': 'main', type: 'branch', 'snapshot-id': this.id };
    return {
      token: list,
      sequence,
      updates: [
        { action: 'add-snapshot', snapshot },
        { action: 'set-snapshot-ref', ...ref },
      ],
    };
  }

  private async writeAdded(files: readonly PlacedFile[], signal: AbortSignal): Promise<Listed[]> {
    const options = { snapshotId: this.id, mostBytes: manifestBytes(this.base.properties) };
    const groups = groupBy(files, ({ file, partitioning }) => `${file.content} ${partitioning.specId}`);
    const drafts = await mapAll(groups.values(), (group) =>
      draftManifests(this.base, group as [PlacedFile, ...PlacedFile[]], options, signal),
    );
    return mapAll(drafts.flat(), (draft) => this.files.manifest(draft, signal));
  }

  /** The parent's manifests in their order, of which those that lose a file are rewritten and small ones merged. */
  private async carry(latest: TableVersion, removed: readonly Entry[], signal: AbortSignal): Promise<Listed[]> {
    const manifests = await latest.manifests(signal);
    const losses = groupBy(removed, ({ listed }) => listed);
    const merges = chooseMerges(
      manifests.filter((it) => !losses.has(it)),
      latest.properties,
    );
    const successors = new Map<ListedManifest, Listed[]>();
    await mapAll([...[...losses.keys()].map((it) => [it]), ...merges], async (inputs) => {
      const first = present(inputs[0], 'a manifest');
      const rows = losses.get(first)?.map(({ row }) => row);
      const key = JSON.stringify([inputs.map((it) => it.key), rows]);
      const outputs = this.rewritten.get(key) ?? (await this.rewrite(latest, inputs, rows, signal));
      this.rewritten.set(key, outputs);
      for (const input of inputs) successors.set(input, input === first ? outputs : []);
    });
    return manifests.flatMap((it) => successors.get(it) ?? { ...it, specId: it.partitioning.specId });
  }

  /** Entries can share a manifest only if they were encoded alike. */
  private async rewrite(
    latest: TableVersion,
    inputs: readonly ListedManifest[],
    removedRows: readonly number[] | undefined,
    signal: AbortSignal,
  ): Promise<Listed[]> {
    const options = { snapshotId: this.id, removed: new Set(removedRows) };
    const drafts = await mapAll(inputs, (listed) => carryEntries(latest, listed, options, signal));
    return mapAll(groupBy(drafts, ({ schema }) => JSON.stringify(schema)).values(), (alike) => {
      const entries = alike.flatMap((it) => it.entries);
      return this.files.manifest({ ...present(alike.at(-1), 'a manifest'), entries }, signal);
    });
  }
}
