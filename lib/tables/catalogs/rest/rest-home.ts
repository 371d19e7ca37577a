import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { IcebergSource } from '../../iceberg/iceberg-tables.js';
import type { MetadataHome, Proposal } from '../../iceberg/writing/metadata-home.js';
import { isRefusal, isSuccess } from './rest-client.js';
import type { RestTools } from './rest-tools.js';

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
}
