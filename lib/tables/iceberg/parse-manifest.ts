import { NunatakError } from '../../errors.js';
import { readContainer } from '../../formats/avro/container.js';
import { AvroError } from '../../formats/avro/cursor.js';
import { type Decoder, eachField, eachItem, skipper, unlessNull, valueDecoder } from '../../formats/avro/decoders.js';
import type { AvroField, AvroType } from '../../formats/avro/schema.js';
import { LIMITS } from '../../limits.js';
import { type BytesBuilder, ColumnarBuilder } from './manifests/columnar.js';
import { fieldNamer } from './manifests/field-names.js';
import {
  BYTES_FIELDS,
  BYTES_MAPS,
  COUNT_FIELDS,
  COUNT_MAPS,
  type ManifestFacts,
  STATUS,
} from './manifests/manifest.js';

const nameOf = fieldNamer({
  ...{ ...COUNT_FIELDS, ...BYTES_FIELDS, ...COUNT_MAPS, ...BYTES_MAPS },
  ...{ data_file: 2, partition: 102, equality_ids: 135 },
});

/** Statistics are optional, so those that would take more cells than this are left out. */
const MOST_CELLS = 2 ** 24;

/** Turns a manifest's Avro into one compact buffer, which needs no further parsing wherever it is sent. */
export function parseManifest(name: string, avro: Buffer, signal?: AbortSignal): Promise<Uint8Array> {
  return readContainer(`The manifest ${name}`, avro, signal, async (file) => {
    if (file.count > LIMITS.manifestEntries) {
      throw new NunatakError('LIMIT_EXCEEDED', `The manifest ${name} has more than ${LIMITS.manifestEntries} entries`);
    }
    const entries = new EntryDecoder(new ColumnarBuilder(file.count));
    const decode = entries.record(file.schema);
    const [status, counts, sizes] = ['status', 'record_count', 'file_size_in_bytes'].map(
      (field) => entries.columns.counts(field).stored,
    ) as [Float64Array, Float64Array, Float64Array];
    const paths = entries.columns.bytes('file_path').ends;
    let [files, rows] = [0, 0];
    await file.forEach((cursor, row) => {
      entries.row = row;
      decode(cursor);
      const [state, count] = [(status[row] ?? 0) - 1, (counts[row] ?? 0) - 1];
      if (state === STATUS.deleted) return;
      if (state !== STATUS.added && state !== STATUS.existing) throw new AvroError('has an entry of no known status');
      if (count < 0 || !sizes[row] || !paths[row])
        throw new AvroError('has an entry without a path, size or row count');
      files++;
      rows += count;
    });
    const specId = Number.parseInt(file.metadata.get('partition-spec-id') ?? '');
    const facts: ManifestFacts = { partition: entries.partition, files, rows, ...(specId >= 0 && { specId }) };
    return entries.columns.finish(facts, signal);
  });
}

/** Makes decoders that put an entry's fields straight into columns. */
class EntryDecoder {
  row = 0;
  readonly partition: (number | null)[] = [];
  private readonly scratch = Buffer.alloc(8);

  constructor(readonly columns: ColumnarBuilder) {}

  record(type: AvroType): Decoder {
    return eachField(type, (field) => {
      const name = nameOf(field);
      return name === undefined ? undefined : unlessNull(field.type, (inner) => this.field(name, inner));
    });
  }

  private field(name: string, type: AvroType): Decoder {
    if (name === 'data_file') return this.record(type);
    if (name === 'partition') return eachField(type, (field) => this.partitionField(field));
    if (name in BYTES_FIELDS) return this.binary(this.columns.bytes(name), type);
    if (name in COUNT_FIELDS) return this.count(name, type);
    return name === 'equality_ids' ? this.equalityIds(type) : this.statistics(name, type);
  }

  private count(name: string, type: AvroType): Decoder {
    if (!isInteger(type)) throw new AvroError(`has the type ${type.kind} for ${name}`);
    const column = this.columns.counts(name);
    return (cursor) => {
      const count = cursor.number();
      if (count >= Number.MAX_SAFE_INTEGER) throw new AvroError(`has a ${name} of more than 53 bits`);
      column.set(this.row, count);
    };
  }

  private partitionField({ id, type }: AvroField): Decoder {
    const column = this.columns.bytes(`partition.${this.partition.push(id ?? null) - 1}`);
    return unlessNull(type, (inner) => this.binary(column, inner));
  }

  /** Stores a value in Iceberg's binary form, which only for integers differs from Avro's. */
  private binary(column: BytesBuilder, type: AvroType): Decoder {
    const { scratch } = this;
    switch (type.kind) {
      case 'int':
        return (cursor) => column.set(this.row, scratch, 0, scratch.writeInt32LE(cursor.number() | 0));
      case 'long':
        return (cursor) => column.set(this.row, scratch, 0, scratch.writeBigInt64LE(cursor.bigint()));
      case 'string':
      case 'bytes':
        return (cursor) => column.set(this.row, cursor.bytes, cursor.skip(cursor.number()), cursor.at);
      case 'boolean':
      case 'float':
      case 'double':
      case 'fixed': {
        const size = type.kind === 'fixed' ? type.size : { boolean: 1, float: 4, double: 8 }[type.kind];
        return (cursor) => column.set(this.row, cursor.bytes, cursor.skip(size), cursor.at);
      }
      default:
        throw new AvroError(`has the type ${type.kind} where a single value belongs`);
    }
  }

  private equalityIds(type: AvroType): Decoder {
    const [column, decode] = [this.columns.bytes('equality_ids'), valueDecoder(type, () => undefined)];
    return (cursor) => {
      const ids = String(decode(cursor));
      if (!/^(\d+(,\d+)*)?$/.test(ids)) throw new AvroError('has equality_ids that are no numbers');
      const json = Buffer.from(`[${ids}]`);
      column.set(this.row, json, 0, json.length);
    };
  }

  /** Most of a manifest is these maps, which are arrays of a key and a value. */
  private statistics(name: string, type: AvroType): Decoder {
    const [key, value, extra] = type.kind === 'array' && type.items.kind === 'record' ? type.items.fields : [];
    if (!key || !value || extra || !isInteger(key.type) || key.name === 'value') return skipper(type);
    if (name in COUNT_MAPS && isInteger(value.type)) {
      const columnOf = this.columnsByKey((id) => this.columns.counts(`${name}.${id}`));
      return eachItem((cursor) => {
        const column = columnOf(cursor.number());
        const count = cursor.number();
        column?.set(this.row, count);
      });
    }
    if (!(name in BYTES_MAPS) || value.type.kind !== 'bytes') return skipper(type);
    const columnOf = this.columnsByKey((id) => this.columns.bytes(`${name}.${id}`));
    return eachItem((cursor) => {
      const column = columnOf(cursor.number());
      const start = cursor.skip(cursor.number());
      column?.set(this.row, cursor.bytes, start, cursor.at);
    });
  }

  private columnsByKey<T>(create: (id: number) => T): (id: number) => T | undefined {
    const known: T[] = [];
    return (id) => known[id] ?? (this.columns.cells < MOST_CELLS ? (known[id] = create(id)) : undefined);
  }
}

function isInteger({ kind }: AvroType): boolean {
  return kind === 'int' || kind === 'long';
}
