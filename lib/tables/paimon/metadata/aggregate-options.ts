import type { Field } from '../../fields/field.js';
import { familyOf } from '../../fields/values.js';
import { type Aggregate, AGGREGATE_NAMES } from '../paimon-read.js';
import type { Options } from './rules.js';

const NUMBERS = /^(tinyint|smallint|int|long|float|double|decimal)$/;
const ORDERED = /^(?!struct|list|map|variant)/;

/** The families of types that a function takes, if not all, and the options of a column that it follows. */
const DEMANDS: Partial<Record<Aggregate['name'], { readonly types: RegExp; readonly options?: readonly string[] }>> = {
  sum: { types: NUMBERS, options: [] },
  product: { types: NUMBERS, options: [] },
  min: { types: ORDERED },
  max: { types: ORDERED },
  bool_and: { types: /^boolean$/ },
  bool_or: { types: /^boolean$/ },
  listagg: { types: /^string$/, options: ['list-agg-delimiter'] },
  collect: { types: /^list$/, options: ['distinct'] },
  merge_map: { types: /^map$/, options: [] },
  nested_update: { types: /^list$/, options: ['nested-key'] },
};

const COMMON_OPTIONS = ['aggregate-function', 'ignore-retract', 'stats-mode'];

/** How a column is aggregated, or else why it cannot be. */
export function aggregateOf(options: Options, field: Field, given: string): Omit<Aggregate, 'position'> | string {
  const name = AGGREGATE_NAMES.find((it) => it === (given === 'first_not_null_value' ? 'first_non_null_value' : given));
  if (!name) return `Its aggregate function ${given} is not supported`;
  const { types, options: known } = DEMANDS[name] ?? {};
  const element = typeof field.type !== 'string' && field.type.kind === 'list' ? field.type.element.type : '';
  const members = typeof element !== 'string' && element.kind === 'struct' ? element.fields : [];
  if (types?.test(familyOf(field.type)) === false || (name === 'nested_update' && members.length === 0))
    return `Its aggregate function ${name} is not supported for its type`;

  const prefix = `fields.${field.name}.`;
  const all = options.schema.options;
  const unknown = [...all.keys()].find(
    (key) =>
      known &&
      key.startsWith(prefix) &&
      ![...COMMON_OPTIONS, ...known].includes(key.slice(prefix.length)) &&
      options.choice(key) !== 'false',
  );
  if (unknown) return `Its aggregate function ${name} is not supported with the option ${unknown}`;
  const nestedKey = (name === 'nested_update' ? (all.get(`${prefix}nested-key`)?.split(',') ?? []) : []).map((key) =>
    members.findIndex((member) => member.name === key.trim()),
  );
  if (nestedKey.includes(-1)) return `Its option ${prefix}nested-key names a field that it lacks`;
  return {
    name,
    ignoresRetractions: options.flag(`${prefix}ignore-retract`),
    isDistinct: options.flag(`${prefix}distinct`),
    delimiter: all.get(`${prefix}list-agg-delimiter`) ?? ',',
    nestedKey,
  };
}
