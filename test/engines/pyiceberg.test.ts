import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { type PyIceberg, startPyIceberg } from '../infra/pyiceberg.js';
import { type DuckDb, expectSameAnswer, literal, openDuckDb } from '../support/duckdb.js';
import { PLAN_SHAPES, startWarehouse, temporaryFolder, type Warehouse } from '../support/warehouse.js';
import { describeWithInstalled } from './programs.js';

const EVERY_TYPE = `SELECT
    i AS id, i % 2 = 0 AS flag, (i * 1000 - 3000)::INTEGER AS small, (i - 3) * 3000000000000000001 // 7 AS large,
    [0.1, -0.0, 'nan'::FLOAT, '-inf'::FLOAT][i]::FLOAT AS single, i / 7 AS double,
    (i / 8 - 1)::DECIMAL(9, 3) AS price, (i * 1e12 / 7)::DECIMAL(18, 4) AS total, (-i * 1e20)::DECIMAL(38, 10) AS wide,
    DATE '1969-12-29' + i::INTEGER AS day, TIME '23:59:59.999997' + to_microseconds(i) AS time,
    TIMESTAMP '1969-12-31 23:59:59.999997' + to_microseconds(i) AS local, to_timestamp(i * 4e8 - 1e9) AS instant,
    nullif(repeat('é😀', i), '') AS text, md5(i::VARCHAR)::UUID AS key, unhex(md5(i::VARCHAR)[:2 * i]) AS bytes,
    if(i = 1, NULL, {x: i, within: {tags: ['a', NULL], since: DATE '2020-01-01'}}) AS point,
    [{n: n, words: map {'k' || n: [n]}} FOR n IN range(i % 3)] AS items,
    if(i = 2, NULL, map {i::INTEGER: 1.5::DECIMAL(4, 1)}) AS prices,
    i AS "Odd name.with ""quotes"""
  FROM range(6) t(i)`;

const orders = (first: number, end: number) => `SELECT
    i::INTEGER AS id, ['north', 'south', 'a/b=c d', NULL][1 + i % 4] AS region, TIMESTAMP '2023-12-30' + to_hours(i * 7) AS placed,
    (i * 1.25)::DECIMAL(7, 2) AS amount, (i / 4)::FLOAT AS weight, {city: 'c' || i % 3, zip: i::INTEGER} AS address,
    [{sku: 's' || i, count: i::INTEGER}] AS lines
  FROM range(${first}, ${end}) t(i)`;

