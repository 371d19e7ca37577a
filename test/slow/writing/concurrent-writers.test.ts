import { expect, test } from 'vitest';
import { queryAll } from '../../support/warehouse.js';
import { describeOnEachStore } from './lakes.js';

const WRITERS = 8;
const ROUNDS = 5;

describeOnEachStore('eight servers that write at once', (openLake) => {
  test('lose no commit, and make one table of one name', async () => {
    const lake = await openLake();
    const servers = await Promise.all(Array.from({ length: WRITERS }, () => lake.start('serve', '--slots', '1')));
    const each = <T>(work: (run: (sql: string) => Promise<unknown>, writer: number) => Promise<T>) =>
      Promise.allSettled(servers.map(({ client }, writer) => work((sql) => queryAll(client, sql), writer)));

    const creations = await each((run) => run("CREATE TABLE t AS SELECT 'counter' AS kind, 0 AS id"));
    expect(creations.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);

    const outcomes = await each(async (run, writer) => {
      for (let round = 0; round < ROUNDS; round++) {
        const id = writer * ROUNDS + round;
        await run(`INSERT INTO t VALUES ('kept', ${id}), ('deleted', ${id})`);
        await run(`DELETE FROM t WHERE kind = 'deleted' AND id = ${id}`);
        await run("UPDATE t SET id = id + 1 WHERE kind = 'counter'");
        await run(`MERGE INTO t USING (SELECT 'merged' AS kind, ${round} AS id) s USING (kind, id)
          WHEN NOT MATCHED THEN INSERT`);
      }
    });
    expect(outcomes.filter(({ status }) => status === 'rejected')).toEqual([]);
    const upTo = (end: number) => [...Array(end).keys()];
    expect(await lake.rows('SELECT kind, list(id ORDER BY id) FROM t GROUP BY kind ORDER BY kind')).toEqual([
      ['counter', [WRITERS * ROUNDS]],
      ['kept', upTo(WRITERS * ROUNDS)],
      ['merged', upTo(ROUNDS)],
    ]);
    const commits = 1 + 3 * WRITERS * ROUNDS + ROUNDS;
    const history = 'SELECT count(*)::INTEGER, count(DISTINCT parent_id)::INTEGER FROM "t$snapshots"';
    expect(await lake.rows(history)).toEqual([[commits, commits - 1]]);
  });

  test('lose no row to OPTIMIZE and VACUUM among them', async () => {
    const lake = await openLake();
    const servers = await Promise.all(Array.from({ length: WRITERS }, () => lake.start('serve', '--slots', '1')));
    await lake.rows('CREATE TABLE t (id INTEGER)');
    const [keeper, ...writers] = servers.map(({ client }) => client);
    let isWriting = true;
    const writing = Promise.all(
      writers.map(async (client, writer) => {
        for (let id = 1 + writer * ROUNDS; id <= (writer + 1) * ROUNDS; id++) {
          await queryAll(client, `INSERT INTO t VALUES (${id}), (-${id})`);
          await queryAll(client, `DELETE FROM t WHERE id = -${id}`);
        }
      }),
    ).finally(() => (isWriting = false));
    while (isWriting) {
      await queryAll(keeper!, 'OPTIMIZE t').catch((error) => expect(error).toMatchObject({ code: 'CONFLICT' }));
      await queryAll(keeper!, 'VACUUM t RETAIN 1 HOURS');
    }
    await writing;
    await lake.rows('VACUUM t RETAIN 0 DAYS');
    expect((await lake.rows('FROM t ORDER BY id')).flat()).toEqual(
      Array.from({ length: writers.length * ROUNDS }, (_, at) => at + 1),
    );
  });
});
