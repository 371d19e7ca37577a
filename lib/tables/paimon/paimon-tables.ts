import { SharedCache } from '../../cache/budget/shared-cache.js';
import { NunatakError } from '../../errors.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import { isRemote } from '../../storage/locations.js';
import type { ObjectStore } from '../../storage/object-store.js';
import type { DeclaredColumn } from '../catalogs/catalog.js';
import type { FormatOptions } from '../format-options.js';
import { lookupSnapshot, propertiesTable } from '../lookup-table.js';
import { locationOf } from '../path-map.js';
import type { Snapshot, SnapshotRequest, TableChoice } from '../table.js';
import { filesTable, partitionsTable, snapshotsTable } from './lookup-tables.js';
import { Branch } from './metadata/branch.js';
import type { TableSchema } from './metadata/json-files.js';
import { locatePaimon, type PaimonSource } from './metadata/locate.js';
import { type Kept, MetadataStore } from './metadata/metadata-store.js';
import { shownType } from './metadata/types.js';
import { type Branches, paimonSnapshot, versionOf } from './paimon-snapshot.js';
import { type TableState, tableState } from './planning/table-state.js';

const FALLBACK = 'scan.fallback-branch';

export class PaimonTables {
  private readonly cache: SharedCache<Kept>;

  constructor(private readonly options: FormatOptions) {
    this.cache = new SharedCache(options.manifestMemory ?? options.memory, 'paimon_metadata');
  }

  /** The table at a location that a catalog has recorded. */
  async locate(name: TableName, recorded: string, signal: AbortSignal): Promise<PaimonSource> {
    const location = locationOf(recorded, this.options.pathMap, name.name, false);
    const source = await locatePaimon(this.options.stores.for(), location, signal);
    if (!source) throw new NunatakError('BAD_DATA', `The Paimon table ${name.name} has no schema in ${location}`);
    return source;
  }

  /** For one statement, which sees one commit through it. `lister` is the way to the store by which that is found. */
  branch(name: TableName, source: PaimonSource, signal: AbortSignal, lister?: ObjectStore): Branch {
    const { stores, supplies, mirror } = this.options;
    const store = stores.for();
    const metadata = new MetadataStore({
      store,
      mirror,
      supply: supplies.of(store, 'metadata', name),
      cache: this.cache,
    });
    return new Branch(name.name, source, metadata, lister ?? store, signal);
  }

  /** Reads no manifest, and no snapshot unless one was named. */
  async columns(branch: Branch): Promise<DeclaredColumn[]> {
    const { snapshotFile, schemaIds } = branch.source;
    const { fields } = snapshotFile ? (await branch.choose()).schema : await branch.schema(schemaIds.at(-1) ?? 0);
    return fields.map((field) => ({ name: field.name, type: shownType(field), isRequired: field.isRequired }));
  }

  /** `name` is the table's own, also for one of its look-up tables. */
  async snapshot(
    name: TableName,
    branch: Branch,
    { at, lookup }: TableChoice,
    request: SnapshotRequest,
  ): Promise<Snapshot> {
    const chosen = await branch.choose(at);
    const lookupName = { ...name, name: `${name.name}$${lookup}` };
    if (lookup === 'snapshots') return lookupSnapshot({ name: lookupName, ...(await snapshotsTable(chosen)) });
    if (lookup === 'properties') return lookupSnapshot({ name: lookupName, ...propertiesTable(chosen.schema.options) });

    const { pathMap, lake } = this.options;
    const table = await tableState(name.name, chosen, pathMap, request.signal);
    if (lookup) {
      const contents = lookup === 'files' ? filesTable(table) : partitionsTable(table);
      return lookupSnapshot({ name: lookupName, version: versionOf(lookupName, [table]), ...contents });
    }
    const { root } = branch.source;
    const directories = isRemote(root) ? [] : [lake !== undefined && root.startsWith(`${lake}/`) ? lake : root];
    return paimonSnapshot(name, await withFallback(table, request.signal), { directories, files: [] }, request);
  }
}

async function withFallback(table: TableState, signal: AbortSignal): Promise<Branches> {
  const { name, branch, schema, options, pathMap, moment } = table;
  const named = schema.options.get(FALLBACK)?.trim();
  if (!named) return [table];
  const other = await branch.other(named);
  if (!other)
    throw new NunatakError('BAD_DATA', `The Paimon table ${name} has ${FALLBACK} = ${named}, but no such branch`);
  if (other.source.home === branch.source.home) return [table];
  const chosen = await other.matching(moment);
  // Branches are altered one by one, so this one may have got a past snapshot's columns only later.
  const fitting = other.source.schemaIds.filter((id) => id >= (chosen.record?.schemaId ?? 0));
  for (const id of moment ? fitting : [chosen.schema.id]) {
    const own = await other.schema(id);
    if (shapeOf(own) === shapeOf(schema))
      return [table, await tableState(name, { ...chosen, schema: own }, pathMap, signal)];
  }
  return options.refuse(FALLBACK, ' where the branch has other columns');
}

function shapeOf({ fields, partitionKeys }: TableSchema): string {
  return JSON.stringify([partitionKeys, fields.map((field) => [field.name, shownType(field)])]);
}
