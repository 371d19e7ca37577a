/** Works out a query's aggregates from those that a view has stored for finer groups. */
import { type ColumnType, stateOf, type PlanTypes } from '../sql/column-type.js';
import { type Call, call, column, type ColumnId, type Expression, textLiteral } from '../sql/expression.js';
import type { Defined } from '../sql/plan.js';
import type { Cover } from './cover.js';
import { inTypeOf, operation } from './normal-form.js';
import { isExactNumber, keepsValues } from './numbers.js';

/** Applied to their own results for parts of the rows, these give the result for all. */
const SELF_MERGING = new Set(['sum', 'min', 'max', 'bool_and', 'bool_or', 'bit_and', 'bit_or']);
const COUNTS = new Set(['count', 'count_star']);
/** Unlike a count, it is NULL where there is nothing to test. */
const COUNT_IF = 'count_if';
/** These do not care how often a value comes. */
const BLIND_TO_REPEATS = new Set(['min', 'max', 'bool_and', 'bool_or', 'bit_and', 'bit_or', 'approx_count_distinct']);

const ZERO: Expression = { kind: 'literal', form: 'number', text: '0' };
const cast = (input: Expression, type: string): Expression => ({ kind: 'cast', input, type });

/** A constant that is its own sum, in any type. */
function sameIfAdded(value: Expression): Expression | undefined {
  const literal = value.kind === 'cast' ? value.input : undefined;
  return literal?.kind === 'literal' && (literal.form === 'null' || /^0(\.0*)?$/.test(literal.text))
    ? value
    : undefined;
}

function isPlain({ distinct, order = [], exportState }: Call): boolean {
  return !distinct && order.length === 0 && !exportState;
}

/** Whether a view that stores its result can be rolled up. */
export function isMergeable(aggregate: Call): boolean {
  const { name, args } = aggregate;
  return isPlain(aggregate) && args.length <= 1 && (SELF_MERGING.has(name) || COUNTS.has(name) || name === COUNT_IF);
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
  if (state?.storage.toString().includes('DOUBLE')) return call('/', sum, cast(count, 'DOUBLE'));
  const made = averageState(sum, count, state);
  return made && call('finalize', made);
}

function averageState(sum: Expression, count: Expression, state: ColumnType | undefined): Expression | undefined {
  const total = operation('COALESCE', sum, ZERO);
  const isWhole = !state?.storage.toString().includes('DOUBLE');
  const value = isWhole ? call('replace', cast(total, 'VARCHAR'), textLiteral('.'), textLiteral('')) : total;
  return asState({ ...call('struct_pack', count, value), argumentNames: ['count', 'value'] }, state);
}

function asState(contents: Expression, type: ColumnType | undefined): Expression | undefined {
  if (type?.state === undefined) return undefined;
  return call('to_aggregate_state', cast(contents, type.storage.toString()), { kind: 'variable', name: type.state });
}

interface StoredGroups {
  /** The position of each of the view's aggregates, by its text. */
  readonly stored: ReadonlyMap<string, number>;
  /** It has no keys, and so has a row even where its tables have none. */
  readonly isTotal: boolean;
}

export class RollUp {
  /** Over the cover's rows. */
  readonly calls: Defined<Call>[] = [];

  constructor(
    private readonly cover: Cover,
    private readonly view: StoredGroups,
    private readonly types: PlanTypes,
    private readonly newColumn: () => ColumnId,
  ) {}

  /** An expression over `calls` for the query's column `id`, which is this aggregate over the query's leaves. */
  of(id: ColumnId, aggregate: Call): Expression | undefined {
    const type = this.types.get(id);
    if (aggregate.exportState) return this.state({ ...aggregate, exportState: false }, type);
    const [sum, count] = partsOfAverage(aggregate, type)?.map((part) => this.merged(part)) ?? [];
    if (sum && count) return averageOf(sum, count, this.types.get(stateOf(id)));
    return this.overKeys(aggregate) ?? this.merged(aggregate, type);
  }

