import { NunatakError } from '../../errors.js';
import type { TimeTravel } from '../../tables/table.js';
import type { Engine } from '../engine.js';
import type { TableReference } from './inspect.js';
import type { QueryText } from './query-text.js';
import { locatedError } from '../errors/user-errors.js';

/** What a reference's AT clause asks for. The engine is set to the session's time zone. */
export async function evaluateAt(engine: Engine, text: QueryText, reference: TableReference): Promise<TimeTravel> {
  const isVersion = reference.at === 'VERSION';
  const [before, after] = isVersion
    ? ['SELECT typeof(v), CAST(v AS VARCHAR) FROM (SELECT (', ') AS v)']
    : ['SELECT typeof(v), epoch_us(CAST(v AS TIMESTAMPTZ)) FROM (SELECT (', ') AS v)'];
  const { query, parameters } = text.selectAt(reference, before, after);
  const result = await engine.read(query.sql, parameters).catch((error: unknown) => {
    throw locatedError(error, query.origin);
  });
  const [type, value] = result.currentRowCount === 1 ? [String(result.value(0, 0)), result.value(1, 0)] : [];
  if (typeof value === 'bigint') return { epochMs: Number((value - (((value % 1000n) + 1000n) % 1000n)) / 1000n) };
  if (typeof value === 'string' && type === 'VARCHAR') return { version: value };
  if (typeof value === 'string' && /^-?\d+$/.test(value)) return { version: BigInt(value) };
  const wanted = isVersion ? "a snapshot's id, or the name of a branch or tag" : 'a finite time';
  throw new NunatakError('INVALID_QUERY', `AT (${reference.at} => ...) takes ${wanted}${reference.where()}`);
}
