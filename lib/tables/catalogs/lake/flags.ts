/**
 * Hidden files beside a lake's tables, by which one listing tells what they are. A doubt says that a folder must be looked
 * into, since it may be dropped or not yet committed. Each job raises its own, so none takes back another's.
 */
import { groupBy } from '../../../basics/collections.js';
import { digestOf } from '../../../basics/digest.js';
import { childOf } from '../../../storage/locations.js';
import type { Child } from '../../../storage/object-store.js';

/** Keeps a schema's folder in being while it has no tables. It holds the id of the job that made it. */
export const SCHEMA_MARK = '.schema';

const FLAG = /^\.nunatak-([\da-f]+)-(?:view|(\d+)-([\da-f]+))$/;

interface Doubt {
  readonly location: string;
  readonly raisedAt: number;
  readonly key: string;
  readonly job: string;
}

/** One listing of a schema's folder. */
export class Shelf {
  readonly doubts: readonly Doubt[];
  private readonly doubtsByKey: ReadonlyMap<string, Doubt[]>;
  private readonly views = new Set<string>();

  constructor(
    readonly folder: string,
    readonly children: readonly Child[],
  ) {
    const doubts: Doubt[] = [];
    for (const { name, location } of children) {
      const [, key, time, job = ''] = FLAG.exec(name) ?? [];
      if (key && time) doubts.push({ location, key, job, raisedAt: Number(time) });
      else if (key) this.views.add(key);
    }
    this.doubts = doubts;
    this.doubtsByKey = groupBy(doubts, ({ key }) => key);
  }

  doubtsOf(child: string): readonly Doubt[] {
    return (this.doubts.length > 0 && this.doubtsByKey.get(keyOfChild(child))) || [];
  }

  /** To be believed only of a child that is not in doubt. */
  isView(child: string): boolean {
    return this.views.size > 0 && this.views.has(keyOfChild(child));
  }

  newDoubt(child: string, jobId: string): string {
    return childOf(this.folder, `.nunatak-${keyOfChild(child)}-${Date.now()}-${digestOf(jobId)}`);
  }

  viewFlag(child: string): string {
    return childOf(this.folder, `.nunatak-${keyOfChild(child)}-view`);
  }
}

/** A file system may list an accent in another form than it was given. */
export function keyOfChild(name: string): string {
  return digestOf(name.normalize());
}
