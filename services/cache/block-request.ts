import { lengthOf, type Range } from '../../lib/basics/ranges.js';
import { type BlockKey, keyOfCategory, objectIdOf } from '../../lib/cache/blocks.js';
import type { CachedFile } from '../../lib/cache/cache-tier.js';
import { type Checked, flawIn } from '../../lib/cache/wire.js';
import { NunatakError } from '../../lib/errors.js';

/** One block of a request. */
export interface Slot {
  readonly block: Range;
  readonly key: BlockKey;
  /** Whether it is to be kept if it is a miss. */
  isWanted?: boolean;
  isDiverted?: boolean;
  got?: Checked;
}

export interface BlockRequest {
  readonly file: CachedFile;
  readonly object: string;
  readonly category: string;
  readonly slots: readonly Slot[];
}

export function checkBlocks(file: CachedFile, blocks: readonly Range[]): void {
  const flaw = flawIn(file, blocks);
  if (flaw) throw new NunatakError('INVALID_QUERY', flaw);
}

/** The object's id is made here, from what the pass covers, and is never the caller's to choose. */
export function requestFor(file: CachedFile, blocks: readonly Range[]): BlockRequest {
  checkBlocks(file, blocks);
  const object = objectIdOf(file.file, file.grant?.vendor.id);
  const slots = blocks.map((block) => ({ block, key: { object, offset: block[0], length: lengthOf(block) } }));
  return { file, object, category: keyOfCategory(file.category), slots };
}
