import { formatSize } from '../../../lib/basics/sizes.js';
import type { BlockKey } from '../../../lib/cache/blocks.js';
import { messageOf, NunatakError } from '../../../lib/errors.js';

/** Why a block is not kept. It becomes an error only for a caller that waits, since the others are many. */
export type Refusal = 'closed' | 'malformed' | 'failed' | 'stalled' | 'full';

interface Circumstances {
  readonly directory: string;
  readonly key: BlockKey;
  readonly cause: unknown;
  readonly capacityBytes: number;
  readonly pinnedBytes: number;
}

export function refusalError(refusal: Refusal, circumstances: Circumstances): NunatakError {
  const { directory, key, cause, capacityBytes, pinnedBytes } = circumstances;
  const cache = `The cache in ${directory}`;
  switch (refusal) {
    case 'closed':
      return new NunatakError('UNAVAILABLE', `${cache} is closed`);
    case 'malformed':
      return new NunatakError('INTERNAL', `${cache} was given a malformed block: ${JSON.stringify(key)}`);
    case 'failed':
      return new NunatakError('UNAVAILABLE', `${cache} cannot write: ${messageOf(cause ?? 'its disk failed')}`, {
        cause,
      });
    case 'stalled':
      return new NunatakError('UNAVAILABLE', `${cache} cannot write: its disk does not answer`);
    case 'full':
      return new NunatakError(
        'LIMIT_EXCEEDED',
        `${cache} has no room: its capacity is ${formatSize(capacityBytes)}, and running tasks hold ` +
          `${formatSize(pinnedBytes)}. Free some of its disk, or give it a larger budget`,
      );
  }
}
