/** The schemas, snapshots and tags of one branch, as one statement sees them. */
import { present } from '../../../basics/collections.js';
import { digestOf } from '../../../basics/digest.js';
import { memoize } from '../../../basics/memoize.js';
import { NunatakError } from '../../../errors.js';
import { childOf } from '../../../storage/locations.js';
import type { ObjectStore } from '../../../storage/object-store.js';
import { existingFile } from '../../../storage/whole-files.js';
import type { TimeTravel } from '../../table.js';
import { parseSchema, parseSnapshot, type SnapshotRecord, type TableSchema } from './json-files.js';
import { locatePaimon, numberedIn, type PaimonSource } from './locate.js';
import type { MetadataStore } from './metadata-store.js';

export interface Chosen {
  readonly branch: Branch;
  readonly schema: TableSchema;
  /** A table that nothing was written to has none. */
  readonly record?: SnapshotRecord;
  /** How one snapshot was picked. The branch as it is now has none. */
  readonly moment?: Moment;
}

type Moment =
  { readonly by: 'number' | 'time'; readonly epochMs: number } | { readonly by: 'tag'; readonly tag: string };

const FIRST_SNAPSHOT = 1;
const HINT = 'LATEST';
const HINT_BYTES = 32;

export class Branch {
  /** `lister` is the way to the store for whatever a commit can change. */
  constructor(
    private readonly table: string,
    readonly source: PaimonSource,
    readonly metadata: MetadataStore,
    private readonly lister: ObjectStore,
    private readonly signal: AbortSignal,
  ) {}

  readonly schema = memoize(async (id: number): Promise<TableSchema> => {
    const file = await existingFile(this.lister, 'Paimon schema', this.schemaLocation(id), this.signal);
    return this.metadata.json(file, parseSchema, this.signal);
  });

  /** In ascending order. The hint is written after a commit, so it counts only when it is ahead of the listing. */
  readonly snapshotIds = memoize(async (): Promise<number[]> => {
    const { lister, signal } = this;
    const { ids, names } = await numberedIn(lister, this.source.home, 'snapshot', signal);
    // Some writers remove the hint before they write it anew.
    const hint = names.includes(HINT)
      ? await lister.read(this.path(`snapshot/${HINT}`), 0, HINT_BYTES, { signal }).catch(() => '')
      : '';
    const hinted = Number(/^\d{1,15}$/.exec(hint.toString().trim())?.[0]);
    return hinted > (ids.at(-1) ?? 0) ? [...ids, hinted] : ids;
  });

  /** Paimon gives a table no id, but its first schema holds the time at which it was made. */
  async tableId(): Promise<string> {
    const first = await this.schema(present(this.source.schemaIds[0], 'a schema'));
    return digestOf(`${this.source.root} ${first.digest}`);
  }

  schemaLocation(id: number): string {
    return this.path(`schema/schema-${id}`);
  }

  /** Nothing if there is none, or if it has expired. */
  snapshot(id: number | string): Promise<SnapshotRecord | undefined> {
    return this.record(`snapshot/snapshot-${id}`);
  }

  async other(name: string): Promise<Branch | undefined> {
    const { root } = this.source;
    const home = name === 'main' ? root : childOf(root, `branch/branch-${name}`);
    const source = name.includes('/') ? undefined : await locatePaimon(this.lister, home, this.signal);
    return source && new Branch(this.table, source, this.metadata, this.lister, this.signal);
  }

