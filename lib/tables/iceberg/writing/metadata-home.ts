/** Where a table's current metadata is kept, and swapped. Changes are put as the REST catalog's specification puts them. */
import type { IcebergSource } from '../iceberg-tables.js';

/** One of that specification's `TableUpdate`s. A 64-bit number is a bigint. */
export interface MetadataUpdate {
  readonly action: string;
  readonly [field: string]: unknown;
}

/** One of its `TableRequirement`s. */
export interface Requirement {
  readonly type: string;
  readonly [field: string]: unknown;
}

export interface Proposal {
  readonly requirements: readonly Requirement[];
  readonly updates: readonly MetadataUpdate[];
}

export interface MetadataHome {
  /** The latest commit, past any cache or guess. Nothing when the table does not exist, or has been dropped. */
  load(signal: AbortSignal): Promise<IcebergSource | undefined>;
  /**
   * Applies a proposal that was made for `base`, atomically and at most once. Without a base it creates the table. After
   * `conflict` it was not applied and never will be. After `unknown` it may have been, or may still be. A failure is a
   * refusal, such as `FORBIDDEN`, after which it was not applied.
   */
  swap(base: IcebergSource | undefined, proposal: Proposal): Promise<'committed' | 'conflict' | 'unknown'>;
  /** The last commits of dropped tables in the same folder that may still be brought back. */
  predecessors?(signal: AbortSignal): Promise<IcebergSource[]>;
}
