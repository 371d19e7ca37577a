import { type JetStreamManager, type KV, type NatsConnection, NatsError } from 'nats';
import { messageOf, NunatakError } from '../errors.js';
import { checkedNames, type StateStore, type Versioned } from './store.js';

const BUCKET = 'nunatak';
const WRONG_LAST_SEQUENCE = 10071;

/** Records in one JetStream key-value bucket, under `COLLECTION.KEY`. */
export class JetStreamStore implements StateStore {
  private constructor(
    private readonly bucket: KV,
    private readonly manager: JetStreamManager,
  ) {}

  static async open(connection: NatsConnection): Promise<JetStreamStore> {
    try {
      const manager = await connection.jetstreamManager();
      return new JetStreamStore(await connection.jetstream().views.kv(BUCKET, { history: 1 }), manager);
    } catch (error) {
      throw new NunatakError(
        'UNAVAILABLE',
        `NATS needs JetStream, which nats-server -js turns on: ${messageOf(error)}`,
      );
    }
  }

  async get(collection: string, key: string): Promise<Versioned<Uint8Array> | undefined> {
    const entry = await this.bucket.get(subject(collection, key)).catch(unavailable);
    return entry?.operation === 'PUT' ? { value: entry.value, revision: entry.revision } : undefined;
  }

  async put(collection: string, key: string, value: Uint8Array, expected: number): Promise<number | undefined> {
    return this.bucket.put(subject(collection, key), value, { previousSeq: expected }).catch((error: unknown) => {
      return error instanceof NatsError && error.api_error?.err_code === WRONG_LAST_SEQUENCE
        ? undefined
        : unavailable(error);
    });
  }

  async delete(collection: string, key: string): Promise<void> {
    // The bucket's own delete would leave a marker for every key that it ever had.
    await this.manager.streams
      .purge(`KV_${BUCKET}`, { filter: `$KV.${BUCKET}.${subject(collection, key)}` })
      .catch(unavailable);
  }

  async keys(collection: string): Promise<string[]> {
    const prefix = `$KV.${BUCKET}.${subject(collection)}.`;
    const info = await this.manager.streams.info(`KV_${BUCKET}`, { subjects_filter: `${prefix}*` }).catch(unavailable);
    return Object.keys(info.state.subjects ?? {}).map((name) => name.slice(prefix.length));
  }
}

function subject(...names: string[]): string {
  return checkedNames(...names).join('.');
}

function unavailable(error: unknown): never {
  throw new NunatakError('UNAVAILABLE', `Cannot reach the state store in NATS: ${messageOf(error)}`);
}
