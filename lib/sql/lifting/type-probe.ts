import { LRUCache } from 'lru-cache';
import { present, unique } from '../../basics/collections.js';
import { type ColumnType, type PlanTypes, stateOf } from '../column-type.js';
import { type Engine, EngineError } from '../engine.js';
import { type Call, column, type ColumnId, columnsIn, type Expression, rewrite, typedNull } from '../expression.js';
import { CannotLift, liftExpression } from './lift-expression.js';
import { isKept, nodesOf, type Plan } from '../plan.js';
import { printExpression, printList } from '../print-expression.js';
import { parseQuery } from '../parsing/syntax.js';

/** Asks DuckDB for types, one expression at a time. The questions repeat from query to query, so answers are kept. */
export class TypeProbe {
  private readonly answers = new LRUCache<string, ColumnType | false>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: (answer, question) => 200 + question.length + (answer ? 3 * answer.prototype.length : 0),
  });

  /** The type that DuckDB writes as `name`. */
  async named(engine: Engine, name: string): Promise<ColumnType> {
    const prototype = printExpression(typedNull(name));
    const known = this.answers.get(prototype);
    if (known) return known;
    const type = { prototype, storage: (await engine.read(`SELECT ${prototype}`)).columnType(0) };
    this.answers.set(prototype, type);
    return type;
  }

  /** `tables` has the type names of each table's columns. */
  async ofPlan(engine: Engine, root: Plan, tables: readonly (readonly string[])[]): Promise<PlanTypes> {
    const types = new Map<ColumnId, ColumnType>();
    const typeOf = (id: ColumnId): ColumnType => present(types.get(id), `the type of ${id}`);
    const required = async (query: string): Promise<ColumnType> => {
      const type = await this.ask(engine, query);
      if (!type) throw new CannotLift('the type of one of its expressions cannot be told');
      return type;
    };
    const common = (prototypes: readonly string[]): Promise<ColumnType> =>
      required(
        unique(prototypes)
          .map((prototype) => `SELECT ${prototype}`)
          .join(' UNION ALL '),
      );
    /** A query for an expression over typed NULLs, in which columns are numbered so that its text recurs. */
    const over = (expression: Expression, select: (sql: string, from: string) => string): string => {
      const inputs = columnsIn(expression);
      const renamed = rewrite(expression, (node) =>
        node.kind === 'column' ? column(`a${inputs.indexOf(node.id)}`) : undefined,
      );
      const nulls = inputs.map((id, index) => `${typeOf(id).prototype} AS a${index}`);
      return select(printExpression(renamed), `(SELECT ${nulls.join(', ') || 1})`);
    };
    const scalar = (expression: Expression): string => over(expression, (sql, from) => `SELECT ${sql} FROM ${from}`);

    const nodes = nodesOf(root);
    for (const node of nodes) {
      switch (node.kind) {
        case 'scan':
          for (const { id, position } of node.columns) {
            types.set(id, await this.named(engine, present(tables[node.table]?.[position], 'a column')));
          }
          break;
        case 'values':
          for (const [index, id] of node.columns.entries()) {
            types.set(id, await common(node.rows.map((row) => printExpression(withoutValue(row[index])))));
          }
          break;
        case 'generate': {
          const tail = `${node.ordinality ? ' WITH ORDINALITY' : ''} g(${node.columns.map((_, index) => `g${index}`).join(', ')})`;
          for (const [index, id] of node.columns.entries()) {
            types.set(
              id,
              await required(over(node.call, (sql, from) => `SELECT g${index} FROM ${from}, ${sql}${tail}`)),
            );
          }
          break;
        }
        case 'reference':
          // Inside a recursion, the columns that it reads have the types of the anchor's.
          for (const { id, expression } of node.columns) {
            const source = present(columnsIn(expression)[0], 'a source column');
            const recursion = nodes.find((it) => it.kind === 'recursive' && it.name === node.name);
            const anchor =
              recursion?.kind === 'recursive' && recursion.inputColumns[0]?.[recursion.columns.indexOf(source)];
            types.set(id, typeOf(anchor || source));
          }
          break;
        case 'project':
        case 'unnest':
        case 'window':
        case 'aggregate':
          for (const defined of node.kind === 'project' ? node.columns : node.calls) {
            if (!isKept(defined)) types.set(defined.id, await required(scalar(withoutValue(defined.expression))));
          }
          for (const { id, expression } of node.kind === 'aggregate' ? node.calls : []) {
            const state = await this.stateType(engine, expression, typeOf(id), scalar);
            if (state) types.set(stateOf(id), state);
          }
          break;
        case 'join':
          if (node.mark) types.set(node.mark, await this.named(engine, 'BOOLEAN'));
          break;
        case 'setOperation':
        case 'recursive':
          for (const [index, id] of node.columns.entries()) {
            const arms = node.kind === 'recursive' ? node.inputColumns.slice(0, 1) : node.inputColumns;
            types.set(id, await common(arms.map((arm) => typeOf(present(arm[index], 'a column')).prototype)));
          }
          break;
        default:
      }
    }
    return types;
  }

  private async stateType(
    engine: Engine,
    aggregate: Call,
    result: ColumnType,
    scalar: (expression: Expression) => string,
  ): Promise<ColumnType | false> {
    // A DISTINCT aggregate exports a state without complaint, and such states merge wrongly.
    if (aggregate.distinct) return false;
    if (result.state !== undefined) return result;
    const state = await this.ask(engine, scalar({ ...aggregate, exportState: true }));
    // What a state's description leaves out would change its result, so it must finalize to the aggregate's own type.
    const finalized =
      state && (await this.ask(engine, `SELECT finalize(combine_aggr(s)) FROM (SELECT ${state.prototype} AS s)`));
    return finalized && finalized.prototype === result.prototype && state;
  }

  /** The type of a query's one column, or false when DuckDB refuses the query. */
  private async ask(engine: Engine, query: string): Promise<ColumnType | false> {
    const known = this.answers.get(query);
    if (known !== undefined) return known;
    const answer = await probe(engine, query).catch((error: unknown) => {
      if (error instanceof EngineError && !engine.broken) return false as const;
      throw error;
    });
    this.answers.set(query, answer);
    return answer;
  }
}

/** With a filter that no row passes, the exported plan is just a typed NULL. */
async function probe(engine: Engine, query: string): Promise<ColumnType | false> {
  const exported = await parseQuery(engine, await engine.text(`EXPLAIN (SQL) SELECT * FROM (${query}) WHERE false`));
  const [item] = exported.type === 'SELECT_NODE' && exported.from_table.type === 'EMPTY' ? exported.select_list : [];
  if (!item) return false;
  const expression = liftExpression(item, () => undefined);
  const prototype = printExpression(expression);
  const storage = (await engine.read(`SELECT ${prototype}`)).columnType(0);
  const isState = expression.kind === 'call' && expression.name === 'to_aggregate_state';
  return { prototype, storage, state: isState ? printList(expression.args.slice(1)) : undefined };
}

/** A constant's value has no bearing on its type, and would make each question a new one. */
function withoutValue(expression: Expression | undefined): Expression {
  const value = present(expression, 'a value');
  return value.kind === 'cast' && value.input.kind === 'literal' ? typedNull(value.type) : value;
}
