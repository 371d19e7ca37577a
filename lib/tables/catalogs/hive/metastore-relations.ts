import { NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import { existingFile } from '../../../storage/whole-files.js';
import { definitionOf, parameterOf } from '../../hive/definition.js';
import { columnsOf } from '../../hive/hive-scanner.js';
import type { HiveSource, TableRecord } from '../../hive/hive-source.js';
import { hiveTable, type HiveTools } from '../../hive/hive-tables.js';
import { placeOf } from '../../hive/partition-files.js';
import { parseHiveType, printType } from '../../hive/types.js';
import { readText } from '../../iceberg/folder/head.js';
import type { IcebergTables } from '../../iceberg/iceberg-tables.js';
import type { PaimonTables } from '../../paimon/paimon-tables.js';
import type { Relation } from '../catalog.js';
import { icebergRelation } from '../iceberg-relation.js';
import { paimonRelation } from '../paimon-relation.js';
import { otherDialect, parseView, viewRelation } from '../view-relation.js';
import { Metastore } from './metastore.js';
import type { MetastoreSettings } from './settings.js';

/** The kinds of table that a metastore can name. */
export interface Formats extends HiveTools {
  readonly iceberg: IcebergTables;
  readonly paimon: () => Promise<PaimonTables>;
}

const PAIMON_CLASS = /^org\.apache\.paimon\./;

/** Tells what kind of table a metastore's record stands for. */
export class MetastoreRelations {
  readonly metastore: Metastore;

  constructor(
    private readonly settings: MetastoreSettings,
    private readonly formats: Formats,
  ) {
    this.metastore = new Metastore(settings);
  }

  async load(name: TableName, signal: AbortSignal): Promise<Relation | undefined> {
    const table = await this.metastore.table(name.schema, name.name, signal);
    // The metastore ignores case, and rights go by a table's own spelling.
    if (table?.database !== name.schema || table.name !== name.name) return undefined;
    const kind = parameterOf('table_type', table.parameters)?.toLowerCase();
    const handler = table.parameters.storage_handler ?? '';
    if (kind === 'iceberg-view') return this.icebergView(name, table, signal);
    if (kind === 'iceberg' || handler.endsWith('.HiveIcebergStorageHandler')) return this.iceberg(name, table, signal);
    const isPaimon =
      kind === 'paimon' || PAIMON_CLASS.test(handler) || PAIMON_CLASS.test(table.storage.inputFormat ?? '');
    if (isPaimon && table.type !== 'VIRTUAL_VIEW') return this.paimon(name, table, signal);
    return table.type?.endsWith('_VIEW') ? hiveView(name, table) : this.hive(name, table);
  }

  private async iceberg(name: TableName, table: TableRecord, signal: AbortSignal): Promise<Relation> {
    const { iceberg } = this.formats;
    const { metadata_location: file, 'iceberg.catalog': catalog } = table.parameters;
    // Such a table is committed in its folder, so any file that the metastore names may be an old one.
    const isLocationBased = catalog === 'location_based_table';
    const source = isLocationBased
      ? await iceberg.locate(this.locate(name, table.storage.location), signal)
      : file && { metadataLocation: this.locate(name, file) };
    if (source) return icebergRelation(iceberg, name, source, signal);
    const title = `The Iceberg table ${name.schema}.${name.name}`;
    if (isLocationBased) throw new NunatakError('BAD_DATA', `${title} is not at ${table.storage.location}`);
    if (catalog === undefined) throw new NunatakError('BAD_DATA', `${title} has no metadata_location in the metastore`);
    throw new NunatakError('UNSUPPORTED', `${title} belongs to the iceberg.catalog ${catalog}. Query it there.`);
  }

  private async icebergView(name: TableName, table: TableRecord, signal: AbortSignal): Promise<Relation> {
    const { store } = this.formats;
    const file = await existingFile(
      store,
      'Iceberg metadata file',
      this.locate(name, table.parameters.metadata_location),
      signal,
    );
    return viewRelation(name, parseView(await readText(store, file, signal), file.location));
  }

  private async paimon(name: TableName, { parameters, storage }: TableRecord, signal: AbortSignal): Promise<Relation> {
    // Paimon can keep the location in a property, so that the metastore need not be able to reach it.
    const location = parameters.paimon_location ?? storage.location;
    if (location) return paimonRelation(await this.formats.paimon(), name, location, signal);
    throw new NunatakError('BAD_DATA', `The metastore gives ${name.schema}.${name.name} no location`);
  }

  private hive(name: TableName, table: TableRecord): Relation {
    const { metastore, settings, formats } = this;
    const source: HiveSource = {
      table,
      listedPartitions: settings.listedPartitions,
      ignoresMissingFolders: settings.ignoresMissingFolders,
      partitionNames: (signal) => metastore.partitionNames(table, signal),
      partitions: (names, signal) => metastore.partitions(table, names, signal),
    };
    return {
      name,
      columns: () => Promise.resolve(table).then(definitionOf).then(columnsOf),
      open({ at, lookup }) {
        const definition = definitionOf(table);
        if (!at && !lookup) return hiveTable(name, source, definition, formats);
        const lacked = lookup ? `$${lookup} table` : 'earlier versions';
        throw new NunatakError('UNSUPPORTED', `${definition.title} is a Hive table, and those have no ${lacked}`);
      },
    };
  }

  private locate({ schema, name }: TableName, recorded: string | undefined): string {
    return placeOf(recorded, this.formats.pathMap, `${schema}.${name}`);
  }
}

/** Its SQL could mean something else in DuckDB's dialect, and is never run. */
function hiveView(name: TableName, { columns, viewText, parameters }: TableRecord): Relation {
  const title = `${name.catalog}.${name.schema}.${name.name}`;
  const isOfTrino = parameters.presto_view === 'true';
  return {
    name,
    isView: true,
    definition: viewText,
    columns: () =>
      // Trino gives the metastore a placeholder for them.
      Promise.resolve(isOfTrino ? [] : columns).then((all) =>
        all.map((it) => ({ ...it, type: printType(parseHiveType(it.type, `The column ${it.name} of ${title}`)) })),
      ),
    open() {
      throw otherDialect(title, [isOfTrino ? 'Trino' : 'Hive']);
    },
  };
}