  /** A branch has its newest schema. Any one snapshot has the schema that it was committed with. */
  readonly choose = memoize(async (at?: TimeTravel): Promise<Chosen> => {
    const { snapshotFile } = this.source;
    if (!at) {
      if (!snapshotFile) return this.head();
      const tag = /\/tag\/tag-([^/]+)$/.exec(snapshotFile)?.[1];
      return this.past(await this.required(snapshotFile), tag === undefined ? undefined : { by: 'tag', tag });
    }
    if ('epochMs' in at) {
      const { epochMs } = at;
      const record = (await this.currentAt(epochMs)) ?? this.lacks(snapshotAt(epochMs));
      return this.past(record, { by: 'time', epochMs });
    }
    const { version } = at;
    if (typeof version === 'bigint')
      return this.past((await this.snapshot(`${version}`)) ?? this.lacks(`snapshot ${version}`));
    const tagged = version.includes('/') ? undefined : await this.record(`tag/tag-${version}`);
    if (tagged) return this.past(tagged, { by: 'tag', tag: version });
    const branch = await this.other(version);
    if (branch) return branch.choose();
    const numbered = /^\d+$/.test(version) ? await this.snapshot(version) : undefined;
    return this.past(numbered ?? this.lacks(`branch, tag or snapshot ${version}`));
  });

  /**
   * What this branch gives to a read of another that falls back on it. As in Paimon, a snapshot that was picked by its number
   * and is older than all of these goes with the first.
   */
  async matching(moment: Moment | undefined): Promise<Chosen> {
    const head = await this.head();
    if (!moment || !head.record) return head;
    const lacks = (what: string): never => {
      throw new NunatakError('NOT_FOUND', `The scan.fallback-branch of ${this.table} has no ${what}`);
    };
    if (moment.by === 'tag')
      return { ...head, record: (await this.record(`tag/tag-${moment.tag}`)) ?? lacks(`tag ${moment.tag}`) };
    const current = await this.currentAt(moment.epochMs);
    if (current) return { ...head, record: current };
    const first = (await this.snapshot(FIRST_SNAPSHOT)) ?? lacks(snapshotAt(moment.epochMs));
    return { ...head, record: moment.by === 'number' ? first : undefined };
  }

  private async head(): Promise<Chosen> {
    const newest = present(this.source.schemaIds.at(-1), 'a schema');
    const [ids] = await Promise.all([this.snapshotIds(), this.schema(newest)]);
    const record = ids.length > 0 ? await this.required(this.path(`snapshot/snapshot-${ids.at(-1)}`)) : undefined;
    // The schemas were listed first, and another may have come since.
    return { branch: this, schema: await this.schema(Math.max(newest, record?.schemaId ?? 0)), record };
  }

  private async past(
    record: SnapshotRecord,
    moment: Moment = { by: 'number', epochMs: record.timeMillis },
  ): Promise<Chosen> {
    return { branch: this, schema: await this.schema(record.schemaId), record, moment };
  }

  private async currentAt(epochMs: number): Promise<SnapshotRecord | undefined> {
    const ids = await this.snapshotIds();
    let found: SnapshotRecord | undefined;
    for (let [low, high] = [0, ids.length]; low < high;) {
      const middle = (low + high) >> 1;
      // Snapshots expire from the oldest on.
      const record = await this.snapshot(present(ids[middle], 'a snapshot'));
      if (record && record.timeMillis > epochMs) high = middle;
      else [found, low] = [record, middle + 1];
    }
    return found;
  }

  private async record(path: string): Promise<SnapshotRecord | undefined> {
    const file = await this.lister.file(this.path(path), this.signal);
    return file && this.metadata.json(file, parseSnapshot, this.signal);
  }

  private async required(location: string): Promise<SnapshotRecord> {
    const file = await existingFile(this.lister, 'Paimon snapshot', location, this.signal);
    return this.metadata.json(file, parseSnapshot, this.signal);
  }

  private path(path: string): string {
    return childOf(this.source.home, path);
  }

  private lacks(what: string): never {
    throw new NunatakError('NOT_FOUND', `${this.table} has no ${what}. "${this.table}$snapshots" lists what it has`);
  }
}

function snapshotAt(epochMs: number): string {
  return `snapshot that was current at ${new Date(epochMs).toJSON() ?? epochMs}`;
}
