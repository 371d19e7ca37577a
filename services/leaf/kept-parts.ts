import { randomUUID } from 'node:crypto';
import { link, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { abortable } from '../../lib/basics/abortable.js';
import type { Part } from '../../lib/protocol/task-spec.js';

const KEPT_BYTES = 512 * 1024 * 1024;
/** A file takes at least this much of a disk. */
const BLOCK_BYTES = 4096;
/** For when the news of a run's end is lost. */
const UNUSED_MS = 60_000;

interface Kept {
  readonly run: string;
  /** It has no path if the part could not be had. */
  readonly path: Promise<string | undefined>;
}

/**
 * The parts that a leaf has written or fetched for queries that still run. So it fetches a broadcast once for all its tasks,
 * and never its own output. A part never changes, and each task gets a hard link to it, which outlasts an eviction.
 */
export class KeptParts {
  private readonly parts: LRUCache<string, Kept>;

  constructor(
    private readonly folder: string,
    maxSize = KEPT_BYTES,
  ) {
    this.parts = new LRUCache({
      ...{ maxSize, ttl: UNUSED_MS, ttlAutopurge: true, updateAgeOnGet: true },
      dispose: ({ path }) => void path.then((it) => (it ? rm(it, { force: true }) : undefined)).catch(() => undefined),
    });
  }

  /** Puts the whole part at `path` if it is here, or once it is if another task is fetching it. */
  async linkTo(part: Part, path: string, signal: AbortSignal): Promise<boolean> {
    const kept = this.parts.get(keyOf(part));
    const source = kept && (await abortable(kept.path, signal));
    return source !== undefined && (await linked(source, path)) !== undefined;
  }

  has(part: Part): boolean {
    return this.parts.has(keyOf(part));
  }

  /** Keeps the file that is at `path` once `written` has settled. It never rejects, and the file may go when it has settled. */
  async keep(part: Part, path: string, written: Promise<unknown> = Promise.resolve()): Promise<void> {
    const size = part.length + BLOCK_BYTES;
    if (size > this.parts.maxSize / 2) return;
    const own = written.then(
      () => linked(path, join(this.folder, `part-${randomUUID()}`)),
      () => undefined,
    );
    this.parts.set(keyOf(part), { run: part.object.run, path: own }, { size });
    await own;
  }

  /** Drops the parts of one run, or of all. */
  end(run?: string): void {
    for (const [key, kept] of [...this.parts]) if (kept.run === (run ?? kept.run)) this.parts.delete(key);
  }
}

function keyOf({ object, offset }: Part): string {
  return `${object.run}/${object.name}@${offset}`;
}

/** Some file systems have no links, and a leaf then does without. */
function linked(source: string, path: string): Promise<string | undefined> {
  return link(source, path).then(
    () => path,
    () => undefined,
  );
}