  /** ROLLUP and CUBE merge such states further. */
  private state(aggregate: Call, type: ColumnType | undefined): Expression | undefined {
    const { name } = aggregate;
    if (COUNTS.has(name)) {
      const count = this.merged(aggregate);
      return count && asState(count, type);
    }
    if (
      name === 'avg' &&
      /^STRUCT\("?count"? \w+, "?value"? (DOUBLE|BIGINT|HUGEINT)\)$/.test(`${type?.storage.toString()}`)
    ) {
      const [sum, count] = ['sum', 'count'].map((part) => this.merged({ ...aggregate, name: part }));
      return sum && count && averageState(sum, count, type);
    }
    const merging = this.merging(aggregate);
    return merging && this.define({ ...merging, exportState: true });
  }

  private merged(aggregate: Call, type?: ColumnType): Expression | undefined {
    const merging = this.merging(aggregate, type);
    const result = merging && this.define(merging);
    return result && COUNTS.has(aggregate.name) ? operation('COALESCE', result, ZERO) : result;
  }

  /** The aggregate over the view's rows. */
  private merging(aggregate: Call, type?: ColumnType): Call | undefined {
    if (!isMergeable(aggregate)) return undefined;
    const name = SELF_MERGING.has(aggregate.name) ? aggregate.name : 'sum';
    const stored = this.read(aggregate);
    if (stored || this.view.isTotal) return stored && call(name, stored);
    const filter = aggregate.filter && this.cover.express(aggregate.filter);
    const value = (filter ?? !aggregate.filter) && this.ofOneRow({ ...aggregate, filter: undefined }, type);
    return value ? { ...call(name, value), filter } : undefined;
  }

  private read(aggregate: Call): Expression | undefined {
    const position = this.view.stored.get(this.cover.textOf(aggregate));
    return position === undefined ? undefined : this.cover.read(position);
  }

  /** The aggregate of the rows that one row of the view stands for, of which there are some. `type` is that of its result. */
  private ofOneRow(aggregate: Call, type?: ColumnType): Expression | undefined {
    const [stored, [argument]] = [this.read(aggregate), aggregate.args];
    if (stored || !argument) return stored;
    const inner = (input: Expression): Expression | undefined => {
      const value = this.ofOneRow({ ...aggregate, args: [input] }, type);
      return value && (COUNTS.has(aggregate.name) ? value : type && inTypeOf(value, type));
    };
    if (argument.kind === 'operation' && argument.operator === 'CASE') {
      const { operands } = argument;
      const parts = operands.map((it, at) =>
        at % 2 === 0 && at < operands.length - 1 ? this.cover.express(it) : inner(it),
      );
      return parts.every((it) => it !== undefined) ? { ...argument, operands: parts } : undefined;
    }
    const narrow = argument.kind === 'cast' && argument.input.kind === 'column' && this.cover.typeOf(argument.input.id);
    const widened = narrow && keepsValues(argument.type, narrow) ? inner(argument.input) : undefined;
    return widened ?? this.ofSameValues(aggregate.name, argument, type);
  }

  /** Where all of those rows have one value. */
  private ofSameValues(name: string, argument: Expression, type?: ColumnType): Expression | undefined {
    const value = this.cover.express(name === 'count' ? operation('IS NOT NULL', argument) : argument);
    if (SELF_MERGING.has(name) && name !== 'sum') return value;
    const rows = this.read(call('count_star'));
    if (!value || !rows) return undefined;
    if (name !== 'sum') return call('*', cast(value, 'BIGINT'), rows);
    return type && isExactNumber(type.storage.toString()) ? call('*', inTypeOf(value, type), rows) : sameIfAdded(value);
  }

  private overKeys(aggregate: Call): Expression | undefined {
    if (!aggregate.distinct && !BLIND_TO_REPEATS.has(aggregate.name)) return undefined;
    if ((aggregate.args.length > 1 && !aggregate.distinct) || this.view.isTotal) return undefined;
    const mapped = this.cover.express(aggregate);
    return mapped?.kind === 'call' ? this.define(mapped) : undefined;
  }

  private define(expression: Call): Expression {
    const id = this.newColumn();
    this.calls.push({ id, expression });
    return column(id);
  }
}
