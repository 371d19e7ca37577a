import { present, unique } from '../../../lib/basics/collections.js';
import { LEAST_ENCODED_ROWS, paysToEncode } from '../../../lib/planner/encoding-policy.js';
import { type Candidate, encodeStrings } from '../../../lib/planner/rules/encode-strings.js';
import { namesCollation } from '../../../lib/sql/parsing/tokens.js';
import type { Prepared } from '../planning/preparer.js';
import type { TouchedFiles } from '../planning/query-scans.js';
import type { StatementTools } from '../statement-runner.js';
import { touchedPortions } from '../statistics/touched-portions.js';

export interface EncodedQuery {
  readonly prepared: Prepared;
  readonly encoded: readonly Candidate[];
  /** Each column, after its table's name. */
  readonly names: string[];
}

/** Nothing when no dictionary is to be used. */
export async function withDictionaries(
  prepared: Prepared,
  { services, request }: StatementTools,
): Promise<EncodedQuery | undefined> {
  const { relation, tables, notes = [] } = prepared;
  const { settings } = request;
  const mode = settings.use_dictionaries;
  const hasAny = tables.some(({ columns }) => columns.some(({ dictionary }) => dictionary));
  if (mode === 'never' || !relation || !hasAny || namesCollation(prepared.query.sql)) return undefined;
  if (mode === 'auto' && tables.every(({ rows }) => rows < LEAST_ENCODED_ROWS)) return undefined;
  const capacity = services.cluster.nodes.capacityNow(settings.pool ?? 'default');
  const isUsed = ({ keyOf, carriedBy }: Candidate): boolean => keyOf.size + carriedBy.size > 0;
  const made = encodeStrings(
    relation,
    tables,
    mode === 'always' ? isUsed : paysToEncode(relation.plan, tables, settings, capacity),
  );
  if (!made) return undefined;
  const { encoded, ...coded } = made;
  if (typeof (await services.preparer.typesOf({ relation: coded, tables }, request.signal)) === 'string')
    return undefined;
  const names = unique(
    encoded.map(({ scan, position }) => {
      const table = present(tables[scan.table], 'a table');
      return `${table.name.name}.${table.columns[position]?.name}`;
    }),
  );
  const note = `Works on dictionary codes for ${names.join(', ')}.`;
  return { prepared: { ...prepared, relation: coded, needsItsPlan: true, notes: [...notes, note] }, encoded, names };
}

/** After a query has met a value that one of them lacked, and has then run without them. `runs` has the files of both runs. */
export async function improveDictionaries(
  { prepared, encoded }: EncodedQuery,
  runs: readonly TouchedFiles[],
  { services, request, queries }: StatementTools,
): Promise<void> {
  const ids = new Set(encoded.map(({ scan, position }) => scan.columns.find((it) => it.position === position)?.id));
  const touched = new Map(prepared.tables.map((it) => [it, new Set(runs.flatMap((run) => [...(run.get(it) ?? [])]))]));
  const portions = touchedPortions(prepared, touched, (id) => ids.has(id));
  const left = portions.filter((portion) => !services.collector.completeDictionaries(portion, request.stats.pool));
  if (left.length === 0) return;
  const { completeDictionaries } = await import('../statistics/collect.js');
  // The query has its answer whatever becomes of this.
  await queries
    .aside(async (own) => {
      for (const portion of left)
        await completeDictionaries(portion, { ...services, queries: own, signal: request.signal });
    })
    .catch(() => request.signal.throwIfAborted());
}
