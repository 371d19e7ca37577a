/** The footer of a Parquet file of decoded columns. Structures are those of parquet.thrift, by field number. */
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { serializeTCompactProtocol } from 'hyparquet-writer/src/thrift.js';
import { sum } from '../../basics/collections.js';
import { type Column, type ColumnType, leavesOf, widthOf } from './column.js';

const [BOOLEAN, INT32, INT64, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_LENGTH] = [0, 1, 2, 4, 5, 6, 7];
const [OPTIONAL, REPEATED] = [1, 2];
const CONVERTED_TYPES: Partial<Record<ColumnType['kind'], number>> = {
  string: 0,
  map: 1,
  list: 3,
  decimal: 5,
  date: 6,
  time: 8,
  int8: 15,
  int16: 16,
};

/** Where one leaf of one row group lies. */
export interface ChunkPlace {
  readonly offset: number;
  readonly length: number;
  readonly dictionaryBytes: number;
  readonly values: number;
  readonly bounds?: readonly [Uint8Array, Uint8Array];
}

interface RowGroup {
  readonly rows: number;
  /** The leaves of a top-level column. One that has none here cannot be read. */
  chunksOf(position: number): readonly ChunkPlace[] | undefined;
}

/** It holds no page, so DuckDB fails if it ever reads it. */
const MISSING: ChunkPlace = { offset: 0, length: 0, dictionaryBytes: 0, values: 0 };

type ThriftStruct = Record<`field_${number}`, unknown>;

export function thriftBytes(struct: ThriftStruct): Uint8Array {
  const writer = new ByteWriter();
  serializeTCompactProtocol(writer, struct);
  return writer.getBytes();
}

export function footerBytes(columns: readonly Column[], groups: readonly RowGroup[]): Uint8Array {
  const leaves = columns.map(leavesOf);
  return thriftBytes({
    field_1: 1,
    field_2: [{ field_4: 'schema', field_5: columns.length }, ...columns.flatMap(elementsOf)],
    field_3: BigInt(sum(groups, ({ rows }) => rows)),
    field_4: groups.map((group) => ({
      field_1: leaves.flatMap((own, position) =>
        own.map((leaf, at) => chunkOf(leaf, group.chunksOf(position)?.[at] ?? { ...MISSING, values: group.rows })),
      ),
      field_2: 0n,
      field_3: BigInt(group.rows),
    })),
  });
}

function chunkOf({ name, type }: Column, { offset, length, dictionaryBytes, values, bounds }: ChunkPlace): object {
  return {
    field_2: 0n,
    field_3: {
      field_1: physicalOf(type),
      field_2: [0],
      field_3: [name],
      field_4: 0,
      field_5: BigInt(values),
      field_6: BigInt(length),
      field_7: BigInt(length),
      field_9: BigInt(offset + dictionaryBytes),
      field_11: dictionaryBytes > 0 ? BigInt(offset) : undefined,
      field_12: bounds && { field_5: bounds[1], field_6: bounds[0] },
    },
  };
}

function elementsOf({ name, id, type, children }: Column): object[] {
  const isRepeated = type.kind === 'list' || type.kind === 'map';
  const physical = children.length === 0 ? physicalOf(type) : undefined;
  const element = {
    field_1: physical,
    field_2: physical === FIXED_LENGTH ? widthOf(type) : undefined,
    field_3: OPTIONAL,
    field_4: name,
    field_5: isRepeated ? 1 : children.length || undefined,
    field_6: CONVERTED_TYPES[type.kind],
    ...(type.kind === 'decimal' && { field_7: type.scale, field_8: type.precision }),
    field_9: id,
    field_10: logicalTypeOf(type),
  };
  const entry = { field_3: REPEATED, field_4: type.kind === 'map' ? 'key_value' : 'list', field_5: children.length };
  return [element, ...(isRepeated ? [entry] : []), ...children.flatMap(elementsOf)];
}

function physicalOf(type: ColumnType): number {
  if (type.kind === 'boolean') return BOOLEAN;
  if (type.kind === 'float') return FLOAT;
  if (type.kind === 'double') return DOUBLE;
  const width = widthOf(type);
  return width === 4 ? INT32 : width === 8 ? INT64 : width ? FIXED_LENGTH : BYTE_ARRAY;
}

function logicalTypeOf(type: ColumnType): object | undefined {
  if (type.kind === 'uuid') return { field_14: {} };
  if (type.kind !== 'timestamp') return undefined;
  return { field_8: { field_1: type.isInstant, field_2: type.hasNanoseconds ? { field_3: {} } : { field_2: {} } } };
}
