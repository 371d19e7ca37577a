import { readZigZagBigInt } from 'hyparquet/src/thrift.js';
import { PbfReader } from 'pbf';
import { LIMITS } from '../../limits.js';
import { corrupt, FileFault } from '../columns/faults.js';

const LENGTH_DELIMITED = 2;

/** A protocol buffer, read by field number. Nested messages are parsed when they are asked for. */
export class Message {
  /** Three numbers for each field: its id, and where its value begins and ends. */
  private readonly fields: number[] = [];

  /** Nested messages share `budget`, since a field of two bytes, which packs to nearly none, takes hundreds in memory. */
  constructor(
    private readonly source: Uint8Array,
    private readonly budget: { fields: number } = { fields: LIMITS.orcMetadataFields },
  ) {
    const reader = new PbfReader(source);
    checked(() => {
      for (let id = reader.nextField(); id > 0 && --budget.fields >= 0; id = reader.nextField()) {
        const length = reader.type === LENGTH_DELIMITED ? reader.readVarint() : undefined;
        const start = reader.pos;
        if (length === undefined) reader.skip(reader.type);
        else reader.pos += length;
        this.fields.push(id, start, reader.pos);
      }
    });
    if (budget.fields < 0) throw tooManyFields();
    if ((this.fields.at(-1) ?? 0) !== source.length) throw unreadable();
  }

  bytes(id: number): Uint8Array | undefined {
    return this.all(id).at(-1);
  }

  /** It is exact up to 53 bits. */
  number(id: number): number | undefined {
    return this.numbers(id).at(-1);
  }

  /** Whether or not they are packed. */
  numbers(id: number): number[] {
    const numbers: number[] = [];
    for (const bytes of this.all(id)) {
      const reader = new PbfReader(bytes);
      while (reader.pos < bytes.length) {
        if (numbers.length > 0 && --this.budget.fields < 0) throw tooManyFields();
        numbers.push(checked(() => reader.readVarint()));
      }
    }
    return numbers;
  }

  signed(id: number): bigint | undefined {
    const view = this.view(id);
    if (view && view.byteLength > 10) throw unreadable();
    return view && checked(() => readZigZagBigInt({ view, offset: 0 }));
  }

  double(id: number): number | undefined {
    return checked(() => this.view(id)?.getFloat64(0, true));
  }

  text(id: number): string | undefined {
    return this.texts(id).at(-1);
  }

  texts(id: number): string[] {
    return this.all(id).map((bytes) => Buffer.from(bytes).toString());
  }

  message(id: number): Message | undefined {
    const bytes = this.bytes(id);
    return bytes && new Message(bytes, this.budget);
  }

  messages(id: number): Message[] {
    return this.all(id).map((bytes) => new Message(bytes, this.budget));
  }

  all(id: number): Uint8Array[] {
    const { fields } = this;
    const found: Uint8Array[] = [];
    for (let at = 0; at < fields.length; at += 3)
      if (fields[at] === id) found.push(this.source.subarray(fields[at + 1], fields[at + 2]));
    return found;
  }

  private view(id: number): DataView | undefined {
    const bytes = this.bytes(id);
    return bytes && new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }
}

function checked<T>(read: () => T): T {
  try {
    return read();
  } catch {
    throw unreadable();
  }
}

function tooManyFields(): Error {
  return new FileFault(`has more than ${LIMITS.orcMetadataFields} fields of metadata`, 'LIMIT_EXCEEDED');
}

function unreadable(): Error {
  return corrupt('its metadata cannot be parsed');
}
