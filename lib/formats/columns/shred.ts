/** Turns nested vectors into Parquet's flat columns with their repetition and definition levels. */
import { present } from '../../basics/collections.js';
import type { Column, ColumnType, Vector } from './column.js';
import { type Allowance, unsupported } from './faults.js';

export interface Levels {
  readonly most: number;
  /** Absent when all are `most`, for definitions, or 0, for repetitions. */
  readonly values?: Uint8Array;
}

interface Entries {
  readonly count: number;
  readonly repetitions: Levels;
  /** An entry with the highest level stands for a value of the node at hand. Any other ended above it. */
  readonly definitions: Levels;
}

export interface Leaf extends Entries {
  readonly type: ColumnType;
  readonly vector: Vector;
}

/** Every node is optional. */
export function shred(column: Column, vector: Vector, rows: number, allowance: Allowance): Generator<Leaf> {
  function* visit({ type, children }: Column, own: Vector, outer: Entries): Generator<Leaf> {
    let entries = { ...outer, definitions: define(outer, own.present) };
    if (children.length === 0) yield { ...entries, type, vector: own };
    if (own.lengths) entries = repeat(entries, own.lengths, allowance);
    if (type.kind === 'map' && own.children?.[0]?.present?.includes(0))
      throw unsupported(`has a map with a NULL key in the column ${column.name}`);
    for (const [at, child] of children.entries()) yield* visit(child, present(own.children?.[at], 'a child'), entries);
  }
  return visit(column, vector, { count: rows, repetitions: { most: 0 }, definitions: { most: 0 } });
}

function define({ count, definitions: { most, values } }: Entries, flags: Uint8Array | undefined): Levels {
  if (!values && (!flags || most === 0)) return { most: most + 1, values: flags };
  const levels = values?.slice() ?? new Uint8Array(count).fill(most);
  for (let at = 0, next = 0; at < count; at++) if (levels[at] === most) levels[at] = most + (flags?.[next++] ?? 1);
  return { most: most + 1, values: levels };
}

function repeat({ count, repetitions, definitions }: Entries, lengths: Int32Array, allowance: Allowance): Entries {
  const total = lengths.reduce((all, length) => all + Math.max(0, length - 1), count);
  const [repeated, defined] = [repetitions.most + 1, definitions.most + 1];
  const repeats = new Uint8Array(allowance.take(total)).fill(repeated);
  const defines = new Uint8Array(allowance.take(total)).fill(defined);
  for (let from = 0, to = 0, next = 0; from < count; from++) {
    const level = definitions.values?.[from] ?? definitions.most;
    const length = level === definitions.most ? (lengths[next++] ?? 0) : 0;
    repeats[to] = repetitions.values?.[from] ?? 0;
    if (length === 0) defines[to] = level;
    to += Math.max(1, length);
  }
  return {
    count: total,
    repetitions: { most: repeated, values: repeats },
    definitions: { most: defined, values: defines },
  };
}
