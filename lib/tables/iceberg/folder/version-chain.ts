import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { stringify } from 'lossless-json';
import { present } from '../../../basics/collections.js';
import { errorBody, NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import { childOf } from '../../../storage/locations.js';
import type { StoredObject } from '../../../storage/object-store.js';
import type { WritableStore } from '../../../storage/writable-store.js';
import type { IcebergTables } from '../iceberg-tables.js';
import { ENDINGS, HINT } from '../metadata/locate.js';
import { type Folder, type Head, readHead, readVersion, type Version } from './head.js';

const VERSION_FILE = /(?:^|\/)metadata\/v([1-9]\d{0,14})((?:\.gz)?\.metadata\.json(?:\.gz)?)$/;
const MOST_HINTS = 8;

/** The number of a `metadata/vN.metadata.json`. Any other metadata file is committed in some catalog. */
export function versionNumber(location: string): number | undefined {
  const [, digits] = VERSION_FILE.exec(location) ?? [];
  return digits === undefined ? undefined : Number(digits);
}

/** A folder's versions. Whoever creates the next file has committed, so everything that happens to a name has one order. */
export class VersionChain implements Folder {
  constructor(
    readonly name: TableName,
    readonly location: string,
    readonly store: WritableStore,
    readonly iceberg: IcebergTables,
  ) {}

  head(signal: AbortSignal): Promise<Head> {
    return readHead(this, signal);
  }

  async version(number: number, signal: AbortSignal): Promise<Version | undefined> {
    for (const ending of ENDINGS) {
      const file = await this.store.file(this.pathOf(`v${number}${ending}`), signal);
      if (file) return readVersion(this, file, signal);
    }
    return undefined;
  }

  pathOf(metadataFile: string): string {
    return childOf(this.location, `metadata/${metadataFile}`);
  }

  numberAfter(file: StoredObject | undefined): number {
    if (!file) return 1;
    const number = versionNumber(file.location);
    if (number !== undefined) return number + 1;
    const why = `${file.location} was committed by a catalog, which would not see the change`;
    throw new NunatakError('UNSUPPORTED', `${this.name.name} is read-only: ${why}. Write to it through --catalog.`);
  }

  /** As `MetadataHome.swap`. It takes no signal, since a commit that has been sent must be waited for. */
  async append(after: StoredObject | undefined, json: unknown): Promise<'committed' | 'conflict' | 'unknown'> {
    const number = this.numberAfter(after);
    // Writers exclude each other only if they all choose one name.
    const [, , ending = '.metadata.json'] = VERSION_FILE.exec(after?.location ?? '') ?? [];
    const text = Buffer.from(present(stringify(json), 'JSON'));
    const bytes = ending.includes('.gz') ? await promisify(gzip)(text) : text;
    try {
      if (!(await this.store.create(this.pathOf(`v${number}${ending}`), bytes))) return 'conflict';
    } catch (error) {
      if (['UNAVAILABLE', 'INTERNAL'].includes(errorBody(error).code)) return 'unknown';
      throw error;
    }
    // Old versions are removed in order. If the one before is gone, the name may have been free only because it was removed too.
    if (after && !(await this.store.file(after.location).catch(() => undefined))) return 'unknown';
    await this.hint(number, ending).catch(() => undefined);
    return 'committed';
  }

  /** Some readers trust the hint, so a writer that may have overwritten a later one's puts it right. */
  private async hint(committed: number, ending: string): Promise<void> {
    for (let number = committed, count = 0; count < MOST_HINTS; count++) {
      await this.store.put(this.pathOf(HINT), Buffer.from(`${number}`));
      const written = number;
      while (await this.store.file(this.pathOf(`v${number + 1}${ending}`))) number++;
      if (number === written) return;
    }
  }
}
