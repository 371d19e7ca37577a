import { lengthOf, type Range } from '../basics/ranges.js';
import { LONGEST_SPAN_BYTES } from '../storage/merged-reads.js';
import { segmentOf } from './blocks.js';
import { MOST_REQUEST_BLOCKS } from './cache-tier.js';

/** Groups blocks, which are in order, into what is fetched at once: from one cache node, and into bounded memory. */
export function batchesOf(blocks: readonly Range[]): Range[][] {
  const batches: Range[][] = [];
  let [batch, bytes]: [Range[], number] = [[], 0];
  for (const block of blocks) {
    const [first] = batch;
    const isFull = bytes + lengthOf(block) > LONGEST_SPAN_BYTES || batch.length === MOST_REQUEST_BLOCKS;
    if (!first || isFull || segmentOf(first) !== segmentOf(block)) {
      [batch, bytes] = [[], 0];
      batches.push(batch);
    }
    batch.push(block);
    bytes += lengthOf(block);
  }
  return batches;
}
