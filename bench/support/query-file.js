import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pagesOf, runQuery } from 'nunatak';

export const FOLDER_HELP =
  'holds lake/TABLE/*.parquet and queries.sql, in which a line "-- name: NAME" begins each query';

export async function queriesIn(folder) {
  return (await readFile(join(folder, 'queries.sql'), 'utf8'))
    .split(/^-- name: /m)
    .slice(1)
    .map((block) => ({ name: block.split(/\s/, 1)[0], sql: block.slice(block.indexOf('\n')) }));
}

/** All the rows of a query that is really run, and its stats. */
export async function answerFrom(client, sql, settings = {}) {
  const request = { sql, settings: { use_result_cache: false, use_materialized_views: false, ...settings } };
  const pages = [];
  const job = await runQuery(client, request);
  for await (const page of pagesOf(client, job)) pages.push(page);
  return { rows: pages.flat(), stats: job.stats };
}

export async function rowsFrom(client, sql, settings) {
  return (await answerFrom(client, sql, settings)).rows;
}
