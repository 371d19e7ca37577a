import { memoize } from '../../../basics/memoize.js';
import { NunatakError } from '../../../errors.js';
import type { Catalog, CatalogReader, RemoteCatalogConfig } from '../catalog.js';
import type { Formats, MetastoreRelations } from './metastore-relations.js';
import { type MetastoreSettings, metastoreSettingsOf } from './settings.js';

/** A Hive Metastore. A schema is one of its databases. */
export class HiveCatalog implements Catalog {
  readonly name: string;
  private readonly settings: MetastoreSettings;
  private readonly relations: () => Promise<MetastoreRelations>;

  constructor(config: RemoteCatalogConfig, formats: Formats) {
    this.name = config.name;
    this.settings = metastoreSettingsOf(config);
    this.relations = memoize(async () => {
      const { MetastoreRelations } = await import('./metastore-relations.js');
      return new MetastoreRelations(this.settings, formats);
    });
  }

  read(signal: AbortSignal): CatalogReader {
    const databases = memoize(async () => (await this.relations()).metastore.databases(signal));
    return {
      schemas: () => databases(),
      entries: async (schema) => {
        // The metastore would take another spelling, or a pattern, for the name.
        if (!(await databases()).includes(schema)) return [];
        const { metastore } = await this.relations();
        const [names, views] = await Promise.all([metastore.tables(schema, signal), metastore.views(schema, signal)]);
        const isView = new Set(views);
        return names.map((name) => ({ name, isView: isView.has(name) }));
      },
      load: async (schema, name) => (await this.relations()).load({ catalog: this.name, schema, name }, signal),
      writer: () => {
        const message = `The catalog ${this.name} is read-only: writing through a Hive Metastore is not supported`;
        return Promise.reject(new NunatakError('UNSUPPORTED', message));
      },
    };
  }
}
