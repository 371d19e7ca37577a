import pLimit from 'p-limit';
import pRetry, { AbortError } from 'p-retry';
import { abortable } from '../../../basics/abortable.js';
import { NunatakError } from '../../../errors.js';
import { Connection, Unreachable } from './connection.js';
import type { Argument, Reply } from './messages.js';
import { type Address, type MetastoreSettings, printAddress } from './settings.js';

/** Each takes one of the server's threads for as long as it is open. */
const MOST_CONNECTIONS = 8;
const BACKOFF = { minTimeout: 100, maxTimeout: 2000, randomize: true };

/** Sends calls that are safe to repeat to whichever of a metastore's servers answers, beginning with the last that did. */
export class ConnectionPool {
  private readonly limit = pLimit(MOST_CONNECTIONS);
  private idle: Connection[] = [];
  private addresses: readonly Address[];

  constructor(private readonly settings: MetastoreSettings) {
    this.addresses = settings.addresses;
  }

  async call(method: string, values: readonly Argument[], signal: AbortSignal): Promise<Reply> {
    const { name, retries } = this.settings;
    const faults = new Map<Address, Unreachable>();
    const tryEach = async (): Promise<Reply> => {
      // A server that has used up its time once is not given it again.
      for (const address of this.addresses.filter((each) => !faults.get(each)?.hasTimedOut)) {
        try {
          return await this.callAt(address, method, values, signal);
        } catch (error) {
          if (!(error instanceof Unreachable)) throw new AbortError(error instanceof Error ? error : String(error));
          faults.set(address, error);
        }
      }
      const why = [...faults].map(([address, { message }]) => `${printAddress(address)}: ${message}`).join('; ');
      const error = new NunatakError('UNAVAILABLE', `Cannot reach the Hive Metastore of the catalog ${name} at ${why}`);
      throw [...faults.values()].every(({ hasTimedOut }) => hasTimedOut) ? new AbortError(error) : error;
    };
    return abortable(
      this.limit(() => pRetry(tryEach, { ...BACKOFF, retries, signal })),
      signal,
    );
  }

  private async callAt(
    address: Address,
    method: string,
    values: readonly Argument[],
    signal: AbortSignal,
  ): Promise<Reply> {
    signal.throwIfAborted();
    const kept = this.idle.findLast((each) => each.isOpen && each.address === address);
    this.idle = this.idle.filter((each) => each.isOpen && each !== kept);
    const connection = kept ?? new Connection(address, this.settings);
    try {
      const reply = await connection.call(method, values, signal);
      this.idle.push(connection);
      this.addresses = [address, ...this.addresses.filter((each) => each !== address)];
      return reply;
    } catch (error) {
      // That an old connection has been closed says nothing of the server.
      if (kept && error instanceof Unreachable && !error.hasTimedOut)
        return this.callAt(address, method, values, signal);
      throw error;
    }
  }
}
