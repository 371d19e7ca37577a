import { NunatakError } from '../../../errors.js';
import type { Value } from '../../bounds.js';
import { decoderOf, valueText } from '../../fields/values.js';
import type { Decode } from '../manifests/columnar.js';
import type { Manifest } from '../manifests/manifest.js';
import type { PartitionField, TableMetadata } from '../metadata/table-metadata.js';
import { type Transform, transformOf } from './transforms.js';

export type PartitionValue = Value | null;

export interface BoundField extends Omit<PartitionField, 'transform'>, Transform {
  /** The values of a transform that we do not know are taken as their bytes. */
  readonly type: string;
  readonly decode: Decode<Value | undefined>;
  readonly isIdentity: boolean;
  readonly isVoid: boolean;
}

const RAW = { type: 'binary', decode: decoderOf('binary') as Decode<Value> };

/** One partition spec, with the types that its sources have in the schema being read. */
export class Partitioning {
  readonly fields: readonly BoundField[];
  readonly isUnpartitioned: boolean;

  constructor(
    readonly specId: number,
    metadata: TableMetadata,
    schemaId: number,
  ) {
    this.fields = metadata.spec(specId).map(({ transform: name, ...field }) => {
      const source = field.sourceId === undefined ? undefined : metadata.pathTo(field.sourceId, schemaId)?.at(-1)?.type;
      const transform = transformOf(name, typeof source === 'string' ? source : undefined);
      const { type } = transform;
      const decode = type === undefined ? undefined : decoderOf(type);
      const known = type && decode && { ...transform, type, decode, isIdentity: name === 'identity' };
      return { ...field, ...(known || { ...RAW, isIdentity: false }), isVoid: name === 'void' };
    });
    this.isUnpartitioned = this.fields.every(({ isVoid }) => isVoid);
  }

  /** For each field, its value in a row of the manifest at `location`. */
  columns(manifest: Manifest, location: string): ((row: number) => PartitionValue)[] {
    const ids = manifest.facts.partition;
    // Version 1 did not keep the ids of partition fields stable, so its manifests may have others than the spec.
    const isByPlace = ids.length === this.fields.length && !this.fields.every(({ id }) => ids.includes(id));
    return this.fields.map(({ id, name, type, decode, isVoid }, index) => {
      if (isVoid) return () => null;
      const fail = (): never => {
        throw new NunatakError('BAD_DATA', `The manifest ${location} has no ${type} for the partition field ${name}`);
      };
      const place = isByPlace ? index : ids.indexOf(id);
      if (place < 0) fail();
      const column = manifest.partition(place, (buffer, start, end) => decode(buffer, start, end) ?? fail());
      return (row) => column(row) ?? null;
    });
  }

  texts(values: readonly PartitionValue[]): (string | null)[] {
    return this.fields.map(({ type }, index) => {
      const value = values[index] ?? null;
      return value === null ? null : valueText(type, value);
    });
  }

  /** The same for two files exactly when they are in one partition of one spec. */
  key(values: readonly PartitionValue[]): string {
    const parts = values.map((it) => (typeof it === 'string' ? JSON.stringify(it) : Object.is(it, -0) ? '-0' : it));
    return `${this.specId}/${parts.join()}`;
  }
}
