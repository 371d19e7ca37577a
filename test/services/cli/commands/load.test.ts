import { mkdirSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { describeWithMinio, type Minio, startMinio } from '../../../support/minio.js';
import { describeWithNats } from '../../../support/programs.js';
import { type Server, startServer } from '../../../support/servers.js';
import { PLAN_SHAPES, queryAll } from '../../../support/warehouse.js';
import { openWorkplace } from '../command.js';

const { at, put, run } = openWorkplace();
put('a.csv', 'day,n\n01/02/2024,1\n');
put('b.csv', 'n;day\n2;03/02/2024\n');

test('load says which option it needs, and with that loads all its files', async () => {
  mkdirSync(at('lake'));
  const load = ['load', '--lake', 'lake', 'days', 'a.csv', 'b.csv'];
  expect(await run(load)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^BAD_DATA: Line 2 of a\.csv .* dateFormat .* --option NAME=VALUE\.\n$/),
  });
  expect(await run([...load, '--option', 'dateFormat=%d/%m/%Y'])).toEqual({
    code: 0,
    stdout: '',
    stderr: '2 rows loaded into days\n',
  });
});

describeWithNats('on a cluster', () => {
  describeWithMinio('with its lake on S3', () => {
    let [minio, cluster]: [Minio, Server] = [] as never;

    beforeAll(async () => {
      minio = await startMinio();
      put(
        'bucket/numbers.csv',
        `skipped;line\nn;half\n${Array.from({ length: 200_000 }, (_, n) => `${n};${n},5\n`).join('')}`,
      );
      await minio.upload(at('bucket'), await minio.makeBucket('data'));
      const tables = [{ name: 'numbers', location: 's3://data/numbers.csv', options: { skipRows: 1 } }];
      put('cluster.yaml', JSON.stringify({ lake: 's3://data', tables, stores: minio.stores() }));
      const sizes = ['--leaves', '1', '--slots-per-leaf', '2', '--coordinators', '2'];
      cluster = await startServer('cluster', at('state'), '--config', at('cluster.yaml'), ...sizes);
    }, 90_000);
    afterAll(async () => {
      await cluster.stop();
      await minio.stop();
    });

    test('a CSV file is read with the options of the config file, and can be cached', async () => {
      const { rows, stats } = await queryAll(
        cluster.client,
        'SELECT sum(half - n) FROM numbers',
        PLAN_SHAPES.broadcast,
      );
      expect([rows, stats.stages[0]?.tasks]).toEqual([[[100_000]], 3]);
      expect((await queryAll(cluster.client, 'CACHE SELECT n FROM numbers')).stats.bytesScanned).toBeGreaterThan(2e6);
    });

    test('the leader and the other coordinator both take uploads', async () => {
      for (const { url } of cluster.listeners('coordinator')) {
        const options = ['--option', 'dateFormat=%m/%d/%Y'];
        expect(await run(['load', '--server', url, 'days', 'a.csv', 'b.csv', ...options])).toMatchObject({ code: 0 });
      }
      expect((await queryAll(cluster.client, 'SELECT day, sum(n) FROM days GROUP BY 1 ORDER BY 1')).rows).toEqual([
        ['2024-01-02', '2'],
        ['2024-03-02', '4'],
      ]);
    });
  });
});