describeWithInstalled(['python'], 'a table that PyIceberg writes', () => {
  const folder = temporaryFolder();
  const lake = join(folder.path, 'lake');
  let python: PyIceberg;
  let duckDb: DuckDb;
  let warehouse: Warehouse;

  beforeAll(async () => {
    mkdirSync(lake);
    [python, duckDb, warehouse] = await Promise.all([startPyIceberg({ lake }), openDuckDb(), startWarehouse({ lake })]);
  });
  afterAll(async () => {
    duckDb.close();
    await Promise.all([python.stop(), warehouse.stop()]).finally(folder.remove);
  });

  /** Runs Python code in which `rows` holds a query's rows. */
  async function withRows<T>(query: string, code: string, variables = {}) {
    const source = join(folder.path, 'rows.parquet');
    await duckDb.write(source, query);
    await python.run('rows = pq.read_table(source)', { source });
    return python.run<T>(code, variables);
  }

  async function expectAnswer(sql: string, reference: string) {
    const expected = await duckDb.answer(reference);
    for (const shape of [PLAN_SHAPES.oneTask, PLAN_SHAPES.partitioned]) {
      expectSameAnswer(await warehouse.query(sql, shape), expected);
    }
  }

  /** `sql` must give what PyIceberg reads from the variable `table`, with these arguments to its `scan`. */
  async function expectItsOwnAnswer(sql: string, scan = '') {
    const target = join(folder.path, 'answer.parquet');
    await python.run(`pq.write_table(table.scan(${scan}).to_arrow(), target)`, { target });
    await expectAnswer(sql, `FROM read_parquet(${literal(target)})`);
  }

  it.each([
    { version: '1', codec: 'gzip', manifests: 'uncompressed' },
    { version: '2', codec: 'zstd', manifests: 'gzip' },
    { version: '2', codec: 'snappy', manifests: 'zstd' },
  ])('keeps every type in version $version, with $codec data and $manifests manifests', async (form) => {
    const name = `types_${form.codec}`;
    const properties = {
      'format-version': form.version,
      'write.parquet.compression-codec': form.codec,
      'write.avro.compression-codec': form.manifests.replace('uncompressed', 'null'),
    };
    const code = 'append_in_parts(create(catalog, name, rows.schema, properties=properties), rows, 2)';
    await withRows(EVERY_TYPE, code, { name, properties });
    await expectAnswer(`FROM ${name}`, EVERY_TYPE);
  });

  it('keeps fixed-length binary, as a column and as a partition', async () => {
    await python.run(`
      rows = pa.table({"code": pa.array([b"\\x00\\xff", b"ab", None], pa.binary(2))})
      table = create(catalog, "codes", rows.schema, ["code"])
      table.append(rows)`);
    await expectItsOwnAnswer('FROM codes');
    expect((await warehouse.query("SELECT hex(code) FROM codes WHERE code < 'a'::BLOB")).rows).toEqual([['00FF']]);
  });

  it('has its columns and no rows before its first commit', async () => {
    await withRows(orders(0, 1), 'table = create(catalog, "unused", rows.schema, ["region"])');
    await expectAnswer('FROM unused', orders(0, 0));
  });

  it.each(['1', '2'])('follows overwrites and deletes in version %s, with manifests merged', async (version) => {
    const name = `changed_${version}`;
    const properties = {
      'format-version': version,
      'commit.manifest-merge.enabled': 'true',
      'commit.manifest.min-count-to-merge': '2',
    };
    await withRows(orders(0, 40), 'table = create(catalog, name, rows.schema, ["region"], properties)', {
      name,
      properties,
    });
    for (const change of [
      'append_in_parts(table, rows, 3)',
      'table.delete("id < 6")',
      `table.delete("region = 'south'")`,
      'table.overwrite(rows.slice(20, 3), "id >= 30")',
      'table.dynamic_partition_overwrite(rows.slice(3, 2))',
      'table.overwrite(rows.slice(0, 2))',
      'table.delete()',
    ]) {
      await python.run(change);
      await expectItsOwnAnswer(`FROM ${name}`);
      const count = await python.run<number>('len(table.scan().to_arrow())');
      expect((await warehouse.query(`SELECT count(*) FROM ${name}`)).rows).toEqual([[`${count}`]]);
    }
  });

  it('follows columns that are renamed, swapped, widened, moved, dropped and added again', async () => {
    const first = await withRows<string>(
      orders(0, 8),
      `
      table = create(catalog, "evolved", rows.schema, ["truncate[4](id)"])
      table.append(rows)
      first = str(table.current_snapshot().snapshot_id)
      for change in [
          lambda update: update.rename_column("region", "swap").rename_column("address.city", "town"),
          lambda update: update.rename_column("placed", "region").rename_column("lines.element.sku", "item"),
          lambda update: update.rename_column("swap", "placed").delete_column("address.zip"),
          lambda update: update.add_column(("address", "zip"), types.StringType()),
          lambda update: update.add_column(("lines", "note"), types.StringType()).add_column("extra", types.DateType()),
          lambda update: update.update_column("id", types.LongType()).update_column("weight", types.DoubleType()),
          lambda update: update.update_column("amount", types.DecimalType(20, 2)).move_first("weight"),
          lambda update: update.update_column("lines.element.count", types.LongType()),
      ]:
          change(table.update_schema()).commit()
      first`,
    );
    const newRow = `SELECT 0.1::DOUBLE AS weight, 5000000000 AS id, 'west' AS placed, TIMESTAMP '2025-01-01' AS region,
      1e17::DECIMAL(20, 2) AS amount, {town: 't', zip: 'z'} AS address, [{item: 'i', count: 5000000000, note: 'n'}] AS lines,
      DATE '2025-01-02' AS extra`;
    await withRows(newRow, 'table.append(rows)');
    const all = `${newRow} UNION ALL
      SELECT weight, id, region, placed, amount, {town: address.city, zip: NULL}, [{item: 's' || id, count: id, note: NULL}], NULL
      FROM (${orders(0, 8)})`;
    for (const filter of [
      'true',
      'id = 5',
      'id > 7',
      'weight > 1.3',
      'amount < 3',
      "placed = 'north'",
      'extra IS NULL',
    ]) {
      await expectAnswer(`FROM evolved WHERE ${filter}`, `FROM (${all}) WHERE ${filter}`);
    }
    await expectAnswer(
      'SELECT id FROM evolved WHERE address.zip IS NULL',
      `SELECT id::BIGINT AS id FROM (${orders(0, 8)})`,
    );
    await expectAnswer(`FROM evolved AT (VERSION => ${first})`, orders(0, 8));
  });

  it.each(['1', '2'])(
    'finds the files that PyIceberg finds under each of its specs, in version %s',
    async (version) => {
      const name = `respecified_${version}`;
      const code = `
      table = create(catalog, name, rows.schema, properties={"format-version": version, "write.metadata.metrics.default": "none"})
      for at, terms in enumerate([[], ["month(placed)"], ["region", "bucket[3](id)"], ["truncate[500](amount)", "address.city"]]):
          replace_spec(table, terms)
          table.append(rows.slice(at * 10, 10))`;
      await withRows(orders(0, 40), code, { name, version });
      for (const filter of [
        "placed >= '2024-01-01T00:00:00'",
        "placed < '2024-01-01T00:00:00'",
        "region = 'a/b=c d'",
        'region IS NULL',
        'id IN (22, 25)',
        'amount >= 45.00',
      ]) {
        await expectAnswer(`FROM ${name} WHERE ${filter}`, `FROM (${orders(0, 40)}) WHERE ${filter}`);
        const files = await python.run('len(table.scan(row_filter=condition).plan_files())', { condition: filter });
        const { rows } = await warehouse.query(`EXPLAIN ESTIMATE FROM ${name} WHERE ${filter}`);
        expect({ filter, files: Number(rows[0]![1]) }).toEqual({ filter, files });
      }
    },
  );

  it('is read at a branch, a tag, a snapshot and a time, and after a rollback', async () => {
    const [second, secondMs] = await withRows<[string, number]>(
      orders(0, 40),
      `
      table = create(catalog, "history", rows.schema)
      append_in_parts(table, rows.slice(0, 30), 3)
      first, second, third = table.snapshots()
      table.manage_snapshots().create_tag(first.snapshot_id, "v1").commit()
      table.manage_snapshots().create_branch(second.snapshot_id, "audit").commit()
      table.append(rows.slice(35), branch="audit")
      [str(second.snapshot_id), second.timestamp_ms]`,
    );
    await expectAnswer('FROM history', orders(0, 30));
    await expectAnswer("FROM history AT (VERSION => 'v1')", orders(0, 10));
    await expectAnswer("FROM history AT (VERSION => 'audit')", `${orders(0, 20)} UNION ALL ${orders(35, 40)}`);
    await expectAnswer(`FROM history AT (VERSION => ${second})`, orders(0, 20));
    const at = (ms: number) => `FROM history AT (TIMESTAMP => TIMESTAMPTZ '${new Date(ms).toISOString()}')`;
    await expectAnswer(at(secondMs), orders(0, 20));
    await expectAnswer(at(secondMs - 1), orders(0, 10));
    await python.run('table.manage_snapshots().rollback_to_snapshot(first.snapshot_id).commit()');
    await expectAnswer('FROM history', orders(0, 10));
  });

  it('reads added files by the name mapping, also after renames', async () => {
    const code = `
      table = create(catalog, "migrated", rows.schema)
      pq.write_table(rows.slice(0, 5), f"{outside}/whole.parquet")
      pq.write_table(rows.slice(5, 5).select(["lines", "address", "id"]), f"{outside}/fewer.parquet")
      table.add_files([f"{outside}/whole.parquet", f"{outside}/fewer.parquet"])
      table.append(rows.slice(10))`;
    await withRows(orders(0, 15), code, { outside: folder.path });
    await expectItsOwnAnswer('FROM migrated');
    await python.run(`
      with table.update_schema() as update:
          update.rename_column("id", "key").rename_column("address.city", "town").rename_column("lines.element.sku", "item")`);
    await expectItsOwnAnswer('FROM migrated');
    await expectItsOwnAnswer('FROM migrated WHERE key > 3 AND amount IS NULL', '"key > 3 AND amount IS NULL"');
  });

  it('has the snapshots, files and partitions that PyIceberg lists', async () => {
    const code = `
      table = create(catalog, "listed", rows.schema, ["region"])
      append_in_parts(table, rows, 2)
      table.delete("id = 4")`;
    await withRows(orders(0, 20), code);
    for (const [lookup, columns] of Object.entries({
      snapshots: ['snapshot_id', 'parent_id', 'operation', 'manifest_list'],
      files: ['file_path', 'record_count', 'file_size_in_bytes'],
      partitions: ['record_count', 'file_count'],
    })) {
      const expected = await python.run<string[][]>(
        '[[str(row[name]) for name in columns] for row in getattr(table.inspect, lookup)().to_pylist()]',
        { lookup, columns },
      );
      const { rows } = await warehouse.query(`SELECT ${columns} FROM "listed$${lookup}"`);
      expect(rows.map((row) => row.map((value) => `${value ?? 'None'}`)).sort()).toEqual(expected.sort());
    }
  });
});
