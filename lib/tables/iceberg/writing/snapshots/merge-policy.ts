import { groupBy } from '../../../../basics/collections.js';
import type { ListedManifest } from '../../planning/table-state.js';
import { integerProperty, isSwitchedOff, type Properties } from '../properties.js';

const LEAST_COUNT = 16;
/** So that the first commit to a table that was never tidied does not take minutes. */
const MOST_IN_ONE_COMMIT = 256;

export function manifestBytes(properties: Properties): number {
  return integerProperty(properties, 'commit.manifest.target-size-bytes', 8 * 1024 * 1024);
}

/**
 * The sets of manifests that should each become one. Only those with a like number of files are merged, so that an entry is
 * copied a few times in its life, and the list grows with the logarithm of the number of commits.
 */
export function chooseMerges(manifests: readonly ListedManifest[], properties: Properties): ListedManifest[][] {
  if (isSwitchedOff(properties, 'commit.manifest-merge.enabled')) return [];
  const count = Math.max(2, integerProperty(properties, 'commit.manifest.min-count-to-merge', LEAST_COUNT));
  const target = manifestBytes(properties);
  const tierOf = (files: number): number => (files < count ? 0 : 1 + tierOf(files / count));
  const small = manifests.filter(({ length }) => length <= target / 4);
  const tiers = groupBy(small, (it) => [it.holdsDeletes, it.partitioning.specId, tierOf(it.files)].join());
  const bins: ListedManifest[][] = [];
  let room = MOST_IN_ONE_COMMIT;
  for (const tier of tiers.values()) {
    if (tier.length < count) continue;
    let bytes = Infinity;
    for (const manifest of tier.slice(0, Math.max(0, room))) {
      if ((bytes += manifest.length) > target) {
        bins.push([]);
        bytes = manifest.length;
      }
      bins.at(-1)?.push(manifest);
    }
    room -= tier.length;
  }
  return bins.filter((bin) => bin.length > 1);
}
