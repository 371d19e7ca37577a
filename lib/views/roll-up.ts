/** Works out a query's aggregates from those that a view has stored for finer groups. */
import { type ColumnType, stateOf, type PlanTypes } from '../sql/column-type.js';
import { type Call, call, column, type ColumnId, columnsIn, type Expression } from '../sql/expression.js';
import type { Defined } from '../sql/plan.js';
import type { Cover } from './cover.js';
import { operation } from './normal-form.js';

/** Applied to their own results for parts of the rows, these give the result for all. */
const SELF_MERGING = new Set(['sum', 'min', 'max', 'bool_and', 'bool_or', 'bit_and', 'bit_or']);
const COUNTS = new Set(['count', 'count_star']);
/** These do not care how often a value comes. */
const BLIND_TO_REPEATS = new Set(['min', 'max', 'bool_and', 'bool_or', 'bit_and', 'bit_or', 'approx_count_distinct']);

const ZERO: Expression = { kind: 'literal', form: 'number', text: '0' };
const text = (value: string): Expression => ({ kind: 'literal', form: 'string', text: value });
const cast = (input: Expression, type: string): Expression => ({ kind: 'cast', input, type });

function isPlain({ distinct, order = [], exportState }: Call): boolean {
  return !distinct && order.length === 0 && !exportState;
}

/** Whether a view that stores its result can be rolled up. */
export function isMergeable(aggregate: Call): boolean {
  return (
    isPlain(aggregate) && aggregate.args.length <= 1 && (SELF_MERGING.has(aggregate.name) || COUNTS.has(aggregate.name))
  );
}

/** The sum and the count that an average of numbers is made of. */
export function partsOfAverage(aggregate: Call, type: ColumnType | undefined): [Call, Call] | undefined {
  if (aggregate.name !== 'avg' || !isPlain(aggregate) || type?.storage.toString() !== 'DOUBLE') return undefined;
  return [
    { ...aggregate, name: 'sum' },
    { ...aggregate, name: 'count' },
  ];
}

/** DuckDB divides whole numbers and decimals with more digits than a DOUBLE has, so its own state is made for it to finish. */
export function averageOf(sum: Expression, count: Expression, state: ColumnType | undefined): Expression | undefined {
  if (state?.state === undefined) return undefined;
  const storage = state.storage.toString();
  if (storage.includes('DOUBLE')) return call('/', sum, cast(count, 'DOUBLE'));
  const digits = call('replace', cast(operation('COALESCE', sum, ZERO), 'VARCHAR'), text('.'), text(''));
  const fields: Call = { ...call('struct_pack', count, digits), argumentNames: ['count', 'value'] };
  return call('finalize', call('to_aggregate_state', cast(fields, storage), { kind: 'variable', name: state.state }));
}

export class RollUp {
  /** Over the cover's rows. */
  readonly calls: Defined<Call>[] = [];

  /** `stored` has the position of each of the view's aggregates, by its text. */
  constructor(
    private readonly cover: Cover,
    private readonly stored: ReadonlyMap<string, number>,
    private readonly types: PlanTypes,
    private readonly newColumn: () => ColumnId,
  ) {}

  /** An expression over `calls` for the query's column `id`, which is this aggregate over the query's leaves. */
  of(id: ColumnId, aggregate: Call): Expression | undefined {
    if (aggregate.exportState) return this.state(aggregate);
    const parts = partsOfAverage(aggregate, this.types.get(id));
    const [sum, count] = parts?.map((part) => this.merged(part)) ?? [];
    if (sum && count) return averageOf(sum, count, this.types.get(stateOf(id)));
    return this.merged(aggregate) ?? this.overKeys(aggregate);
  }

  /** ROLLUP and CUBE merge such states further. Those of counts and averages would have to be of another kind. */
  private state(aggregate: Call): Expression | undefined {
    const plain = { ...aggregate, exportState: false };
    const found = SELF_MERGING.has(plain.name) ? this.find(plain) : undefined;
    return found && this.define({ ...call(plain.name, found.value), filter: found.filter, exportState: true });
  }

  private merged(aggregate: Call): Expression | undefined {
    const found = this.find(aggregate);
    if (!found) return undefined;
    const { value, filter } = found;
    if (!COUNTS.has(aggregate.name)) return this.define({ ...call(aggregate.name, value), filter });
    return operation('COALESCE', this.define({ ...call('sum', value), filter }), ZERO);
  }

  /** A stored column, and which of the view's rows count. */
  private find(aggregate: Call): { value: Expression; filter?: Expression } | undefined {
    if (!isMergeable(aggregate)) return undefined;
    const { cover } = this;
    const position = this.stored.get(cover.textOf(aggregate));
    if (position !== undefined) return { value: cover.read(position) };
    const filter = aggregate.filter && cover.express(aggregate.filter);
    const whole = filter && this.find({ ...aggregate, filter: undefined });
    if (whole && !whole.filter) return { ...whole, filter };
    // A count of a key is that of the rows where it is not NULL.
    const [counted] = aggregate.name === 'count' ? aggregate.args : [];
    const tests = counted && [operation('IS NOT NULL', counted), ...(aggregate.filter ? [aggregate.filter] : [])];
    return tests && this.find({ ...call('count_star'), filter: operation('AND', ...tests) });
  }

  private overKeys(aggregate: Call): Expression | undefined {
    if (!aggregate.distinct && !BLIND_TO_REPEATS.has(aggregate.name)) return undefined;
    // A view of totals has a row even where its tables have none.
    if ((aggregate.args.length > 1 && !aggregate.distinct) || columnsIn(aggregate).length === 0) return undefined;
    const mapped = this.cover.express(aggregate);
    return mapped?.kind === 'call' ? this.define(mapped) : undefined;
  }

  private define(expression: Call): Expression {
    const id = this.newColumn();
    this.calls.push({ id, expression });
    return column(id);
  }
}
