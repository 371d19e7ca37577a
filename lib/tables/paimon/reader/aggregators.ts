/** Paimon's aggregate functions, as SQL for what becomes of the value that is held when another is added or retracted. */
import { refusalSql } from '../../../sql/errors/refusal.js';
import { quoteText } from '../../../sql/quote.js';
import type { Field } from '../../fields/field.js';
import { memberOf } from '../../fields/members.js';
import { familyOf } from '../../fields/values.js';
import { INTEGER_BITS, sqlType } from '../metadata/types.js';
import type { Aggregate } from '../paimon-read.js';
import { wrapped } from './casts.js';

type Combine = (held: string, given: string) => string;

interface Aggregator {
  /** `started` is whether `starts` has held for any earlier value. */
  add(held: string, given: string, started: string): string;
  /** For a value that is older than the one held, by its sequence group. */
  addOlder(held: string, given: string, started: string): string;
  retract: Combine;
  starts?(given: string): string;
}

export function aggregatorOf(aggregate: Aggregate, field: Field): Aggregator {
  const { name, ignoresRetractions } = aggregate;
  const own = functionOf(aggregate, field);
  const refuse = (): string =>
    refusalSql(
      `The Paimon column ${field.name} holds a retraction, which its aggregate function ${name} does not support, ` +
        `and fields.${field.name}.ignore-retract is not set`,
    );
  return {
    addOlder: (held, given, started) => own.add(given, held, started),
    ...own,
    retract: ignoresRetractions ? (held) => held : (own.retract ?? refuse),
  };
}

/** Where either value is NULL, the other is the result. */
function ofBoth(combine: Combine): Combine {
  return (held, given) =>
    `CASE WHEN ${held} IS NULL THEN ${given} WHEN ${given} IS NULL THEN ${held} ELSE ${combine(held, given)} END`;
}

/** Where either value is NULL, nothing changes. */
function ofHeld(combine: Combine): Combine {
  return (held, given) => `CASE WHEN ${held} IS NULL OR ${given} IS NULL THEN ${held} ELSE ${combine(held, given)} END`;
}

function functionOf(aggregate: Aggregate, field: Field): Pick<Aggregator, 'add'> & Partial<Aggregator> {
  const [type, family] = [sqlType(field), familyOf(field.type)];
  const nothing = `CAST(NULL AS ${type})`;
  const arithmetic =
    (operator: string): Combine =>
    (held, given) => {
      if (family in INTEGER_BITS) return wrapped(`CAST(${held} AS HUGEINT) ${operator} ${given}`, family);
      const wide = type.replace(/^DECIMAL\(\d+/, 'DECIMAL(38');
      return `CAST(CAST(${held} AS ${wide}) ${operator} ${given} AS ${type})`;
    };
  switch (aggregate.name) {
    case 'sum': {
      const subtract = arithmetic('-');
      return {
        add: ofBoth(arithmetic('+')),
        retract: (held, given) =>
          `CASE WHEN ${given} IS NULL THEN ${held} ELSE ${subtract(`coalesce(${held}, 0)`, given)} END`,
      };
    }
    case 'product': {
      const refuse = (): string =>
        refusalSql(
          `The Paimon column ${field.name} holds a retraction from a product of decimals, which is not supported`,
        );
      const divide = arithmetic(family in INTEGER_BITS ? '//' : '/');
      return { add: ofBoth(arithmetic('*')), retract: ofHeld(family === 'decimal' ? refuse : divide) };
    }
    case 'min':
      return { add: (held, given) => `least(${held}, ${given})` };
    case 'max':
      return { add: (held, given) => `greatest(${held}, ${given})` };
    case 'bool_and':
      return { add: ofBoth((held, given) => `${held} AND ${given}`) };
    case 'bool_or':
      return { add: ofBoth((held, given) => `${held} OR ${given}`) };
    case 'listagg': {
      const delimiter = quoteText(aggregate.delimiter);
      return { add: ofBoth((held, given) => `concat_ws(${delimiter}, nullif(${held}, ''), nullif(${given}, ''))`) };
    }
    case 'last_value':
      return { add: (_, given) => given, retract: () => nothing };
    case 'last_non_null_value':
      return { add: (held, given) => `coalesce(${given}, ${held})`, retract: ofHeld(() => nothing) };
    case 'first_value':
      return {
        add: (held, given, started) => `CASE WHEN ${started} THEN ${held} ELSE ${given} END`,
        starts: () => 'true',
      };
    case 'first_non_null_value':
      return {
        add: (held, given, started) => `CASE WHEN ${started} THEN ${held} ELSE coalesce(${given}, ${held}) END`,
        starts: (given) => `${given} IS NOT NULL`,
      };
    case 'collect':
      return collect(aggregate.isDistinct);
    case 'merge_map':
      return {
        add: ofBoth((held, given) => `map_concat(${held}, ${given})`),
        retract: ofHeld(
          (held, given) =>
            `map_from_entries(list_filter(map_entries(${held}), lambda item: NOT map_contains(${given}, item.key)))`,
        ),
      };
    case 'nested_update':
      return nestedUpdate(aggregate.nestedKey);
  }
}

function collect(isDistinct: boolean): Omit<Aggregator, 'starts'> {
  const concatenate = ofBoth((held, given) => `list_concat(${held}, ${given})`);
  const add: Combine = (held, given) => {
    const all = concatenate(held, given);
    return isDistinct ? `list_filter(${all}, lambda item, place: list_position(${all}, item) = place)` : all;
  };
  const countIn = (list: string): string => `len(list_filter(${list}, lambda other: other IS NOT DISTINCT FROM item))`;
  // Each retracted element takes away the first of its equals.
  const retract = ofHeld(
    (held, given) => `list_filter(${held}, lambda item, place: ${countIn(`(${held})[1:place]`)} > ${countIn(given)})`,
  );
  return { add, addOlder: add, retract };
}

/** With a key, a later element replaces an earlier one. */
function nestedUpdate(key: readonly number[]): Pick<Aggregator, 'add' | 'retract'> {
  const keyOf = (element: string): string =>
    key.length > 0 ? `row(${key.map((at) => memberOf(element, at)).join(', ')})` : element;
  const lacksItem = (list: string): string =>
    `len(list_filter(${list}, lambda other: ${keyOf('other')} IS NOT DISTINCT FROM ${keyOf('item')})) = 0`;
  return {
    add: ofBoth((held, given) => {
      const all = `list_filter(list_concat(${held}, ${given}), lambda element: element IS NOT NULL)`;
      return key.length > 0 ? `list_filter(${all}, lambda item, place: ${lacksItem(`${all}[place + 1:]`)})` : all;
    }),
    retract: ofHeld((held, given) => `list_filter(${held}, lambda item: item IS NOT NULL AND ${lacksItem(given)})`),
  };
}
