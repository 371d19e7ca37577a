import { LRUCache } from 'lru-cache';
import { present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { StoreAccess, Vendor } from '../../../storage/vendor.js';
import type { IcebergSource } from '../../iceberg/iceberg-tables.js';
import { parseExactly } from '../../iceberg/metadata/json.js';
import { type AccessReply, accessSchema, parseReply, type TableReply, tableSchema } from './replies.js';
import type { Call, RestClient } from './rest-client.js';
import { isTrue, type Properties, secretsOf } from './settings.js';
import { accessOf, TableVendor } from './table-vendor.js';

/** What is kept of a table's last answer, so that metadata that has not changed is not parsed again. */
interface Known {
  /** Differs between commits, also of a table that was dropped and made again in the same place. */
  readonly commit: string | undefined;
  readonly metadata: unknown;
  /** Kept only where it holds no keys, which are asked for anew for every query. */
  readonly tagged?: { readonly etag: string; readonly table: TableReply };
}

/** Counted as text. Parsed, it takes several times as much. */
const CACHED_METADATA_BYTES = 32 * 1024 * 1024;

/** Loads a REST catalog's tables. The catalog is asked every time. */
export class RestTables {
  private readonly known = new LRUCache<string, Known>({ maxSize: CACHED_METADATA_BYTES });

  constructor(private readonly client: RestClient) {}

  async load(name: TableName, namespace: readonly string[], signal: AbortSignal): Promise<IcebergSource | undefined> {
    const { client } = this;
    const call = loadCall(name, namespace);
    const key = JSON.stringify([namespace, name.name]);
    const known = this.known.get(key);
    const reply = await client.get({ ...call, etag: known?.tagged?.etag }, signal);
    if (!reply) return undefined;
    const isUnchanged = reply.status === 304;
    const table = isUnchanged
      ? present(known?.tagged, 'a tagged table').table
      : parseReply(tableSchema, reply.text, client.server);
    checkUnrestricted(name, table, (await client.config(signal)).properties);
    const metadataLocation = table['metadata-location'] ?? undefined;
    const commit = metadataLocation && JSON.stringify([metadataLocation, table.metadata]);
    const isKnown = known && (isUnchanged || (commit && known.commit === commit));
    // Snapshot ids and defaults do not fit a double.
    const { metadata } = isKnown ? known : ((await parseExactly(reply.text)) as { metadata: unknown });
    if (!isUnchanged) {
      const etag = reply.headers.get('etag');
      const isSecret = table['storage-credentials'].length > 0 || secretsOf(table.config).some(Boolean);
      this.known.set(
        key,
        { commit, metadata, tagged: etag && !isSecret ? { etag, table } : undefined },
        { size: reply.text.length },
      );
    }
    return { metadataLocation, metadata, vendor: await this.vendorOf(name, call, table, signal) };
  }

  /** Has the catalog choose a place for a table, and give access to it, without creating the table. */
  async stage(
    name: TableName,
    namespace: readonly string[],
    request: object,
    signal: AbortSignal,
  ): Promise<{ location: string; tableId?: string; vendor?: Vendor }> {
    const { client } = this;
    const send = async (location?: string): Promise<TableReply> => {
      const body = { ...request, name: name.name, location, 'stage-create': true };
      const call = { purpose: `create the table ${name.schema}.${name.name}`, namespace, path: ['tables'], body };
      return parseReply(tableSchema, (await client.change(call)).text, client.server);
    };
    const table = await send();
    const { location, 'table-uuid': tableId } = table.metadata;
    if (!location) throw new NunatakError('BAD_DATA', `An answer of ${client.server} has no location for a new table.`);
    const vendor = await this.vendorOf(name, loadCall(name, namespace), table, signal, () => send(location));
    return { location, tableId: tableId ?? undefined, vendor };
  }

  /** `restage` gives new keys for a table that cannot be loaded yet. */
  private async vendorOf(
    name: TableName,
    call: Call,
    table: TableReply,
    signal: AbortSignal,
    restage?: () => Promise<TableReply>,
  ): Promise<Vendor | undefined> {
    const { properties, hasCredentials } = await this.client.config(signal);
    const read = (reply: AccessReply): StoreAccess[] => {
      const access = accessOf(properties, reply);
      for (const { keys } of access)
        this.client.secrets.add(keys?.accessKeyId, keys?.secretAccessKey, keys?.sessionToken);
      return access;
    };
    const access = read(table);
    const offersRemoteSigning = isTrue({ ...properties, ...table.config }['s3.remote-signing-enabled']);
    if (access.length === 0 && !offersRemoteSigning) return undefined;
    const [uuid, shown] = [table.metadata['table-uuid'], `${name.schema}.${name.name}`];
    const renew = async (): Promise<StoreAccess[]> => {
      const renewed = hasCredentials ? await this.credentials(call, table) : undefined;
      if (renewed) return read(renewed);
      const reply = await this.client.get(call, undefined);
      const again = reply && parseReply(tableSchema, reply.text, this.client.server);
      if (again && again.metadata['table-uuid'] === uuid) return read(again);
      if (!again && restage) return read(await restage());
      throw new NunatakError(
        'CONFLICT',
        `${name.catalog}.${shown} was dropped or renamed while the query was reading it`,
      );
    };
    const id = JSON.stringify([name, uuid, access.map(({ prefix, endpoint, region }) => [prefix, endpoint, region])]);
    return new TableVendor({ id, catalog: name.catalog, table: shown, offersRemoteSigning, renew }, access);
  }

  /** New keys, with the table's other settings as they were. Where this gives none, the table is loaded again. */
  private async credentials(call: Call, table: TableReply): Promise<AccessReply | undefined> {
    const path = [...(call.path ?? []), 'credentials'];
    const { token } = table.config;
    this.client.secrets.add(token);
    const reply = await this.client.get({ ...call, path, token, absentOn: 'any' }, undefined);
    const fresh = reply ? parseReply(accessSchema, reply.text, this.client.server)['storage-credentials'] : [];
    const withoutKeys = (config: AccessReply['config'] = {}): AccessReply['config'] =>
      Object.fromEntries(Object.entries(config).filter(([key]) => !/access-key|session-token|expiration/.test(key)));
    const before = new Map(table['storage-credentials'].map(({ prefix, config }) => [prefix, withoutKeys(config)]));
    const credentials = fresh.map(({ prefix, config }) => ({ prefix, config: { ...before.get(prefix), ...config } }));
    return fresh.length > 0 ? { config: withoutKeys(table.config), 'storage-credentials': credentials } : undefined;
  }
}

function loadCall({ schema, name }: TableName, namespace: readonly string[]): Call {
  return { purpose: `load the table ${schema}.${name}`, namespace, path: ['tables', name], absentOn: [404] };
}

/** Reading the files as they are would show rows or values that the catalog means to hide. */
function checkUnrestricted({ catalog, schema, name }: TableName, table: TableReply, properties: Properties): void {
  const restricts = (value: unknown): boolean =>
    value !== null && value !== true && !(Array.isArray(value) && value.length === 0);
  const feature = Object.values(table['read-restrictions'] ?? {}).some(restricts)
    ? 'row filters or column masks'
    : { ...properties, ...table.config }['scan-planning-mode']?.toLowerCase() === 'server' &&
      'scan planning on the server';
  if (feature)
    throw new NunatakError(
      'UNSUPPORTED',
      `The catalog ${catalog} requires ${feature} for ${schema}.${name}, which Nunatak does not support`,
    );
}
