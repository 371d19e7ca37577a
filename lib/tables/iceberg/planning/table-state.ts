import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { Field } from '../../fields/field.js';
import type { ManifestLoader, ManifestRef } from '../manifests/manifest-loader.js';
import type { TableMetadata } from '../metadata/table-metadata.js';
import type { TablePaths } from '../metadata/table-paths.js';
import type { Chosen } from '../metadata/time-travel.js';
import { Partitioning } from './partitioning.js';

export interface ListedManifest extends ManifestRef {
  readonly files: number;
  readonly rows: number;
  readonly partitioning: Partitioning;
}

/** One snapshot of a table, as far as its manifest list. */
export interface TableState extends Chosen {
  readonly name: TableName;
  /** As a `Snapshot`'s. */
  readonly version: string;
  readonly metadata: TableMetadata;
  readonly fields: readonly Field[];
  readonly paths: TablePaths;
  /** What an engine must be allowed to open, if the table is on a local disk. */
  readonly folder?: string;
  readonly loader: ManifestLoader;
  /** Those that have live entries. */
  readonly manifests: readonly ListedManifest[];
}

/** Opens the manifests of which an old list leaves out the counts or the spec. */
export async function completeList(
  refs: readonly ManifestRef[],
  { metadata, schemaId, loader }: Pick<TableState, 'metadata' | 'schemaId' | 'loader'>,
  signal: AbortSignal,
): Promise<ListedManifest[]> {
  const lacking = refs.filter(({ files, rows, specId }) => [files, rows, specId].includes(undefined));
  const facts = new Map<ManifestRef, { files: number; rows: number; specId?: number }>();
  for await (const [ref, manifest] of loader.load(lacking, { signal })) facts.set(ref, manifest.facts);
  const specs = new Map<number, Partitioning>();
  return refs.flatMap((ref) => {
    const { files = 0, rows = 0, specId: ownSpecId = 0 } = facts.get(ref) ?? ref;
    if (files === 0) return [];
    const specId = ref.specId ?? ownSpecId;
    const partitioning = specs.get(specId) ?? new Partitioning(specId, metadata, schemaId);
    specs.set(specId, partitioning);
    return [{ ...ref, files, rows, partitioning }];
  });
}
