import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { describeWithInstalled } from '../../engines/programs.js';
import { startTrino, type Trino } from '../../infra/trino.js';
import { expectSameAnswer, literal, openDuckDb } from '../../support/duckdb.js';
import { startFakeCatalog } from '../../support/rest-catalog.js';
import { startWarehouse, stateFolder } from '../../support/warehouse.js';
import { type Filter, readsWhatWeWrite } from './other-engine.js';

const TYPES: Record<string, string> = { FLOAT: 'REAL', TIME: 'TIME(6)', TIMESTAMP: 'TIMESTAMP(6)' };

function conditionOf({ column, operator, type, value }: Filter) {
  if (operator === 'IS NULL') return `${column} IS NULL`;
  if (type === 'BLOB') return `${column} ${operator} X'${value}'`;
  if (type === 'TIMESTAMPTZ') return `${column} ${operator} TIMESTAMP '${value.replace(/\+00$/, ' UTC')}'`;
  return `${column} ${operator} CAST(${literal(value)} AS ${TYPES[type] ?? type})`;
}

describeWithInstalled(['trino'], 'Trino', () => {
  let trino: Trino;
  let [tables, answers] = [0, 0];
  const current = () => `ours_${tables}`;

  beforeAll(async () => {
    trino = await startTrino();
  }, 600_000);
  afterAll(() => trino.stop());

  async function open(file: string) {
    tables++;
    const place = [current(), JSON.parse(readFileSync(file, 'utf8')).location, basename(file)].map(literal);
    await trino.query(`CALL system.register_table('main', ${place})`);
  }

  async function copy() {
    await trino.query(`CREATE TABLE answer_${++answers} AS SELECT * FROM ${current()}`);
    return join(trino.lake, `answer_${answers}`, 'data/*.parquet');
  }

  async function ids(filters: Filter[]) {
    const arms = filters.map((filter, at) => `SELECT ${at}, id FROM ${current()} WHERE ${conditionOf(filter)}`);
    const rows = await trino.query(arms.join(' UNION ALL '));
    return filters.map((_, at) => rows.filter(([arm]) => arm === at).map(([, id]) => id as number));
  }

  readsWhatWeWrite({ open, copy, ids });

  test('and we take turns at changing a table that it made', async () => {
    const catalog = await startFakeCatalog({ folder: stateFolder() });
    const [warehouse, duckDb] = await Promise.all([startWarehouse({ catalog: [['prod', catalog.url]] }), openDuckDb()]);
    onTestFinished(() => warehouse.stop().finally(catalog.stop).finally(duckDb.close));
    const ours = (sql: string) => warehouse.query(sql, { catalog: 'prod', schema: 'main' });
    await ours('CREATE SCHEMA main');
    const send = (path: string, init?: RequestInit) => fetch(`${catalog.url}/v1/namespaces/main/${path}`, init);

    // They share no catalog, so each is told of the other's latest metadata file.
    async function turnOfTrino(sql: string, plain = sql) {
      await trino.query(sql.replaceAll('#', current()));
      if (plain) await duckDb.answer(plain.replaceAll('#', 't'));
      const record = JSON.parse(readFileSync(join(trino.lake, current(), '.trinoSchema'), 'utf8'));
      await send('tables/t', { method: 'DELETE' });
      const file = record.parameters.metadata_location.replace(/^file:\/*/, '/');
      await send('register', { method: 'POST', body: JSON.stringify({ name: 't', 'metadata-location': file }) });
      expectSameAnswer(await ours('FROM t'), await duckDb.answer('FROM t'));
    }
    async function ourTurn(sql: string, plain = sql) {
      await ours(sql);
      if (plain) await duckDb.answer(plain);
      await open(((await (await send('tables/t')).json()) as Record<string, string>)['metadata-location']!);
      const right = await duckDb.answer('FROM t');
      expectSameAnswer(await duckDb.answer(`FROM read_parquet(${literal(await copy())})`), right);
      expect(right.rows.length).toBeGreaterThan(0);
    }

    const columns = '(id INTEGER, region VARCHAR, placed DATE, amount DECIMAL(9,2))';
    const values = (first: number) =>
      `VALUES ${Array.from({ length: 20 }, (_, at) => `(${first + at}, 'r${at % 3}', DATE '19${60 + at}-06-01', ${at}.25)`)}`;
    tables++;
    await turnOfTrino(
      `CREATE TABLE # ${columns} WITH (partitioning = ARRAY['region', 'bucket(id, 2)'], sorted_by = ARRAY['id'])`,
      `CREATE TABLE # ${columns}`,
    );
    await turnOfTrino(`INSERT INTO # ${values(0)}`);
    await turnOfTrino('DELETE FROM # WHERE id % 7 = 0');
    await ourTurn(`INSERT INTO t ${values(100)}`);
    await ourTurn('UPDATE t SET amount = -amount WHERE id % 5 = 1');
    await turnOfTrino("UPDATE # SET region = 'moved' WHERE id % 4 = 2");
    await turnOfTrino("ALTER TABLE # SET PROPERTIES partitioning = ARRAY['year(placed)']", '');
    await turnOfTrino('ALTER TABLE # ADD COLUMN extra BIGINT');
    await ourTurn(
      'MERGE INTO t USING range(10, 30) r(id) USING (id) WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT BY NAME',
    );
    await turnOfTrino('ALTER TABLE # EXECUTE optimize', '');
    await turnOfTrino('DELETE FROM # WHERE id % 9 = 3');
    await ourTurn('ALTER TABLE t RENAME COLUMN extra TO more');
    await ourTurn('OPTIMIZE t ZORDER BY (id, amount)', '');
    await ourTurn('VACUUM t RETAIN 0 DAYS', '');
    await turnOfTrino('UPDATE # SET more = id WHERE id > 110');
    await turnOfTrino("ALTER TABLE # EXECUTE expire_snapshots(retention_threshold => '0s')", '');
    await ourTurn('DELETE FROM t WHERE more = 115');
  });
});
