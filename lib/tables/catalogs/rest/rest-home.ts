import type { TableName } from '../../../sql/stand-in.js';
import type { IcebergSource } from '../../iceberg/iceberg-tables.js';
import { normalize } from '../../iceberg/metadata/table-paths.js';
import type { MetadataHome, Proposal } from '../../iceberg/writing/metadata-home.js';
import { isRefusal, isSuccess } from './rest-client.js';
import { droppedMetadata } from './rest-drops.js';
import { identityOf, type RestTools } from './rest-tools.js';

/** A table whose commits a REST catalog checks and applies. */
export class RestHome implements MetadataHome {
  constructor(
    private readonly tools: RestTools,
    private readonly name: TableName,
    private readonly namespace: readonly string[],
  ) {}

  load(signal: AbortSignal): Promise<IcebergSource | undefined> {
    return this.tools.tables.load(this.name, this.namespace, signal);
  }

  async swap(base: IcebergSource | undefined, proposal: Proposal): Promise<'committed' | 'conflict' | 'unknown'> {
    const { namespace, name: table } = this;
    try {
      const reply = await this.tools.client.change({
        purpose: `commit to the table ${table.schema}.${table.name}`,
        namespace,
        path: ['tables', table.name],
        body: { identifier: { namespace, name: table.name }, ...proposal },
        // A table that has gone is a conflict, but a creation that is not found would never succeed.
        expected: base ? [404, 409] : [409],
      });
      return isSuccess(reply) ? 'committed' : 'conflict';
    } catch (error) {
      if (isRefusal(error)) throw error;
      return 'unknown';
    }
  }

  /** Many catalogs give a new table the folder of a dropped one of its name. */
  async predecessors(signal: AbortSignal): Promise<IcebergSource[]> {
    const source = await this.load(signal);
    if (!source) return [];
    const { tableId, location } = identityOf(source);
    const dropped = await droppedMetadata(this.tools, this.name.schema, tableId);
    const inside = dropped.filter((file) => normalize(file).startsWith(`${normalize(location)}/`));
    return inside.map((metadataLocation) => ({ metadataLocation, vendor: source.vendor }));
  }
}
