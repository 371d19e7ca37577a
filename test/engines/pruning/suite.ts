import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Random } from '../../differential/random.js';
import { type PyIceberg, startPyIceberg } from '../../infra/pyiceberg.js';
import { type DuckDb, openDuckDb } from '../../support/duckdb.js';
import { TableWriter } from '../../support/iceberg/table-writer.js';
import { describeWithMinio, startMinio } from '../../support/minio.js';
import { PLAN_SHAPES, startWarehouse, temporaryFolder, type Warehouse } from '../../support/warehouse.js';
import { describeWithInstalled } from '../programs.js';
import { randomCondition, TIME_ZONES } from './conditions.js';
import { type Column, COLUMNS, constant, randomRows, shapeOf, VERSION_3_COLUMNS } from './rows.js';

const ROWS = 48;

/** A table's specs, in the order in which it has them. Each gets an equal share of the rows. */
type Layout = string[][];

const LAYOUTS: Layout[] = [
  [[]],
  [['i', 'b']],
  [['nested.i'], ['truncate[1](nested.s)'], ['day(nested.tz)']],
  [['s'], ['tz'], ['d', 'dt']],
  [['bytes'], ['t'], ['l', 'ts'], ['wide']],
  [['bucket[4](i)', 'bucket[3](s)']],
  [['bucket[5](l)'], ['bucket[4](d)'], ['bucket[3](wide)', 'bucket[2](bytes)']],
  [['bucket[4](dt)'], ['bucket[3](ts)', 'bucket[3](tz)'], ['bucket[4](u)']],
  [['truncate[10](i)'], ['truncate[1000](l)'], ['truncate[50](d)']],
  [['truncate[2](s)'], ['truncate[17](s)'], ['truncate[1](bytes)']],
  [['year(tz)'], ['month(tz)'], ['day(tz)'], ['hour(tz)']],
  [['hour(ts)'], ['day(ts)'], ['month(ts)'], ['year(ts)']],
  [['day(dt)'], [], ['month(dt)'], ['year(dt)']],
];

/** PyIceberg cannot write these. */
const OTHER_LAYOUTS: Layout[] = [[['x'], ['f'], ['u'], ['bucket[3](t)']], [['void(i)', 'day(tz)', 'bucket[2](tz)']]];
const VERSION_3_LAYOUTS: Layout[] = [[['hour(ns)'], ['bucket[4](ns)'], ['ns'], ['month(ns)']]];

/** Some writers round negative numbers and early times the other way, or overflow. Zero has two signs, and NaN no order. */
const HAS_OTHER_PLACES = /^(-|19|0001|2147|9223|0\.0$|inf|nan)/;

const titleOf = (layout: Layout) => layout.map((spec) => spec.join(' and ') || 'nothing').join(', then ');
const sourcesOf = (layout: Layout) => layout.flat().map((term) => term.replace(/.*\(|\)/g, ''));

