/** Finds a table's current metadata file where there is no catalog to ask. */
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { groupBy, present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import { childOf } from '../../../storage/locations.js';
import type { ObjectStore, StoredObject } from '../../../storage/object-store.js';
import { existingFile } from '../../../storage/whole-files.js';
import type { TableMetadata } from './table-metadata.js';

export const METADATA_FILE = /[./]metadata\.json(\.gz)?$/;
export const ENDINGS = ['.metadata.json', '.gz.metadata.json', '.metadata.json.gz'];
/** `vN` is committed by creating the file. `N-uuid` is written first, and committed in a catalog. */
const NUMBERED = /^(?:v(\d+)(?:\.|$)|(\d+)-)/;
export const HINT = 'version-hint.text';
/** A folder beside the metadata files, which Nunatak makes before it writes any file of a new table. */
export const NOTES = '.nunatak';
const HINT_BYTES = 256;
/** A hint that is further behind than this is no help. */
const MOST_PROBES = 8;
const MOST_RIVALS = 200;

interface Candidate {
  readonly name: string;
  readonly number: number;
}

/** The folder holds files of a table that is being created, or whose creation failed. They are nobody's rows. */
export class NotCommitted extends NunatakError {
  constructor(folder: string) {
    super('NOT_FOUND', `${folder} is of a table that has not been committed`);
  }
}

export class Locator {
  constructor(
    private readonly store: ObjectStore,
    private readonly read: (file: StoredObject, signal: AbortSignal) => Promise<TableMetadata>,
    /** By the names in a folder, which hold UUIDs and so stand for the contents. */
    private readonly settled = new LRUCache<string, string>({ max: 1000 }),
  ) {}

  /** The same, with another way to the store. */
  through(store: ObjectStore): Locator {
    return new Locator(store, this.read, this.settled);
  }

  async locate(location: string, signal: AbortSignal): Promise<StoredObject | undefined> {
    if (METADATA_FILE.test(location)) return this.store.file(location, signal);
    const found = await this.store.stat(childOf(location, 'metadata/'), signal);
    if (!found || !('folder' in found)) return undefined;
    const { folder } = found;
    const hint = await this.hint(folder, signal);
    return (hint && (await this.byHint(folder, hint, signal))) || this.byListing(folder, hint, signal);
  }

  /** The stem of the file that the hint names. Writers change it after they commit, so it may be behind, or half written. */
  private async hint(folder: string, signal: AbortSignal): Promise<string | undefined> {
    const file = await this.store.file(childOf(folder, HINT), signal);
    const text = file && (await this.store.read(file.location, 0, HINT_BYTES, { signal })).toString().trim();
    if (!text || !/^[\w.-]+$/.test(text)) return undefined;
    return text.replace(/(\.gz)?\.metadata\.json(\.gz)?$/, '').replace(/^0*(?=\d+$)/, 'v');
  }

  private async byHint(folder: string, stem: string, signal: AbortSignal): Promise<StoredObject | undefined> {
    const withStem = async (name: string): Promise<StoredObject | undefined> => {
      const files = ENDINGS.map((ending) => this.store.file(childOf(folder, name + ending), signal));
      return (await Promise.all(files)).find(Boolean);
    };
    let current = await withStem(stem);
    if (!/^v\d+$/.test(stem)) return current;
    for (let ahead = 1; current && ahead <= MOST_PROBES; ahead++) {
      const next = await withStem(`v${numberOf(stem) + ahead}`);
      if (!next) return current;
      current = next;
    }
    return undefined;
  }

  private async byListing(
    folder: string,
    hint: string | undefined,
    signal: AbortSignal,
  ): Promise<StoredObject | undefined> {
    const children = (await this.store.children(folder, signal)).map(({ name }) => name).sort();
    const names = children.filter((name) => METADATA_FILE.test(name) && !name.startsWith('.'));
    if (names.length === 0) {
      if (children.includes(NOTES) && hint === undefined) throw new NotCommitted(folder);
      // Read as plain Parquet, its data files would give deleted rows too.
      if (!children.some((name) => name === HINT || /^snap-.*\.avro$|-m\d+\.avro$/.test(name))) return undefined;
      throw new NunatakError('BAD_DATA', `${folder} is an Iceberg table's, but has no file named *.metadata.json`);
    }
    const name = names.length === 1 ? present(names[0], 'a name') : await this.choose(folder, names, signal);
    // A hint is never ahead, so to go back would be to lose a commit.
    const isLost = hint !== undefined && numberOf(hint) > numberOf(name);
    return this.existing(childOf(folder, isLost ? `${hint}.metadata.json` : name), signal);
  }

  private existing(location: string, signal: AbortSignal): Promise<StoredObject> {
    return existingFile(this.store, 'Iceberg metadata file', location, signal);
  }

  private async choose(folder: string, names: string[], signal: AbortSignal): Promise<string> {
    const candidates = names
      .map((name) => ({ name, number: numberOf(name) }))
      .filter(({ number }) => !Number.isNaN(number))
      .sort((a, b) => b.number - a.number);
    const styles = [...groupBy(candidates, ({ name }) => name.startsWith('v')).values()];
    const [highest] = candidates;
    if (!highest) throw unclear(folder, names, 'their names have no version numbers');
    if (styles.length > 1) throw unclear(folder, styles.map(headOf), 'they were committed in different ways');

    const rivals = [...groupBy(candidates, ({ number }) => number).values()]
      .filter((group, rank) => rank === 0 || group.length > 1)
      .flat()
      .slice(0, MOST_RIVALS);
    if (rivals.length === 1) return highest.name;
    const key = createHash('sha256')
      .update([folder, ...names].join('\0'))
      .digest('hex');
    const name = this.settled.get(key) ?? (await this.settle(folder, rivals, signal));
    this.settled.set(key, name);
    return name;
  }

  /** Files with one number come from commits that failed, or from a table that was dropped and made again in its folder. */
  private async settle(folder: string, rivals: Candidate[], signal: AbortSignal): Promise<string> {
    const read: (Candidate & { uuid?: string | null; time: number })[] = [];
    for (const rival of rivals) {
      const { json } = await this.read(await this.existing(childOf(folder, rival.name), signal), signal);
      read.push({ ...rival, uuid: json['table-uuid'], time: json['last-updated-ms'] ?? 0 });
    }
    const tables = [...groupBy(read, ({ uuid }) => uuid).values()];
    tables.sort(([a], [b]) => (b?.time ?? 0) - (a?.time ?? 0));
    const [head, next] = present(tables[0], 'a table');
    if (head?.number === 0 && tables.length > 1) {
      throw unclear(folder, tables.map(headOf), 'the table was made again, or an attempt to make it again failed');
    }
    if (head && head.number === next?.number) {
      throw unclear(folder, [head.name, next.name], 'one of them is from a commit that failed');
    }
    return present(head, 'a file').name;
  }
}

/** NaN for a name that has none. */
function numberOf(name: string): number {
  return Number(NUMBERED.exec(name)?.slice(1).join(''));
}

function headOf([first]: readonly Candidate[]): string {
  return present(first, 'a file').name;
}

function unclear(folder: string, names: readonly string[], why: string): NunatakError {
  return new NunatakError(
    'BAD_DATA',
    `Cannot tell which of ${names.slice(0, 3).join(' and ')} in ${folder} is current: ${why}. ` +
      'Use its catalog, or name the metadata file with --table.',
  );
}
