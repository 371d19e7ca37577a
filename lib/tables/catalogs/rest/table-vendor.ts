import { abortable } from '../../../basics/abortable.js';
import { NunatakError } from '../../../errors.js';
import { expiryOf, type StoreAccess, type Vendor } from '../../../storage/vendor.js';
import type { AccessReply } from './replies.js';
import { isTrue, type Properties } from './settings.js';

/** Keys are renewed this long before they expire, or half way through a shorter life. */
const MARGIN_MS = 5 * 60_000;

/** What a table's answer says of S3, over the catalog's own properties. A store takes the entry with the longest prefix. */
export function accessOf(
  catalog: Properties,
  { config, 'storage-credentials': credentials }: AccessReply,
): StoreAccess[] {
  const entries = credentials.filter(({ prefix }) => /^s3|^$/i.test(prefix));
  return [
    ...entries.map((entry) => layered(entry.prefix, [entry.config, config, catalog])),
    layered('', [config, catalog]),
  ].filter(({ endpoint, region, pathStyle, keys }) => (endpoint ?? region ?? pathStyle ?? keys) !== undefined);
}

/** The first layer that has a setting decides it. Keys, their token and their expiry come from one layer together. */
function layered(prefix: string, layers: readonly Properties[]): StoreAccess {
  const first = (...keys: string[]): string | undefined =>
    layers.flatMap((layer) => keys.map((key) => layer[key])).find(Boolean);
  const owner = layers.find((layer) => layer['s3.access-key-id'] && layer['s3.secret-access-key']) ?? {};
  const { 's3.access-key-id': accessKeyId, 's3.secret-access-key': secretAccessKey = '' } = owner;
  const pathStyle = first('s3.path-style-access');
  return {
    prefix,
    endpoint: first('s3.endpoint'),
    region: first('s3.region', 'client.region'),
    pathStyle: pathStyle === undefined ? undefined : isTrue(pathStyle),
    keys: accessKeyId
      ? { accessKeyId, secretAccessKey, sessionToken: owner['s3.session-token'] || undefined }
      : undefined,
    expiresAt: Number(owner['s3.session-token-expires-at-ms'] ?? owner['expiration-time']) || undefined,
  };
}

interface VendorSource {
  readonly id: string;
  /** The catalog's name and the table's, for messages. */
  readonly catalog: string;
  readonly table: string;
  readonly offersRemoteSigning: boolean;
  renew(): Promise<readonly StoreAccess[]>;
}

/** Begins with what came with the table, and asks the catalog again when that grows old or is refused. */
export class TableVendor implements Vendor {
  readonly id: string;
  readonly name: string;
  /** Private at run time too, so that printing a snapshot cannot show it. */
  #access: readonly StoreAccess[];
  private renewAt: number;
  private renewal: Promise<void> | undefined;

  constructor(
    private readonly source: VendorSource,
    access: readonly StoreAccess[],
  ) {
    this.id = source.id;
    this.name = `the catalog ${source.catalog}`;
    this.#access = access;
    this.renewAt = timeToRenew(access);
  }

  async vend(wasRefused: boolean, signal?: AbortSignal): Promise<readonly StoreAccess[]> {
    const { catalog, table, offersRemoteSigning } = this.source;
    if (wasRefused && offersRemoteSigning && !this.#access.some(({ keys }) => keys)) {
      const advice = 'Have it vend credentials, or give Nunatak keys of its own that can read the table.';
      const message = `The catalog ${catalog} offers only remote signing for ${table}, which is not supported. ${advice}`;
      throw new NunatakError('UNSUPPORTED', message);
    }
    if (wasRefused || Date.now() >= this.renewAt) {
      this.renewal ??= this.renew().finally(() => (this.renewal = undefined));
      await abortable(this.renewal, signal).catch((error: unknown) => {
        if (wasRefused || signal?.aborted || expiryOf(this.#access) <= Date.now()) throw error;
      });
    }
    if (expiryOf(this.#access) > Date.now()) return this.#access;
    const message = `The catalog ${catalog} gave credentials for ${table} that have expired. Check this machine's clock.`;
    throw new NunatakError('FORBIDDEN', message);
  }

  private async renew(): Promise<void> {
    this.#access = await this.source.renew();
    this.renewAt = timeToRenew(this.#access);
  }
}

function timeToRenew(access: readonly StoreAccess[]): number {
  const expiry = expiryOf(access);
  return expiry - Math.min(MARGIN_MS, (expiry - Date.now()) / 2);
}
