import { groupBy } from '../../basics/collections.js';
import type { Range } from '../../basics/ranges.js';
import type { Job, Stripe } from '../columns/decodable.js';
import { corrupt } from '../columns/faults.js';
import type { Compression } from './codecs.js';
import type { Message } from './message.js';
import type { OrcColumn } from './schema.js';

/** The kinds of stream that hold values. The others are indexes. */
export const STREAMS = { present: 0, data: 1, length: 2, dictionary: 3, secondary: 5 };
const ROOT = 0;

/** How one column, at any depth, is stored in one stripe. */
interface Storage {
  readonly runVersion: 1 | 2;
  /** Absent when its values are stored directly. */
  readonly dictionarySize?: number;
  /** By kind. One that would be empty may be left out. */
  readonly streams: ReadonlyMap<number, Range>;
}

/** Decodes one top-level column of one stripe. */
export interface OrcJob extends Job, Pick<Stripe, 'rows' | 'groupRows'> {
  readonly format: 'orc';
  readonly columns: readonly [{ readonly position: number; readonly column: OrcColumn }];
  readonly compression: Compression;
  readonly isJava: boolean;
  readonly isJulian: boolean;
  readonly zone: string;
  /** By the columns' indexes. */
  readonly storage: ReadonlyMap<number, Storage>;
  /** Says which whole rows are NULL. */
  readonly rootPresent?: Range;
  /** What a row group, or a dictionary, may unpack to, where that is less than usual. */
  readonly batchBytes?: number;
}

type Traits = Pick<OrcJob, 'rows' | 'groupRows' | 'compression' | 'isJava' | 'isJulian'> & { hasRootStruct: boolean };

/** A stripe's footer. */
export class StripeStreams {
  private readonly streams: ReadonlyMap<number, readonly { kind: number; range: Range }[]>;
  private readonly encodings: readonly Message[];
  private readonly zone: string;

  constructor(footer: Message, [start, end]: Range) {
    let offset = start;
    const all = footer.messages(1).map((stream) => ({
      kind: stream.number(1) ?? 0,
      column: stream.number(2) ?? 0,
      range: [offset, (offset += stream.number(3) ?? 0)] as const,
    }));
    if (offset > end) throw corrupt('its streams are longer than their stripe');
    const kinds = Object.values(STREAMS);
    this.streams = groupBy(
      all.filter(({ kind, range }) => kinds.includes(kind) && range[0] < range[1]),
      ({ column }) => column,
    );
    this.encodings = footer.messages(2);
    // The first writers did not record it.
    this.zone = footer.text(3) || 'UTC';
  }

  jobFor(position: number, column: OrcColumn, { hasRootStruct, ...traits }: Traits): OrcJob {
    const storage = new Map<number, Storage>();
    const add = ({ index, children }: OrcColumn): void => {
      storage.set(index, this.storageOf(index));
      children.forEach(add);
    };
    add(column);
    const rootPresent = hasRootStruct ? this.storageOf(ROOT).streams.get(STREAMS.present) : undefined;
    const ranges = [...storage.values()].flatMap(({ streams }) => [...streams.values()]);
    if (rootPresent) ranges.push(rootPresent);
    return { ...traits, format: 'orc', columns: [{ position, column }], zone: this.zone, storage, rootPresent, ranges };
  }

  private storageOf(index: number): Storage {
    const encoding = this.encodings[index];
    const kind = encoding?.number(1) ?? 0;
    if (!encoding || kind > 3) throw corrupt('a column has no known encoding');
    return {
      runVersion: kind < 2 ? 1 : 2,
      dictionarySize: kind % 2 === 1 ? (encoding.number(2) ?? 0) : undefined,
      streams: new Map(this.streams.get(index)?.map(({ kind: own, range }) => [own, range])),
    };
  }
}
