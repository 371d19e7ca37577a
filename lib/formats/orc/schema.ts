import { LIMITS } from '../../limits.js';
import { MOST_DIGITS } from '../../sql/type-names.js';
import type { Column, ColumnType } from '../columns/column.js';
import { corrupt, FileFault, unsupported } from '../columns/faults.js';
import type { Message } from './message.js';

/** By their numbers in a footer. */
const KINDS = [
  ...(['boolean', 'int8', 'int16', 'int32', 'int64', 'float', 'double', 'string', 'binary', 'timestamp'] as const),
  ...(['list', 'map', 'struct', 'union', 'decimal', 'date', 'string', 'char', 'instant', 'binary', 'binary'] as const),
];
/** Hive 0.11 gave decimals no precision, and later versions of it read them as this. */
const UNBOUNDED_DECIMAL = { kind: 'decimal', precision: MOST_DIGITS, scale: 18 } as const;
const TRANSACTIONAL = 'operation,originalTransaction,bucket,rowId,currentTransaction,row';

/** A union is a struct of its tag and a field for each of its types, as it is in Trino. */
export interface OrcColumn extends Column {
  /** By which streams and statistics name it. */
  readonly index: number;
  readonly stored: (typeof KINDS)[number];
  readonly children: readonly OrcColumn[];
}

interface OrcSchema {
  readonly columns: readonly OrcColumn[];
  /** The columns are the fields of a struct, which may itself be NULL. Otherwise there is one, and it is the root. */
  readonly hasRootStruct: boolean;
}

/** `fitsNanoseconds` says whether a timestamp column's values lie in the years that 64 bits of those can hold. */
export function parseSchema(types: readonly Message[], fitsNanoseconds: (index: number) => boolean): OrcSchema {
  let next = 0;
  function parse(name: string, depth: number): OrcColumn {
    const index = next++;
    const type = types[index];
    if (!type) throw corrupt('its schema ends early');
    if (depth > LIMITS.typeDepth + 1)
      throw new FileFault(`has types that are nested more than ${LIMITS.typeDepth} deep`, 'LIMIT_EXCEEDED');
    const stored = KINDS[type.number(1) ?? 0];
    if (!stored) throw unsupported(`has the column ${name} of the unknown type ${type.number(1)}`);
    const subtypes = type.numbers(2);
    const names = namesOfChildren(stored, type, subtypes.length);
    if (names.length !== subtypes.length) throw corrupt(`the type of ${name} has the wrong number of parts`);
    if (stored === 'struct' && names.length === 0 && depth > 0)
      throw unsupported(`has the struct ${name} with no fields`);
    const children = names.map((child, at) => {
      if (subtypes[at] !== next) throw corrupt('its types are not in the order of a tree');
      return parse(child, depth + 1);
    });
    if (stored === 'union') children.unshift({ name: 'tag', index, stored, type: { kind: 'int8' }, children: [] });
    const attributes = new Map(type.messages(7).map((pair) => [pair.text(1), pair.text(2)]));
    const id = attributes.get('iceberg.id') ?? attributes.get('paimon.id') ?? '';
    const hasNanoseconds = (): boolean =>
      attributes.has('iceberg.id') ? attributes.get('iceberg.timestamp-unit') === 'NANOS' : fitsNanoseconds(index);
    return {
      name,
      index,
      stored,
      id: /^\d{1,10}$/.test(id) && Number(id) < 2 ** 31 ? Number(id) : undefined,
      type: typeOf(stored, type, attributes, hasNanoseconds),
      children,
    };
  }
  const root = parse('value', 0);
  if (root.stored !== 'struct') return { columns: [root], hasRootStruct: false };
  if (root.children.map(({ name }) => name).join() === TRANSACTIONAL)
    throw unsupported('is part of a Hive transactional table');
  return { columns: root.children, hasRootStruct: true };
}

function namesOfChildren(stored: OrcColumn['stored'], type: Message, count: number): string[] {
  if (stored === 'struct') return type.texts(3);
  if (stored === 'union') return Array.from({ length: count }, (_, at) => `field${at}`);
  return stored === 'list' ? ['element'] : stored === 'map' ? ['key', 'value'] : [];
}

function typeOf(
  stored: OrcColumn['stored'],
  type: Message,
  attributes: ReadonlyMap<string | undefined, string | undefined>,
  hasNanoseconds: () => boolean,
): ColumnType {
  switch (stored) {
    case 'timestamp':
    case 'instant':
      return { kind: 'timestamp', isInstant: stored === 'instant', hasNanoseconds: hasNanoseconds() };
    case 'decimal': {
      const [precision = 0, scale = 0] = [type.number(5), type.number(6)];
      if (precision === 0) return UNBOUNDED_DECIMAL;
      if (precision > MOST_DIGITS || scale > precision) throw corrupt(`it has the type DECIMAL(${precision},${scale})`);
      return { kind: 'decimal', precision, scale };
    }
    case 'int64':
      if (attributes.get('spark.sql.catalyst.type') === 'timestamp_ntz')
        return { kind: 'timestamp', isInstant: false, hasNanoseconds: false };
      return { kind: attributes.get('iceberg.long-type') === 'TIME' ? 'time' : stored };
    case 'char':
      return { kind: 'string' };
    case 'union':
      return { kind: 'struct' };
    default:
      return { kind: stored };
  }
}
