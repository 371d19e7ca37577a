/** Commits data and delete files, and removes those that turn out to be of no use. */
import { randomUUID } from 'node:crypto';
import { present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import { type Attempt, CommitInDoubt, Committer, type Outcome, sameTable } from './committer.js';
import { markUpdates } from './job-marks.js';
import type { MetadataHome, MetadataUpdate, Proposal } from './metadata-home.js';
import { propertyUpdates } from './properties.js';
import { checkReads, checkSchema, checkTargets, hasSameRows } from './snapshots/conflicts.js';
import { type FileChange, resolveChange, type ResolvedChange } from './snapshots/file-change.js';
import { type Entry, findData, idleDeletes } from './snapshots/live-files.js';
import { SnapshotBuilder } from './snapshots/snapshot-builder.js';
import { conflict, type TableVersion } from './table-version.js';
import { LONGEST_WRITE_MS } from './vacuum/ages.js';
import type { Commit, Writer } from './writable-table.js';

export interface Destination {
  /** What the files were written for. */
  readonly base: TableVersion;
  readonly home: MetadataHome;
  /** No file of the statement is older. */
  readonly openedAt: number;
  /** For a table that is being created or replaced, what does that. */
  readonly define?: (latest: TableVersion | undefined, hasRead: boolean) => Proposal;
}

const CLEANING_MS = 60_000;

export class FileCommit {
  private readonly builder: SnapshotBuilder;
  private readonly rowsAffected: number | null;
  private readonly propertyUpdates: MetadataUpdate[];
  private resolved: ResolvedChange | undefined;

  constructor(
    private readonly destination: Destination,
    private readonly change: FileChange,
    private readonly writer: Writer,
  ) {
    this.rowsAffected = change.kind === 'rows' ? change.rowsAffected : null;
    this.propertyUpdates = propertyUpdates({}, (change.kind === 'rows' && change.properties) || {});
    this.builder = new SnapshotBuilder(destination.base, { id: writer.id, rowsAffected: this.rowsAffected });
  }

  async run(): Promise<Commit> {
    const { base, home } = this.destination;
    let outcome: Outcome;
    try {
      outcome = await new Committer(base, home, this.writer).run((latest, signal) =>
        this.plan(latest, signal).catch((error: unknown) => this.explain(error, latest)),
      );
    } catch (error) {
      if (!(error instanceof CommitInDoubt)) await this.clean(undefined);
      throw error;
    }
    await this.clean(outcome);
    if (outcome.kind === 'repeated') return { rowsAffected: outcome.mark.rowsAffected, isNew: false };
    return { rowsAffected: this.rowsAffected, isNew: true };
  }

  private async plan(found: TableVersion | undefined, signal: AbortSignal): Promise<Attempt | undefined> {
    const { base, openedAt, define } = this.destination;
    if (Date.now() - openedAt > LONGEST_WRITE_MS) {
      const why = `took more than ${LONGEST_WRITE_MS / 3_600_000} hours, and VACUUM may have removed its files`;
      throw new NunatakError('LIMIT_EXCEEDED', `The write to ${base.name} ${why}`);
    }
    if (define) return this.planDefinition(define, found, signal);
    const latest = sameTable(base, found);
    const change = (this.resolved ??= await resolveChange(base, this.change, signal));
    const setsProperties = this.propertyUpdates.length > 0;
    if (change.added.length === 0 && change.removed.size === 0 && !setsProperties) return undefined;
    if (setsProperties && !hasSameRows(base, latest)) throw conflict(base.name, 'another refreshed it');
    checkSchema(base, latest);
    if (change.read && !hasSameRows(base, latest)) await checkReads(base, latest, change.read, signal);
    const removed = await this.removedFrom(latest, change, signal);
    const snapshot = await this.builder.build(change, { latest, isFresh: false, removed }, signal);
    const updates = [...snapshot.updates, ...this.propertyUpdates];
    return { ...snapshot, updates, requirements: latest.unchanged('rows', 'schema') };
  }

  private async planDefinition(
    define: NonNullable<Destination['define']>,
    latest: TableVersion | undefined,
    signal: AbortSignal,
  ): Promise<Attempt> {
    const change = (this.resolved ??= await resolveChange(this.destination.base, this.change, signal));
    const { requirements, updates } = define(latest, change.read !== undefined);
    if (!latest && change.added.length === 0 && this.propertyUpdates.length === 0) {
      const mark = { token: randomUUID(), rowsAffected: this.rowsAffected };
      return { token: mark.token, requirements, updates: [...updates, ...markUpdates({}, this.writer.id, mark)] };
    }
    const snapshot = await this.builder.build(change, { latest, isFresh: true, removed: [] }, signal);
    return { ...snapshot, requirements, updates: [...updates, ...snapshot.updates, ...this.propertyUpdates] };
  }

  /** The entries that go: the data files, and the delete files that nothing needs after them. */
  private async removedFrom(
    latest: TableVersion,
    { targets, removed }: ResolvedChange,
    signal: AbortSignal,
  ): Promise<Entry[]> {
    if (targets.size === 0) return [];
    const found = await findData(latest, { paths: targets }, signal);
    checkTargets(latest.name, targets, found);
    if (removed.size === 0) return [];
    const data = [...removed].flatMap((path) => present(found.get(path), 'a file'));
    return [...data, ...(await idleDeletes(latest, removed, signal))];
  }

  /** The manifests of a snapshot that has expired are gone, which is no damage. */
  private explain(error: unknown, latest: TableVersion | undefined): never {
    const { name, record } = this.destination.base;
    const hasExpired =
      record && !latest?.metadata.json.snapshots.some((it) => it['snapshot-id'] === record['snapshot-id']);
    const isMissing = error instanceof NunatakError && error.code === 'BAD_DATA';
    throw hasExpired && isMissing ? conflict(name, 'the snapshot that it read expired') : error;
  }

  /** What cannot be removed now is left to VACUUM. */
  private async clean(outcome: Outcome | undefined): Promise<void> {
    const { access, paths, layout } = this.destination.base;
    const signal = AbortSignal.timeout(CLEANING_MS);
    try {
      const used = await this.usedFiles(outcome, signal);
      const unused = this.change.added.filter(({ path }) => !used.has(path)).map(({ path }) => paths.resolve(path));
      const locations = [
        ...unused.filter((it) => it.startsWith(layout.dataFolder.location)),
        ...this.builder.files.unused(outcome?.kind === 'committed' ? outcome.token : undefined),
      ];
      if (locations.length > 0) await access.store.remove(locations, signal);
    } catch {
      // The outcome stands either way.
    }
  }

  private async usedFiles(outcome: Outcome | undefined, signal: AbortSignal): Promise<ReadonlySet<string>> {
    if (outcome?.kind === 'committed') return new Set(this.resolved?.added.map(({ file }) => file.path));
    const used = new Set<string>();
    const snapshot = outcome?.kind === 'repeated' ? outcome.mark.snapshot : undefined;
    if (outcome?.kind !== 'repeated' || !snapshot) return used;
    // The other run may have been given the very same files.
    const { access } = outcome.latest;
    const manifests = await access.manifests(outcome.latest, snapshot, signal);
    const own = manifests.filter(({ addedBy }) => `${addedBy}` === snapshot['snapshot-id']);
    for await (const [, manifest] of access.loader.load(own, { signal })) {
      const paths = manifest.text('file_path');
      for (let row = 0; row < manifest.rows; row++) used.add(paths(row) ?? '');
    }
    return used;
  }
}
