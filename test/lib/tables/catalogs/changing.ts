/** Changes catalogs below SQL, where a test chooses each job's id and the order of its steps. */
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ANONYMOUS, type Principal } from '../../../../lib/access/principal.js';
import { MemoryBudget } from '../../../../lib/cache/budget/memory-budget.js';
import { MetadataSupplies } from '../../../../lib/cache/metadata-supplies.js';
import { Mirror } from '../../../../lib/storage/mirror.js';
import { Stores } from '../../../../lib/storage/stores.js';
import { CatalogSet } from '../../../../lib/tables/catalogs/catalog-set.js';
import type { IfExists } from '../../../../lib/tables/catalogs/catalog-writer.js';
import type { CatalogConfig } from '../../../../lib/tables/catalogs/catalog.js';
import { findTables } from '../../../../lib/tables/catalogs/find-tables.js';
import { Lake } from '../../../../lib/tables/catalogs/lake.js';
import { remoteCatalogs } from '../../../../lib/tables/catalogs/remote-catalogs.js';
import type { FileTables } from '../../../../lib/tables/files/file-table.js';
import { IcebergTables } from '../../../../lib/tables/iceberg/iceberg-tables.js';
import { PaimonTables } from '../../../../lib/tables/paimon/paimon-tables.js';
import type { WritableTable } from '../../../../lib/tables/iceberg/writing/writable-table.js';
import { MemoryState } from '../../../support/links.js';
import { stateFolder } from '../../../support/warehouse.js';
import { expectFailure } from '../lake.js';

const { signal } = new AbortController();
const COLUMNS = [{ name: 'n', type: 'int', isRequired: false }];
const NO_FILES = { reopen: () => undefined, open: (name: unknown) => ({ name }) } as unknown as FileTables;
export const STRICT = { ifExists: false, ifNotExists: false, purge: false, cascade: false };
export const PURGE = { ...STRICT, purge: true };

/** `current` is the catalog and the schema that names begin in. */
export function changing(
  config: Partial<CatalogConfig>,
  current = { catalog: 'lake', schema: 'main' },
  stores = new Stores(),
) {
  const mirror = new Mirror(join(stateFolder(), 'mirror'), 2 ** 24);
  const memory = new MemoryBudget(2 ** 24);
  const formatOptions = { stores, mirror, supplies: new MetadataSupplies(), memory, pathMap: [] };
  const iceberg = new IcebergTables(formatOptions);
  const paimon = async () => new PaimonTables(formatOptions);
  const store = stores.for();
  const lake = new Lake({ tables: [], ...config }, store, { files: NO_FILES, iceberg: async () => iceberg, paimon });
  const formats = { files: NO_FILES, iceberg, paimon, store, pathMap: [] };
  const catalogs = [lake, ...remoteCatalogs(config.catalogs ?? [], formats, new MemoryState())];
  const set = (principal = ANONYMOUS) => new CatalogSet(catalogs, principal, {}, signal);
  const job = (id: string = randomUUID(), principal?: Principal) => set(principal).changes(current, { id, signal });
  const find = async (name: string) =>
    (await findTables(set(), [{ path: name.split('.'), where: () => '' }], current))[0]!;

  /** Writes a file that claims so many rows, and gives the step that commits it. */
  async function write(table: WritableTable, rows: number, id: string = randomUUID()) {
    const [{ dataFolder }, name] = [table.layout, `${randomUUID()}.parquet`];
    await store.put(dataFolder.location + name, Buffer.from('PAR1'));
    const file = { path: dataFolder.recorded + name, size: 4, rows, columns: [], splitOffsets: [], partition: [] };
    return () =>
      table.commit({ kind: 'rows', added: [{ ...file, content: 'data' }], rowsAffected: rows }, { id, signal });
  }
  const stage = async (name: string, ifExists: IfExists = 'fail', id?: string, properties = {}) =>
    (await job(id)).stageTable(name.split('.'), { columns: COLUMNS, partitionBy: [], properties }, ifExists);
  const open = async (name: string) => (await job()).openTable(name.split('.'));
  return {
    ...{ store, set, job, write, stage, open, find },
    async create(name: string, rows: number, ifExists?: IfExists, id: string = randomUUID()) {
      const table = await stage(name, ifExists, id);
      if (table && !table.commitOf(id)) await (await write(table, rows, id))();
    },
    insert: async (name: string, rows: number) => (await write(await open(name), rows))(),
    drop: async (name: string, options = STRICT, id?: string) =>
      (await (await job(id)).dropTable(name.split('.'), options)) !== undefined,
    undrop: async (name: string, id?: string) => (await job(id)).undropTable(name.split('.')),
    view: async (name: string, sql: string, ifExists: IfExists = 'fail', id?: string) =>
      (await job(id)).createView(name.split('.'), { sql, ...current, columns: COLUMNS, types: ['HUGEINT'] }, ifExists),
    vacuum: async (name: string) => (await open(name)).vacuum(0, new Set(), { id: randomUUID(), signal }),
    rows: async (name: string) => (await (await find(name)).snapshot({ signal, wantsStatistics: false })).rows,
    entries: (schema = current.schema) => set().reader(current.catalog).entries(schema),
    schemas: async () => (await set().reader(current.catalog).schemas()).sort(),
  };
}

