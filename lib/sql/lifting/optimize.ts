import { NunatakError } from '../../errors.js';
import type { ColumnType } from '../column-type.js';
import { type Engine, EngineError } from '../engine.js';
import { CannotLift } from './lift-expression.js';
import { lift } from './lift.js';
import type { Parameters } from '../parameters.js';
import type { Relation } from '../plan.js';
import type { SchemaName, StandIns, TableShape } from './stand-in.js';
import type { Query } from '../parsing/statement.js';
import { parseQuery } from '../parsing/syntax.js';
import type { TypeProbe } from './type-probe.js';
import { locatedError } from '../errors/user-errors.js';

/** These would draw conclusions from the empty stand-ins, or hide an IN list from pruning. */
const MISLED_BY_STAND_INS = 'statistics_propagation,late_materialization,in_clause,compressed_materialization';

/**
 * Turns `QUALIFY row_number() ... <= n` into an aggregate, which moves far fewer rows. For wide rows it then fetches the
 * winners by their place in the stand-in's file, which a table does not have.
 */
const MAY_FETCH_BY_ROW_NUMBER = 'top_n_window_elimination';

/** These give a plan another form than its query has: by the sizes of its tables, or by what else the query asks for. */
const RESHAPING = [
  'join_order,build_side_probe_side,join_elimination,common_subplan,window_self_join,top_n_window_elimination',
  'partial_aggregate_pushdown,distinct_aggregate_rewrite,aggregate_reuse',
].join();

export interface OptimizeOptions {
  /** Why the query has to run whole. It is then only bound. */
  readonly fallback?: string;
  /** The plan is to be compared with others, and would be optimised again before it ran. */
  readonly isPlain?: boolean;
}

export interface Session extends SchemaName {
  readonly timeZone: string;
  readonly parameters?: Parameters;
}

export interface ResultColumn {
  readonly name: string;
  readonly type: ColumnType;
}

export interface Optimized {
  readonly columns: readonly ResultColumn[];
  /** The plan, or why there is none. */
  readonly relation: Relation | { readonly fallback: string };
}

/** Has DuckDB bind and optimise a query over stand-ins for its tables, and lifts the plan that it exports. */
export async function optimize(
  engine: Engine,
  tools: { readonly standIns: StandIns; readonly types: TypeProbe },
  query: Query,
  tables: readonly TableShape[],
  session: Session,
  { fallback, isPlain }: OptimizeOptions = {},
): Promise<Optimized> {
  const disabled = isPlain ? `${MISLED_BY_STAND_INS},${RESHAPING}` : MISLED_BY_STAND_INS;
  await engine.configure({ TimeZone: session.timeZone, disabled_optimizers: disabled });
  return tools.standIns.use(engine, tables, session, async (standIns) => {
    const columns: ResultColumn[] = [];
    for (const [name, type] of await describe(engine, query, session)) {
      if (/\bAGGREGATE_STATE\b|^TYPE$/.test(type)) {
        throw new NunatakError('UNSUPPORTED', `Column ${name} has type ${type}, which a result cannot hold. Cast it.`);
      }
      columns.push({ name, type: await tools.types.named(engine, type) });
    }
    if (fallback) return { columns, relation: { fallback } };
    const exportPlan = async (): Promise<Relation> => {
      const exported = await engine.text(`EXPLAIN (SQL) ${query.sql}`, session.parameters);
      const { plan, columns: ids } = lift(await parseQuery(engine, exported), standIns);
      return { plan, columns: ids };
    };
    try {
      const relation = await exportPlan().catch(async (error: unknown) => {
        if (!(error instanceof CannotLift) || isPlain) throw error;
        await engine.configure({ disabled_optimizers: `${MISLED_BY_STAND_INS},${MAY_FETCH_BY_ROW_NUMBER}` });
        return exportPlan();
      });
      return { columns, relation };
    } catch (error) {
      // If the query itself is at fault, it fails with DuckDB's own error when it runs whole.
      return { columns, relation: { fallback: fallbackReason(error) } };
    }
  });
}

/** Rethrows what is no reason to run a query whole. */
export function fallbackReason(error: unknown): string {
  if (error instanceof CannotLift) return error.message;
  if (error instanceof EngineError) return `DuckDB cannot export its plan: ${error.message.split('\n', 1)[0]}`;
  throw error;
}

async function describe(engine: Engine, query: Query, session: Session): Promise<[string, string][]> {
  const prefix = 'DESCRIBE ';
  try {
    return (await engine.read(prefix + query.sql, session.parameters)).getRows() as [string, string][];
  } catch (error) {
    throw locatedError(error, query.origin, prefix);
  }
}
