/** Gets manifests from the nearest tier: parsed in memory, raw in the mirror, or from the table's store. */
import { present, sum } from '../../../basics/collections.js';
import type { SharedCache } from '../../../cache/budget/shared-cache.js';
import { NunatakError } from '../../../errors.js';
import type { Mirror } from '../../../storage/mirror.js';
import type { FileRef, ObjectStore } from '../../../storage/object-store.js';
import type { Supply } from '../../../storage/supply.js';
import type { Vendor } from '../../../storage/vendor.js';
import { existingFile, parseWhole } from '../../../storage/whole-files.js';
import type { ScanContext } from '../../table.js';
import { parseManifest } from '../parse-manifest.js';
import type { ListEntry } from './manifest-list.js';
import { Manifest } from './manifest.js';

export interface ManifestRef extends ListEntry {
  /** Its place in the snapshot's list. */
  readonly index: number;
  readonly location: string;
  /** Differs from that of any other manifest, even one at the same location in a table that was made again. */
  readonly key: string;
  readonly tableId: string;
}

type LoadContext = Pick<ScanContext, 'signal' | 'parsers'> & Partial<Pick<ScanContext, 'counts'>>;

/** Below this, which is about 50 ms of parsing, leaves are not worth their tasks. */
const LEAST_LEAF_BYTES = 1024 * 1024;
const TASK = { manifests: 64, bytes: 4 * 1024 * 1024 };
const READ_AHEAD = { loads: 16, bytes: 32 * 1024 * 1024 };

export class ManifestLoader {
  constructor(
    private readonly cache: SharedCache<Manifest>,
    private readonly mirror: Mirror,
    private readonly store: ObjectStore,
    private readonly supply: Supply,
    private readonly vendor: Vendor | undefined,
  ) {}

  /** Gives them in order. It reads no further ahead than the reader has come, and stops when the reader leaves. */
  async *load<Ref extends ManifestRef>(refs: readonly Ref[], context: LoadContext): AsyncGenerator<[Ref, Manifest]> {
    const left = new AbortController();
    const signal = AbortSignal.any([context.signal, left.signal]);
    const missingBytes = sum(refs, ({ key, length }) => (this.cache.has(key) ? 0 : length));
    const leaves = context.parsers?.isForced || missingBytes >= LEAST_LEAF_BYTES ? context.parsers : undefined;
    const queue: { group: Ref[]; manifests: Promise<Manifest>[] }[] = [];
    let [given, started, queuedBytes] = [0, 0, 0];
    const mayStart = (): boolean =>
      started < refs.length &&
      started <= 2 * given &&
      queue.length < (leaves?.parallelism ?? READ_AHEAD.loads) &&
      queuedBytes < READ_AHEAD.bytes;
    try {
      while (given < refs.length) {
        while (queue.length === 0 || mayStart()) {
          const group = leaves ? nextTask(refs, started) : refs.slice(started, started + 1);
          // The first rows come soonest without a task.
          const isQuick = started === 0 && !leaves?.isForced && bytesOf(group) < LEAST_LEAF_BYTES;
          queue.push({
            group,
            manifests: this.start(group, { ...context, signal, parsers: isQuick ? undefined : leaves }),
          });
          started += group.length;
          queuedBytes += bytesOf(group);
        }
        const { group, manifests } = present(queue.shift(), 'a load');
        for (const [at, ref] of group.entries()) yield [ref, await present(manifests[at], 'a manifest')];
        given += group.length;
        queuedBytes -= bytesOf(group);
      }
    } finally {
      left.abort();
    }
  }

  private start(group: readonly ManifestRef[], { signal, parsers, counts }: LoadContext): Promise<Manifest>[] {
    const missing = group.filter(({ key }) => !this.cache.has(key));
    if (counts) counts.manifestsOpened += group.length;
    let task: Promise<Uint8Array[]> | undefined;
    const parse = async (ref: ManifestRef): Promise<Uint8Array> => {
      const at = missing.indexOf(ref);
      if (!parsers || at < 0) return this.parse(fileOf(ref), signal);
      task ??= parsers.parse(missing.map(fileOf), this.vendor, signal);
      return present((await task)[at], 'a parsed manifest');
    };
    return group.map((ref) => {
      const manifest = this.cache.get(ref.key, signal, async () => {
        if (counts) counts.manifestsParsed++;
        return parse(ref).then(
          (parsed) => new Manifest(parsed),
          (error: unknown) => this.parseAtRealSize(ref, error, signal),
        );
      });
      // The reader may leave before it comes to this one.
      manifest.catch(() => undefined);
      return manifest;
    });
  }

  private parse(file: FileRef, signal: AbortSignal): Promise<Uint8Array> {
    return parseWhole(this.mirror, this.supply, file, signal, parseManifest);
  }

  /**
   * Tools that rewrite a table's paths leave the lengths in its list stale, and ClickHouse overstates the counts. Either one
   * shows that a file is whole.
   */
  private async parseAtRealSize(ref: ManifestRef, error: unknown, signal: AbortSignal): Promise<Manifest> {
    if (!(error instanceof NunatakError) || error.code !== 'BAD_DATA') throw error;
    const file = await existingFile(this.store, 'Iceberg manifest', ref.location, signal);
    const cutShort = (why: string): NunatakError =>
      new NunatakError('BAD_DATA', `The manifest ${ref.location} is cut short: ${why}`);
    if (file.size < ref.length && ref.files === undefined) throw cutShort(`it should have ${ref.length} bytes`);
    const manifest = new Manifest(await this.parse(file, signal));
    const { files } = manifest.facts;
    if (files < (ref.files ?? 0)) throw cutShort(`it has ${files} of the ${ref.files} files that its list counts`);
    return manifest;
  }
}

/** Tasks grow from one manifest, so that a reader who wants few rows waits for few. */
function nextTask<Ref extends ManifestRef>(refs: readonly Ref[], start: number): Ref[] {
  let bytes = 0;
  return refs
    .slice(start, start + Math.min(Math.max(1, start), TASK.manifests))
    .filter(({ length }, at) => (bytes += length) <= TASK.bytes || at === 0);
}

function bytesOf(refs: readonly ManifestRef[]): number {
  return sum(refs, ({ length }) => length);
}

function fileOf({ location, length, tableId }: ManifestRef): FileRef {
  return { location, size: length, tableId };
}
