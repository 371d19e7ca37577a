import type { Engine } from '../engine.js';
import { lift } from '../lifting/lift.js';
import { fallbackReason, type Session } from '../lifting/optimize.js';
import type { Plan } from '../plan.js';
import type { StandIns, TableShape } from '../lifting/stand-in.js';
import { parseQuery } from '../parsing/syntax.js';

/**
 * A second plan for a query that this engine has just optimised, in which no filter has been copied from one side of a join to
 * the other. It is not for running, and is absent if DuckDB cannot export it.
 */
export async function planWithFiltersInPlace(
  engine: Engine,
  standIns: StandIns,
  sql: string,
  tables: readonly TableShape[],
  session: Session,
): Promise<Plan | undefined> {
  const disabled = await engine.text("SELECT current_setting('disabled_optimizers')");
  await engine.configure({ disabled_optimizers: `${disabled},filter_pushdown,filter_pullup,cte_filter_pusher` });
  try {
    return await standIns.use(engine, tables, session, async (paths) => {
      const exported = await engine.text(`EXPLAIN (SQL) ${sql}`, session.parameters);
      return lift(await parseQuery(engine, exported), paths).plan;
    });
  } catch (error) {
    fallbackReason(error);
    return undefined;
  } finally {
    await engine.configure({ disabled_optimizers: disabled });
  }
}
