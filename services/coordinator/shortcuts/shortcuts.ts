/** Answers a query by the least work that gives the same rows: from the result cache, from views, or on dictionary codes. */
import { hasErrorCode, messageOf } from '../../../lib/errors.js';
import { UNKNOWN_VALUE } from '../../../lib/planner/rules/encode-strings.js';
import { resetStats } from '../jobs/job-record.js';
import { withViews } from '../materialized/view-rewriter.js';
import type { Prepared } from '../planning/preparer.js';
import { type StoredResult, storedResult } from '../results/result-reader.js';
import type { Explain } from '../running/query-runner.js';
import type { StatementTools } from '../statement-runner.js';
import { improveDictionaries, withDictionaries } from './dictionaries.js';

interface Tools extends StatementTools {
  /** When planning began. */
  readonly began: number;
}

export async function runWithShortcuts(prepared: Prepared, explain: Explain, tools: Tools): Promise<StoredResult> {
  if (explain === 'casts') return tools.queries.run(prepared, explain, tools.began);
  const { resultCache } = tools.services;
  const key = explain ? undefined : resultCache.keyOf(prepared, tools.request.settings);
  const cached = key === undefined ? undefined : await fromCache(key, prepared, tools);
  if (cached) return cached;
  const result = await onViews(prepared, explain, tools);
  if (key !== undefined) resultCache.keep(key, result.parts);
  return result;
}

async function fromCache(key: string, { columns }: Prepared, tools: Tools): Promise<StoredResult | undefined> {
  const { services, queries, request, began } = tools;
  const kept = await services.resultCache.get(key);
  const parts = kept && (await queries.restore(kept).catch(() => request.signal.throwIfAborted()));
  if (!parts) return undefined;
  Object.assign(request.stats, { resultCacheHit: true, planningMs: Math.round(performance.now() - began) });
  return storedResult(columns, parts, request.settings.time_zone);
}

/** A view's files may be gone, and an error in the query's own expressions is to be told as it is without views. */
async function onViews(original: Prepared, explain: Explain, tools: Tools): Promise<StoredResult> {
  const { prepared, names } = await withViews(original, explain !== undefined, tools);
  if (names.length === 0) return onCodes(prepared, explain, tools);
  try {
    const result = await onCodes(prepared, explain, tools);
    tools.request.stats.materializedViews = names;
    return result;
  } catch (error) {
    beginAgainAfter(error, ['INVALID_QUERY', 'BAD_DATA', 'UNSUPPORTED', 'FORBIDDEN'], tools);
    const note = `Passed over ${names.join(', ')}, because reading it failed: ${(error as Error).message.split('\n', 1)[0]}`;
    return onCodes({ ...original, notes: [note] }, explain, tools);
  }
}

async function onCodes(prepared: Prepared, explain: Explain, tools: Tools): Promise<StoredResult> {
  const { stats } = tools.request;
  const coded = explain === 'estimate' ? undefined : await withDictionaries(prepared, tools);
  if (!coded) return run(prepared, prepared, explain, tools);
  try {
    const result = await run(coded.prepared, prepared, explain, tools);
    stats.dictionaries = coded.names;
    return result;
  } catch (error) {
    if (!messageOf(error).includes(UNKNOWN_VALUE)) throw error;
    beginAgainAfter(error, ['INVALID_QUERY'], tools);
  }
  // Without codes, a filter from a join may rule out the very file that had the value.
  const failedOn = tools.queries.touched;
  const notes = [...(prepared.notes ?? []), 'Ran again without dictionaries, because one lacked a value.'];
  const result = await run({ ...prepared, notes }, prepared, explain, tools);
  stats.dictionaryRetries++;
  await improveDictionaries(coded, [failedOn, tools.queries.touched], tools);
  return result;
}

/** `plain` is the same query without dictionaries. */
async function run(prepared: Prepared, plain: Prepared, explain: Explain, tools: Tools): Promise<StoredResult> {
  const { services, queries, request, began } = tools;
  const result = await queries.run(prepared, explain, began);
  services.collector.noticeQuery(plain, queries.touched, request.stats.pool);
  return result;
}

function beginAgainAfter(error: unknown, codes: readonly string[], { request, queries }: Tools): void {
  if (request.signal.aborted || !hasErrorCode(error, ...codes)) throw error;
  queries.release();
  resetStats(request.stats);
}
