import { randomUUID } from 'node:crypto';
import { present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { Vendor } from '../../../storage/vendor.js';
import type { IcebergSource } from '../iceberg-tables.js';
import { TableMetadata } from '../metadata/table-metadata.js';
import { alterationProposal } from './alter-table.js';
import { applyProposal } from './apply-proposal.js';
import { type Destination, FileCommit } from './commit-files.js';
import { commitMarked } from './commit-marked.js';
import { creationUpdates, definitionUpdates } from './define-table.js';
import { sameTable } from './committer.js';
import { commitIn } from './job-marks.js';
import type { MetadataHome, Proposal } from './metadata-home.js';
import { hasSameRows } from './snapshots/conflicts.js';
import { dataEntries } from './snapshots/live-files.js';
import { conflict, type TableAccess, TableVersion } from './table-version.js';
import { vacuum } from './vacuum/vacuum.js';
import type { Change, Commit, LiveFile, TableDefinition, Vacuumed, WritableTable, Writer } from './writable-table.js';
import type { TableLayout } from './written-file.js';

export interface Staging {
  /** A table that is replaced stays where it is. */
  readonly location: string;
  readonly definition: TableDefinition;
  readonly replaces?: IcebergSource;
  readonly vendor?: Vendor;
  /** The UUID, if a catalog has chosen one. */
  readonly tableId?: string;
}

class IcebergWriter implements WritableTable {
  readonly name: TableName;
  readonly layout: TableLayout;
  readonly vendor: Vendor | undefined;
  private readonly destination: Destination;

  constructor(base: TableVersion, home: MetadataHome, define?: Destination['define']) {
    this.name = base.access.name;
    this.layout = base.layout;
    this.vendor = base.source.vendor;
    this.destination = { base, home, define, openedAt: Date.now() };
  }

  commitOf(id: string): Commit | undefined {
    return commitIn(this.destination.base.metadata, id);
  }

  async *files(signal: AbortSignal): AsyncIterable<LiveFile> {
    for await (const entry of dataEntries(this.destination.base, {}, signal)) {
      const { recordedPath: path, size, rows, partitioning } = entry;
      const [partitionKey, mayHaveDeletes] = [partitioning.key(entry.partition), entry.deletes().length > 0];
      yield { path, size, rows, specId: partitioning.specId, partitionKey, mayHaveDeletes };
    }
  }

  async commit(change: Change, writer: Writer): Promise<Commit> {
    if (change.kind !== 'alter') return new FileCommit(this.destination, change, writer).run();
    const { base, home } = this.destination;
    const { kind } = await commitMarked(base, home, writer, (latest) => alterationProposal(latest, change.alterations));
    return { rowsAffected: null, isNew: kind !== 'repeated' };
  }

  vacuum(retainMs: number, sparing: ReadonlySet<string>, writer: Writer): Promise<Vacuumed> {
    return vacuum(this.destination.base, this.destination.home, { retainMs, sparing }, writer);
  }
}

export async function openWritable(
  access: TableAccess,
  source: IcebergSource,
  home: MetadataHome,
  signal: AbortSignal,
): Promise<WritableTable> {
  return new IcebergWriter(await TableVersion.of(access, source, signal), home);
}

export async function openStaged(
  access: TableAccess,
  { location, definition, replaces, vendor, tableId = randomUUID() }: Staging,
  home: MetadataHome,
  signal: AbortSignal,
): Promise<WritableTable> {
  const { name } = access.name;
  const old = replaces && (await TableVersion.of(access, replaces, signal));
  const updates = old
    ? definitionUpdates(definition, old)
    : creationUpdates(definition, tableId, location.replace(/\/+$/, ''));
  const before = old && { ...old.metadata.others, ...old.metadata.json, 'current-snapshot-id': null };
  const json = applyProposal(before, { requirements: [], updates }, { now: Date.now() });
  const metadata = new TableMetadata(`The definition of ${name}`, present(json, 'metadata'));
  const base = new TableVersion(access, { file: replaces?.file, vendor: vendor ?? replaces?.vendor }, metadata);

  return new IcebergWriter(base, home, (found, hasRead): Proposal => {
    if (!old) {
      if (found) throw new NunatakError('CONFLICT', `The table ${name} exists already`);
      return { requirements: [{ type: 'assert-create' }], updates };
    }
    const latest = sameTable(old, found);
    // The files have been written with the ids that were free then.
    if (shapeOf(latest) !== shapeOf(old)) throw conflict(name, "another changed the table's columns or partitioning");
    if (hasRead && !hasSameRows(old, latest)) throw conflict(name, 'another changed rows that it may have read');
    return { requirements: latest.unchanged('rows', 'schema', 'spec'), updates: definitionUpdates(definition, latest) };
  });
}

function shapeOf({ facts, metadata }: TableVersion): string {
  return [
    facts['last-column-id'],
    facts['last-partition-id'],
    metadata.json.schemas.length,
    metadata.specs.size,
  ].join();
}
