import { unique } from '../../../lib/basics/collections.js';
import { type Expression, rewrite } from '../../../lib/sql/expression.js';
import { expressionsOf, nodesOf, type Plan } from '../../../lib/sql/plan.js';
import { quoteList } from '../../../lib/sql/quote.js';
import { isZoned } from '../../../lib/tables/bounds.js';
import { constantText, isUtc } from '../../../lib/tables/periods.js';
import type { Zone } from '../../../lib/views/calendar.js';
import type { StatementTools } from '../statement-runner.js';

/** No clock has been moved by as much. */
const MARGIN = "INTERVAL '26 hours'";

/** With the offsets of the instants that a plan names. DuckDB is asked, since Node may know other rules for the zone. */
export async function zoneOfQuery(plan: Plan, name: string, { services, request }: StatementTools): Promise<Zone> {
  const texts: string[] = [];
  const note = (node: Expression): undefined => {
    const text = node.kind === 'cast' && isZoned(node.type) ? constantText(node) : undefined;
    if (text !== undefined) texts.push(text);
  };
  if (!isUtc(name)) for (const expression of nodesOf(plan).flatMap(expressionsOf)) rewrite(expression, note);
  if (texts.length === 0) return { name, offsets: new Map() };
  const offset = (time: string): string => `epoch_us(CAST(${time} AS TIMESTAMP)) - epoch_us(${time})`;
  const isSteady = ['-', '+'].map((sign) => `TRY(${offset(`time ${sign} ${MARGIN}`)}) = ahead`).join(' AND ');
  const times = `SELECT text, TRY_CAST(text AS TIMESTAMPTZ) AS time FROM unnest(${quoteList(unique(texts))}) t(text)`;
  const sql = `SELECT text, TRY(${offset('time')}) AS ahead FROM (${times}) WHERE ${isSteady}`;
  const rows = (await services.preparer.lender(request.signal, name)((engine) => engine.read(sql))).getRows();
  return { name, offsets: new Map((rows as [string, bigint][]).map(([text, micros]) => [text, micros * 1000n])) };
}