/** Random conditions on tables of awkward values must keep the rows for which plain DuckDB computes them to be true. */
export function describePruning(seed: number, conditionsPerTable: number) {
  const folder = temporaryFolder();
  const lake = join(folder.path, 'lake');
  let duckDb: DuckDb;
  let warehouse: Warehouse;
  let tables = 0;

  beforeAll(async () => {
    duckDb = await openDuckDb();
    await duckDb.write(join(lake, 'first.parquet'), 'SELECT 1');
    warehouse = await startWarehouse({ lake });
  });
  afterAll(async () => {
    duckDb.close();
    await warehouse.stop().finally(folder.remove);
  });

  async function newRows(title: string, columns: Record<string, Column>) {
    const random = new Random([...title].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) | 0, seed));
    const rows = randomRows(random, columns, ROWS);
    await duckDb.answer(`SET TimeZone = 'UTC'; CREATE OR REPLACE TABLE rows AS ${rows}`);
    return { name: `t${tables++}`, random, rows, columns };
  }

  /** Returns how many of the conditions skipped files, and how many skipped manifests. */
  async function tryConditions(
    { name, random, columns }: Awaited<ReturnType<typeof newRows>>,
    favoured: string[],
    on = warehouse,
  ) {
    const skipped = { files: 0, manifests: 0 };
    const wrong = [];
    for (let round = 0; round < conditionsPerTable; round++) {
      const condition = randomCondition(random, columns, favoured);
      const settings = { time_zone: random.pick(TIME_ZONES), ...(random.chance(0.2) && PLAN_SHAPES.partitioned) };
      // As a column, and not a filter, the condition is out of the reach of DuckDB's own pruning.
      const computed = await duckDb.answer(
        `SET TimeZone = '${settings.time_zone}'; SELECT id, ${condition} FROM rows ORDER BY id`,
      );
      const expected = computed.rows.filter(([, holds]) => holds).map(([id]) => id);
      const { rows, stats } = await on.query(`SELECT id FROM ${name} WHERE ${condition} ORDER BY id`, settings);
      if (`${rows}` !== `${expected}`) wrong.push({ condition, settings, got: `${rows}`, expected: `${expected}` });
      if (expected.length === 0) continue;
      skipped.files += Number(stats.filesScanned < stats.filesTotal);
      skipped.manifests += Number(stats.manifestsOpened < stats.manifestsTotal);
    }
    expect(wrong).toEqual([]);
    return skipped;
  }

  describe(`pruning changes no result, with seed ${seed}`, () => {
    const cases = [
      ...[...LAYOUTS, ...OTHER_LAYOUTS].map((layout, at) => ({ layout, version: at % 3 === 2 ? 1 : 2 }) as const),
      ...VERSION_3_LAYOUTS.map((layout) => ({ layout, version: 3 }) as const),
    ].map((item) => ({ ...item, title: titleOf(item.layout) }));

    it.each(cases)('of a version $version table partitioned by $title', async ({ layout, version, title }) => {
      const data = await newRows(title, version === 3 ? VERSION_3_COLUMNS : COLUMNS);
      const table = new TableWriter(join(lake, data.name), { version, columns: shapeOf(data.columns) });
      const share = ROWS / layout.length;
      for (const [at, spec] of layout.entries()) {
        table.changeSpec(spec);
        const files = await table.dataFiles(`${data.rows} LIMIT ${share} OFFSET ${at * share}`, { rowsPerFile: 4 });
        // Statistics are optional, each on its own.
        for (const file of files) {
          const names = [
            'null_value_counts',
            'nan_value_counts',
            'value_counts',
            'lower_bounds',
            'upper_bounds',
          ] as const;
          for (const name of names) if (data.random.chance(0.1)) file[name] = null;
        }
        table.commit({ add: files, filesPerManifest: 2 });
      }
      const skipped = await tryConditions(data, sourcesOf(layout));
      // Few conditions fit some layouts, and a run in which none did would show nothing.
      for (let more = 0; more < 12 && skipped.manifests === 0 && sourcesOf(layout).length > 0; more++) {
        const { files, manifests } = await tryConditions(data, sourcesOf(layout));
        Object.assign(skipped, { files: skipped.files + files, manifests });
      }
      expect(skipped.files).toBeGreaterThan(0);
      if (sourcesOf(layout).length > 0) expect(skipped.manifests).toBeGreaterThan(0);
    });

    const terms = new Set(cases.flatMap(({ layout }) => layout.flat()).filter((term) => !term.startsWith('void')));
    it.each([...terms])('and %s alone leads from a value to its one file', async (term) => {
      const [source] = sourcesOf([[term]]) as [string];
      const { type, values } = VERSION_3_COLUMNS[source]!;
      const column = { type, values: values.filter((value) => !HAS_OTHER_PLACES.test(value)) };
      const { name, random, rows } = await newRows(term, { [source]: column });
      const columns = shapeOf({ [source]: column });
      const table = new TableWriter(join(lake, name), { version: 3, columns, partitionBy: [term] });
      const files = await table.dataFiles(rows);
      const withoutBounds = files.map((file) => ({ ...file, lower_bounds: null, upper_bounds: null }));
      table.commit({ add: withoutBounds, filesPerManifest: 1 });
      const present = await duckDb.answer(
        `SELECT DISTINCT ${source}::VARCHAR AS text FROM rows WHERE text NOTNULL ORDER BY 1`,
      );
      for (const [text] of random.some(present.rows, 2, 2)) {
        const condition = `${source} = ${constant(column, text as string)}`;
        const { rows, stats } = await warehouse.query(`SELECT id FROM ${name} WHERE ${condition} ORDER BY id`);
        expect(rows).toEqual((await duckDb.answer(`SELECT id FROM rows WHERE ${condition} ORDER BY id`)).rows);
        expect(stats.filesScanned, condition).toBe(1);
        // The manifest list's bounds on text may have been cut short, so a manifest of the value's prefix is opened too.
        expect(stats.manifestsOpened, condition).toBeLessThanOrEqual(type === 'string' ? 2 : 1);
      }
    });
  });

  describeWithInstalled(['python'], `pruning changes no result of PyIceberg's tables, with seed ${seed}`, () => {
    const source = join(folder.path, 'rows.parquet');
    let python: PyIceberg;
    beforeAll(async () => void (python = await startPyIceberg({ lake })));
    afterAll(() => python.stop());

    it.each(LAYOUTS.map((layout) => ({ layout, title: titleOf(layout) })))('by $title', async ({ layout, title }) => {
      const data = await newRows(`PyIceberg ${title}`, COLUMNS);
      await duckDb.write(source, 'FROM rows');
      const code = `
        rows = pq.read_table(source)
        table = create(catalog, name, rows.schema, properties={"write.parquet.row-group-limit": "2"})
        share = len(rows) // len(layout)
        for at, terms in enumerate(layout):
            replace_spec(table, terms)
            append_in_parts(table, rows.slice(at * share, share), 2 if terms else share // 4)`;
      await python.run(code, { source, name: data.name, layout });
      expect((await tryConditions(data, sourcesOf(layout))).files).toBeGreaterThan(0);
    });

    /** Its files have row groups of four rows, with pages of one. */
    async function addIndexedFiles(title: string) {
      // PyIceberg cannot add a file that has a UUID column.
      const columns = Object.entries(COLUMNS).filter(([, { type }]) => type !== 'uuid');
      const data = await newRows(title, Object.fromEntries(columns));
      await duckDb.write(source, 'FROM rows');
      const code = `
        rows = pq.read_table(source)
        table = create(catalog, name, rows.schema)
        paths = [f"{table.location()}/{first}.parquet" for first in range(0, len(rows), 16)]
        for at, path in enumerate(paths):
            pq.write_table(rows.slice(at * 16, 16), path, row_group_size=4, write_page_index=True, write_batch_size=1,
                           data_page_size=1, use_dictionary=False, store_decimal_as_integer=True)
        table.add_files(paths)`;
      await python.run(code, { source, name: data.name });
      return data;
    }

    it('of added files that have page indexes', async () => {
      await tryConditions(await addIndexedFiles('on disk'), []);
    });

    describeWithMinio('on S3, where what is skipped is not fetched', () => {
      it('of added files that have page indexes', async () => {
        const data = await addIndexedFiles('on S3');
        const minio = await startMinio();
        onTestFinished(minio.stop);
        const bucket = await minio.makeBucket('lake');
        await minio.upload(join(lake, data.name), `${bucket}/${data.name}`);
        const remote = await startWarehouse({ lake: bucket, stores: minio.stores() });
        await tryConditions(data, [], remote).finally(remote.stop);
      });
    });
  });
}
