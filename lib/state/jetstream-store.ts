import { ErrorCode, type JetStreamManager, type KV, type NatsConnection, NatsError } from 'nats';
import { messageOf, NunatakError } from '../errors.js';
import { checkedNames, type StateStore, type Versioned } from './store.js';

const BUCKET = 'nunatak';
const [STREAM_NOT_FOUND, WRONG_LAST_SEQUENCE] = [10059, 10071];

/** Records in one JetStream key-value bucket, under `COLLECTION.KEY`. */
export class JetStreamStore implements StateStore {
  private constructor(
    private readonly connection: NatsConnection,
    private readonly manager: JetStreamManager,
    private bucket: KV,
  ) {}

  static async open(connection: NatsConnection): Promise<JetStreamStore> {
    try {
      return new JetStreamStore(connection, await connection.jetstreamManager(), await ensureBucket(connection));
    } catch (error) {
      throw new NunatakError(
        'UNAVAILABLE',
        `NATS needs JetStream, which nats-server -js turns on: ${messageOf(error)}`,
      );
    }
  }

  async get(collection: string, key: string): Promise<Versioned<Uint8Array> | undefined> {
    const name = subject(collection, key);
    const entry = await this.ask(() => this.bucket.get(name));
    return entry?.operation === 'PUT' ? { value: entry.value, revision: entry.revision } : undefined;
  }

  async put(collection: string, key: string, value: Uint8Array, expected: number): Promise<number | undefined> {
    const name = subject(collection, key);
    return this.ask(() =>
      this.bucket.put(name, value, { previousSeq: expected }).catch((error: unknown) => {
        if (error instanceof NatsError && error.api_error?.err_code === WRONG_LAST_SEQUENCE) return undefined;
        throw error;
      }),
    );
  }

  async delete(collection: string, key: string): Promise<void> {
    const filter = `$KV.${BUCKET}.${subject(collection, key)}`;
    // The bucket's own delete would leave a marker for every key that it ever had.
    await this.ask(() => this.manager.streams.purge(`KV_${BUCKET}`, { filter }));
  }

  async keys(collection: string): Promise<string[]> {
    const prefix = `$KV.${BUCKET}.${subject(collection)}.`;
    const info = await this.ask(() => this.manager.streams.info(`KV_${BUCKET}`, { subjects_filter: `${prefix}*` }));
    return Object.keys(info.state.subjects ?? {}).map((name) => name.slice(prefix.length));
  }

  /** NATS may have come back without its data. A request that found no bucket had no effect, so it can be repeated. */
  private ask<T>(request: () => Promise<T>): Promise<T> {
    return request()
      .catch(async (error: unknown) => {
        if (!isMissingBucket(error)) throw error;
        this.bucket = await ensureBucket(this.connection);
        return request();
      })
      .catch((error: unknown) => {
        throw new NunatakError('UNAVAILABLE', `Cannot reach the state store in NATS: ${messageOf(error)}`);
      });
  }
}

function ensureBucket(connection: NatsConnection): Promise<KV> {
  // A direct read may come from a replica that is behind, and of a missing bucket it only times out.
  return connection.jetstream().views.kv(BUCKET, { history: 1, allow_direct: false });
}

function isMissingBucket(error: unknown): boolean {
  if (!(error instanceof NatsError)) return false;
  return error.code === `${ErrorCode.NoResponders}` || error.api_error?.err_code === STREAM_NOT_FOUND;
}

function subject(...names: string[]): string {
  return checkedNames(...names).join('.');
}
