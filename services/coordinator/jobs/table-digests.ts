/** Keeps a leader from answering, from its own tables, a request that was meant for other ones. */
import { digestOfJson } from '../../../lib/basics/digest.js';
import { absolute } from '../../../lib/storage/locations.js';
import type { CatalogConfig } from '../../../lib/tables/catalogs/catalog.js';
import type { PathMap } from '../../../lib/tables/path-map.js';
import type { Submission } from './submissions.js';

/**
 * A digest of where each name leads, under `--lake`, `--path-map`, `--table NAME` or `--catalog NAME`, and of each
 * `--table-option`. It covers no secret.
 */
export type TableDigests = Submission['tables'];

export function tableDigests(config: CatalogConfig, pathMap: PathMap): TableDigests {
  const { lake, tables, catalogs = [], tableOptions = {} } = config;
  const place = (location: string): string => absolute(location).replace(/\/+$/, '');
  const entries: [string, unknown][] = [
    ['--lake', lake ? place(lake) : null],
    ['--path-map', pathMap ?? []],
    ...Object.entries(tableOptions).map(([key, value]): [string, unknown] => [`--table-option ${key}`, value]),
    ...tables.map(({ name, location }): [string, unknown] => [`--table ${name.toLowerCase()}`, place(location)]),
    ...catalogs.map(({ name, url, properties }): [string, unknown] => [
      `--catalog ${name.toLowerCase()}`,
      [url.replace(/\/\/[^/]*@/, '//').replace(/\/+$/, ''), properties?.warehouse, properties?.prefix],
    ]),
  ];
  return Object.fromEntries(entries.map(([flag, value]) => [flag, digestOfJson(value, 'base64url').slice(0, 12)]));
}

/**
 * The flag by which the leader might give this request another answer than the coordinator that took it. A table or catalog
 * that only one of them has counts only when the request may name it, so that one can be added while queries go on.
 */
export function differingFlag(
  { tables: theirs, request }: Pick<Submission, 'tables' | 'request'>,
  ours: TableDigests,
): string | undefined {
  const differing = Object.keys({ ...theirs, ...ours }).filter((flag) => theirs[flag] !== ours[flag]);
  if (differing.length === 0) return undefined;
  const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}_]+/gu) ?? [];
  const values = [request.params, request.settings].flatMap((each) => Object.values<unknown>({ ...each }));
  const words = new Set(wordsOf([request.sql, ...values].join(' ')));
  const mayName = (flag: string): boolean =>
    wordsOf(flag.replace(/^--table-option (.*)\.\w+$|^\S+/s, '$1')).every((word) => words.has(word));
  return differing.find((flag) => (flag in theirs && flag in ours) || mayName(flag));
}
