import type { MemoryBudget } from '../cache/budget/memory-budget.js';
import type { MetadataSupplies } from '../cache/metadata-supplies.js';
import type { Mirror } from '../storage/mirror.js';
import type { Stores } from '../storage/stores.js';
import type { PathMap } from './path-map.js';

/** What a coordinator reads the metadata of Iceberg and Paimon tables with. */
export interface FormatOptions {
  readonly stores: Stores;
  /** Keeps remote manifests as they were fetched. */
  readonly mirror: Mirror;
  readonly supplies: MetadataSupplies;
  /** For what has been parsed. */
  readonly memory: MemoryBudget;
  /** Set apart for manifests, which otherwise share `memory`. */
  readonly manifestMemory?: MemoryBudget;
  /** Recorded paths that begin with `from` are opened under `to`. */
  readonly pathMap: PathMap;
  /** The local folder that most tables lie in. Giving all of them the same access lets one engine serve them in turn. */
  readonly lake?: string;
}
