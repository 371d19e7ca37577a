import { sum } from '../../../lib/basics/collections.js';
import { digestOfJson } from '../../../lib/basics/digest.js';
import { within } from '../../../lib/basics/within.js';
import type { BudgetedCache, MemoryBudget } from '../../../lib/cache/budget/memory-budget.js';
import type { Settings } from '../../../lib/protocol/settings.js';
import { readPart, type ShuffleReader } from '../../../lib/protocol/shuffle-client.js';
import type { Part } from '../../../lib/protocol/task-spec.js';
import type { Prepared } from '../planning/preparer.js';
import { whyNotRepeatable } from './repeatable.js';

/** A result's parts, as they were stored. */
export type KeptResult = readonly { readonly rows: number; readonly bytes: Buffer }[];

const LARGEST_BYTES = 8 * 1024 * 1024;
const ENTRY_BYTES = 1000;
const READ_MS = 10_000;
/** How long a query waits for the result of the same one that has just ended. */
const PATIENCE_MS = 200;
/** Results that are being fetched take memory that the budget does not know of yet. */
const MOST_READS = 16;

/**
 * Small results, by all that they depend on. A query gets here only once it is bound, which has checked its user's rights and
 * pinned its snapshots. So nothing is ever invalidated: an entry that no query can come to any more is evicted in time.
 */
export class ResultCache {
  private readonly results: BudgetedCache<KeptResult>;
  /** From the key of a text to that of its plan, which changes with the statistics. */
  private readonly plans: BudgetedCache<string>;
  private readonly reads = new Map<string, Promise<unknown>>();

  constructor(
    memory: MemoryBudget,
    private readonly shuffle: ShuffleReader,
    private readonly largestBytes = LARGEST_BYTES,
  ) {
    this.results = memory.cache('results');
    this.plans = memory.cache('results');
  }

  /** Nothing for a query whose result is not to be kept. */
  keyOf(prepared: Prepared, settings: Settings): string | undefined {
    if (!settings.use_result_cache || this.largestBytes === 0 || whyNotRepeatable(prepared, prepared.relation))
      return undefined;
    const { query, session, views, tables, columns, relation } = prepared;
    const shared = [
      tables.map(({ version }) => version),
      columns.map(({ type }) => type.prototype),
      { ...settings, priority: undefined, timeout_ms: undefined, reservation: undefined },
    ];
    const text = digest([query.sql, session, views, shared]);
    const key = this.plans.get(text) ?? (relation ? digest([relation, shared]) : text);
    this.plans.set(text, key, ENTRY_BYTES / 4);
    return key;
  }

  async get(key: string): Promise<KeptResult | undefined> {
    const reading = this.reads.get(key);
    if (reading) await within(PATIENCE_MS, reading);
    return this.results.get(key);
  }

  /** Returns at once, and fetches the parts meanwhile. */
  keep(key: string, parts: readonly Part[]): void {
    const bytes = sum(parts, ({ length }) => length);
    if (bytes > this.largestBytes || this.reads.has(key) || this.reads.size >= MOST_READS) return;
    const signal = AbortSignal.timeout(READ_MS);
    const read = async (part: Part): Promise<KeptResult[0]> => ({
      rows: part.rows,
      bytes: await readPart(this.shuffle, part, undefined, signal),
    });
    const reading = Promise.all(parts.filter(({ rows }) => rows > 0).map(read))
      .then((kept) => this.results.set(key, kept, bytes + ENTRY_BYTES * (1 + kept.length)))
      .catch(() => undefined)
      .finally(() => this.reads.delete(key));
    this.reads.set(key, reading);
  }
}

function digest(parts: readonly unknown[]): string {
  return digestOfJson(parts, 'hex', (_, value) => (typeof value === 'bigint' ? `${value}` : value));
}