export type Changing = ReturnType<typeof changing>;

/** What every kind of catalog must do. `begin` gives an empty one. */
export function behavesAsACatalog(begin: () => Promise<Changing>) {
  test('a table is not there until its first commit, and of two creations one wins', async () => {
    const it = await begin();
    const first = await it.write((await it.stage('t'))!, 1);
    expect(await it.entries()).toEqual([]);
    await expectFailure(it.rows('t'), 'INVALID_QUERY', 'does not exist');
    await it.create('t', 2);
    await expectFailure(first(), 'CONFLICT', 'exists');
    await expectFailure(it.create('T', 3), 'CONFLICT', 'already exists');
    await it.create('T', 4, 'keep');
    expect(await it.rows('t')).toBe(2);
    await it.create('T', 5, 'replace');
    await it.insert('t', 10);
    expect([await it.rows('t'), await it.entries()]).toEqual([15, [{ name: 't', isView: false }]]);
  });

  test('a drop frees the name, fails a write under way, and can be taken back', async () => {
    const it = await begin();
    await it.create('t', 1);
    const late = await it.write(await it.open('t'), 100);
    await it.drop('T');
    expect(await it.entries()).toEqual([]);
    expect(await it.drop('t', { ...STRICT, ifExists: true })).toBe(false);
    await expectFailure(it.drop('t'), 'INVALID_QUERY', 'does not exist');
    await it.create('t', 2);
    await expectFailure(late(), 'CONFLICT', 'dropped');
    await expectFailure(it.undrop('t'), 'CONFLICT', 'already exists');
    await it.drop('t');
    await it.undrop('T');
    await it.insert('t', 10);
    expect(await it.rows('t')).toBe(12);
  });

  test('a job that runs again does and undoes nothing', async () => {
    const it = await begin();
    for (const rows of [1, 2]) await it.create('t', rows, 'fail', 'create');
    await it.drop('t', STRICT, 'drop');
    expect(await it.drop('t', STRICT, 'drop')).toBe(true);
    await it.create('t', 3);
    await it.drop('t', STRICT, 'drop');
    expect(await it.rows('t')).toBe(3);
    await it.drop('t');
    await it.undrop('t', 'undrop');
    await it.undrop('t', 'undrop');
    await it.drop('t');
    await it.undrop('t', 'undrop');
    expect(await it.entries()).toEqual([]);
  });

  test('a purged table cannot be brought back', async () => {
    const it = await begin();
    await it.create('t', 1);
    await it.drop('t');
    await it.undrop('t');
    await it.drop('t', PURGE);
    await expectFailure(it.undrop('t'), 'NOT_FOUND', 'PURGE');
    await it.create('t', 2);
    expect(await it.rows('t')).toBe(2);
  });

  test('views are made, replaced and dropped, and share their names with tables', async () => {
    const it = await begin();
    for (let run = 0; run < 2; run++) await it.view('v', 'SELECT 1', 'fail', 'first');
    await expectFailure(it.view('v', 'SELECT 0'), 'CONFLICT', 'already exists');
    expect(await it.view('v', 'SELECT 0', 'keep')).toBe(false);
    await it.view('v', 'SELECT 2', 'replace');
    await it.view('v', 'SELECT 1', 'replace', 'first');
    expect((await it.find('v')).view).toMatchObject({ sql: 'SELECT 2', schema: 'main' });
    expect(await it.entries()).toEqual([{ name: 'v', isView: true }]);
    await expectFailure(it.open('v'), 'UNSUPPORTED', 'it is a view');
    await expectFailure(it.drop('v'), 'INVALID_QUERY', 'DROP VIEW');
    await expectFailure(it.create('v', 1, 'replace'), 'INVALID_QUERY', 'it is a view');
    await (await it.job()).dropView(['v'], STRICT);
    await it.create('v', 1);
    expect(await it.entries()).toEqual([{ name: 'v', isView: false }]);
    await expectFailure(it.view('v', 'SELECT 1', 'replace'), 'INVALID_QUERY', 'it is a table');
    await expectFailure((await it.job()).dropView(['v'], STRICT), 'INVALID_QUERY', 'DROP TABLE');
  });

  test('a schema can be empty, and is dropped only when it is or with CASCADE', async () => {
    const it = await begin();
    await expectFailure(it.create('s.t', 1), 'INVALID_QUERY', 'Schema s does not exist');
    for (let run = 0; run < 2; run++) await (await it.job('same')).createSchema(['s'], STRICT);
    await expectFailure((await it.job()).createSchema(['S'], STRICT), 'CONFLICT', 'already exists');
    expect(await it.schemas()).toEqual(['main', 's']);
    await it.create('S.t', 1);
    await it.view('s.v', 'SELECT 1');
    await expectFailure((await it.job()).dropSchema(['s'], STRICT), 'CONFLICT', 'not empty');
    await (await it.job()).dropSchema(['s'], { ...STRICT, cascade: true });
    expect(await it.schemas()).toEqual(['main']);
    await expectFailure((await it.job()).dropSchema(['s'], STRICT), 'INVALID_QUERY', 'does not exist');
  });
}
