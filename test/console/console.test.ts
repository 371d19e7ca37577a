import { gzipSync } from 'node:zlib';
import { tableFromIPC } from 'apache-arrow';
import { parquetReadObjects } from 'hyparquet';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { isLookUp } from '../../console/api/look-up.js';
import type { NewToken, TokenRequest } from '../../lib/access/tokens.js';
import { quoteName, quoteText } from '../../lib/sql/quote.js';
import { findOnPath } from '../infra/installed.js';
import { describeWithProgram } from '../support/programs.js';
import { ENDLESS_SQL, eventually } from '../support/waiting.js';
import { startWarehouse, temporaryFolder, type Warehouse } from '../support/warehouse.js';
import { launchChromium, openConsole, proxyUnder, rowsOf, serve } from './browser.js';

const CHROMIUM = findOnPath('chromium');
const MARKUP = '<marquee><img>&amp;"';
const IN_STAGES = 'SET target_task_bytes = 1; SET max_stage_tasks = 3; SET broadcast_limit_bytes = 0;';

describeWithProgram('chromium', CHROMIUM, 'the console', () => {
  let lake: ReturnType<typeof temporaryFolder>;
  let warehouse: Warehouse;
  let browser: Browser;
  let url: string;

  beforeAll(async () => {
    lake = temporaryFolder();
    [warehouse, browser] = await Promise.all([startWarehouse({ lake: lake.path }), launchChromium(CHROMIUM)]);
    url = await warehouse.listen();
    for (const sql of [
      'CREATE TABLE sales PARTITIONED BY (shop) AS SELECT i AS id, (i % 3)::INTEGER AS shop, i % 10 AS units FROM range(3000) t(i)',
      'CREATE TABLE visits (id BIGINT)',
      // A partition is worth sorting from 11 files on.
      ...Array<string>(11).fill('INSERT INTO visits FROM range(20)'),
      'CREATE TABLE shops AS SELECT i::INTEGER AS shop, \'shop \' || i AS "shop name" FROM range(3) t(i)',
      'CREATE SCHEMA far',
      `CREATE VIEW far.${quoteName(MARKUP)} AS SELECT ${quoteText(MARKUP)} AS ${quoteName(MARKUP)}, 1 AS n`,
    ])
      await warehouse.query(sql);
  });
  afterAll(async () => {
    await browser?.close();
    await warehouse?.stop();
    lake.remove();
  });

  const jobsWith = async (text: string) =>
    (await warehouse.jobs.list({ pageSize: 1000 })).queries.filter((job) => job.sql.includes(text) && !isLookUp(job));

  describe('on an open server', () => {
    it('completes names, estimates, and runs the statement at the cursor with the settings so far', async () => {
      const { page, editor, write, start, run, cells, job, go } = await openConsole(browser, url);
      await write('FROM shops s SELECT s');
      await page.keyboard.type('.');
      await page.getByRole('option', { name: 'shop name' }).click();
      expect(await editor.textContent()).toBe('FROM shops s SELECT s."shop name"');

      const pruned = 'SELECT sum(units) FROM sales WHERE shop = 1';
      await write(`SELECT 'first; not run';\n${pruned};`);
      const [[, , , bytes]] = (await warehouse.query(`EXPLAIN ESTIMATE ${pruned}`)).rows as [string[]];
      await page.getByText(`Will read up to ${bytes} B in 1 file`).waitFor();
      await start();
      expect(await cells()).toEqual(['4500']);
      expect(await jobsWith('not run')).toEqual([]);

      await run("SET time_zone = 'Asia/Tokyo'; USE far; SELECT current_schema()");
      expect(await cells()).toEqual(['far']);
      await page.getByRole('button', { name: 'Reset schema' }).click();
      await run("SELECT current_schema(), (TIMESTAMPTZ '2025-01-01 00:00:00+00')::VARCHAR");
      expect(await cells()).toEqual(['main', '2025-01-01 09:00:00+09']);

      await go('History');
      const listed = (await rowsOf(page.getByRole('table', { name: 'History' }))).map(([, sql]) => sql);
      expect(listed).toContain('USE far');
      expect(listed.join()).not.toContain('nunatak console');
      await page.getByLabel("Show the console's own look-ups").check();
      await page.getByRole('link', { name: `/* nunatak console */ EXPLAIN ESTIMATE ${pruned}` }).waitFor();
      await page.getByRole('link', { name: pruned, exact: true }).click();
      await job.getByRole('gridcell', { name: '4500' }).waitFor();
    });

    it('keeps values exact, pages through a large result, and works by keyboard', async () => {
      const { page, run, cells } = await openConsole(browser, url, {
        colorScheme: 'dark',
        viewport: { width: 400, height: 800 },
      });
      await run(`SELECT 9007199254740993 AS big, 12345678901234567890.123456789 AS exact, '東京' AS 名前, NULL AS nothing,
        {ids: [9007199254740993]} AS nested, repeat('long ', 100) AS long`);
      const shown = [
        '9007199254740993',
        '12345678901234567890.123456789',
        '東京',
        'NULL',
        '{"ids":["9007199254740993"]}',
      ];
      expect(await cells()).toEqual([...shown, `${'long '.repeat(40)}…`]);
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(400);

      // Past Run, Cancel, the tabs and the three downloads.
      for (const key of [...Array<string>(7).fill('Tab'), 'End', 'Enter']) await page.keyboard.press(key);
      expect(await page.getByRole('dialog').locator('pre').textContent()).toBe('long '.repeat(100));
      await page.keyboard.press('Escape');
      await page.keyboard.press('ArrowLeft');
      expect(await page.locator(':focus').textContent()).toBe(shown[4]);

      // Values this long end the server's first page within the grid's second.
      await run('SELECT i, repeat(md5(i::VARCHAR), 1000) FROM range(250) t(i) ORDER BY i');
      const [large] = await jobsWith('md5(i::VARCHAR)');
      expect((await warehouse.jobs.get(large!.id)).result?.rows.length).toBeLessThan(200);
      await page.getByRole('button', { name: 'Next' }).press('Enter');
      await page.getByText('Rows 101 to 200 of 250').waitFor();
      expect((await cells()).filter((_, at) => at % 2 === 0)).toEqual(
        Array.from({ length: 100 }, (_, at) => `${100 + at}`),
      );

      const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
      const dark = await background();
      await page.getByRole('button', { name: 'Light theme' }).press('Enter');
      await page.reload();
      await page.getByRole('button', { name: 'Dark theme' }).waitFor();
      expect(await background()).not.toBe(dark);
    });

    it('shows values, names, SQL and errors as text, on every page', async () => {
      const { page, response, editor, run, cells, go } = await openConsole(browser, url);
      expect(response.headers()).toMatchObject({
        'content-security-policy': expect.stringMatching(
          /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
        ),
        'referrer-policy': 'no-referrer',
      });
      const showsText = async (where: string) => {
        await page.locator(`${where}:visible`).filter({ hasText: MARKUP }).first().waitFor();
        expect(await page.locator('marquee').count()).toBe(0);
      };
      await go('Tables');
      await page.getByRole('link', { name: MARKUP }).click();
      await showsText('td');
      await page.getByRole('tab', { name: 'Preview' }).click();
      expect(await cells()).toEqual([MARKUP, '1']);
      await page.getByRole('button', { name: 'Query this table' }).click();
      await showsText('.cm-line');
      await editor.press('Control+Enter');
      await showsText('th');
      await page.getByRole('tab', { name: 'Chart' }).click();
      await page.getByRole('img', { name: `n by ${MARKUP}` }).waitFor();
      await run(`SELECT ${quoteText(MARKUP)}::INTEGER`, 'failed');
      await showsText('[role=alert]');
      await go('History');
      await showsText('td');
    });

    it('works behind a proxy under a path, and shows slots, the cache and advice', async () => {
      const { page, run, download, go } = await openConsole(browser, await proxyUnder('/data/sql/', url));
      await run('SELECT count(*) AS n FROM visits WHERE id = 7');
      expect(`${(await download('CSV')).bytes}`).toBe('\ufeffn\n11\n');

      await go('Slots');
      expect((await rowsOf(page.getByRole('table', { name: 'Pools' })))[0]?.slice(0, 2)).toEqual([
        'default',
        expect.stringMatching(/^\d of 2$/),
      ]);
      expect((await rowsOf(page.getByRole('table', { name: 'Nodes' }))).map(([role]) => role)).toContain('leaf');
      await go('Cache');
      await page.getByText('Nothing is cached').waitFor();
      await go('Z-order');
      const advice = await rowsOf(page.getByRole('region', { name: 'lake.main.visits' }));
      expect(advice.find(([column]) => column === 'id')?.slice(1)).toEqual([
        'key 1',
        expect.stringMatching(/^\d+%$/),
        '20',
        expect.stringContaining('Filtered on'),
      ]);
      await page.getByRole('button', { name: 'Open in the editor' }).click();
      await eventually(() => page.locator('.cm-line').allTextContents()).toEqual([
        'SELECT count(*) AS n FROM visits WHERE id = 7;',
        '',
        expect.stringMatching(/^OPTIMIZE .*visits.* ZORDER BY/),
      ]);
    });

    it('cannot be driven or framed by a page on another origin, which may still link to it', async () => {
      const { job } = await warehouse.query('SELECT 1');
      const elsewhere = await serve((_request, response) =>
        response.setHeader('content-type', 'text/html').end(`<a href="${url}">console</a>
        <form method="post" action="${url}/v1/queries" enctype="text/plain" target="frame"><input name='{"sql": "SELECT 1 AS forged", "a": "' value='"}'></form>
        <iframe name="frame"></iframe>`),
      );
      const page = await browser.newPage();
      await page.goto(elsewhere);
      const statusOf = async (path: string, script: string) =>
        (await Promise.all([page.waitForResponse(url + path), page.evaluate(script)]))[0].status();
      const post = (options: string) =>
        `fetch('${url}/v1/queries', { method: 'POST', body: '{"sql": "SELECT 1 AS forged"}', ${options} }).then(() => 'sent', () => 'blocked')`;
      const file = `/console/downloads/${job.id}.csv`;

      expect(await page.evaluate(post("headers: { 'content-type': 'application/json' }"))).toBe('blocked');
      expect(await statusOf('/v1/queries', 'document.forms[0].submit()')).toBe(403);
      expect(await statusOf(file, `frames[0].location = '${url}${file}'`)).toBe(403);
      expect(await statusOf('/', `frames[0].location = '${url}'`)).toBe(403);
      await page.evaluate(post("mode: 'no-cors'"));
      expect(await jobsWith('forged')).toEqual([]);

      await page.getByRole('link').click();
      await page.getByRole('textbox', { name: 'SQL' }).waitFor();
      await page.close();
    });
  });

  // The first token closes the server for good, so these come last.
  describe('on a server that asks for tokens', () => {
    let admin = '';
    const tokens = (method: string, path: string, body?: TokenRequest) =>
      fetch(`${url}/v1/tokens${path}`, {
        method,
        headers: { authorization: `Bearer ${admin}`, 'content-type': 'application/json' },
        body: JSON.stringify(body),
      }).then((reply) => reply.json() as Promise<NewToken>);
    beforeAll(async () => {
      admin = (await tokens('POST', '', { user: 'root', rights: [{ level: 'admin', on: [] }] })).token;
    });

    it('signs in, runs a query, draws its stages, points at an error and cancels a long query', async () => {
      const { page, signIn, run, cells, job, reaches } = await openConsole(browser, url);
      await signIn('not-a-token');
      await page.getByRole('alert').getByText('not one that this server knows').waitFor();
      await signIn(admin);

      await run(
        `${IN_STAGES} SELECT "shop name", count(*) FROM sales JOIN shops USING (shop) GROUP BY ALL ORDER BY ALL`,
      );
      expect(await cells()).toEqual(['shop 0', '1000', 'shop 1', '1000', 'shop 2', '1000']);
      await page.getByRole('tab', { name: 'Result' }).press('ArrowLeft');
      const graph = page.getByRole('group', { name: 'Stage graph' });
      await graph
        .getByRole('article')
        .filter({ hasText: /sales: scan.*3K → \d rows.*3\/3 tasks · skew 1\.0×/ })
        .waitFor();
      const { stages } = (await jobsWith('JOIN shops'))[0]!.stats;
      expect(stages.length).toBeGreaterThan(2);
      expect(await graph.getByRole('article').count()).toBe(stages.length);
      expect(await graph.locator('.edge').count()).toBe(stages.flatMap(({ inputs }) => inputs).length);

      await run("SELECT 1;\n\nSELECT '😀', unist FROM sales; SELECT 'after the error'", 'failed');
      expect(await job.getByRole('alert').textContent()).toMatch(/"unist" not found.*"units".*Line 3, column 13/s);
      expect(await page.locator('.cm-lintRange-error').textContent()).toBe('unist');
      expect(await jobsWith('after the error')).toEqual([]);

      await run(`${ENDLESS_SQL}, (SELECT count(DISTINCT id) AS n FROM sales) WHERE i <> n`, 'running');
      await graph
        .getByRole('article')
        .filter({ hasText: /sales: scan.*3\/3 tasks/ })
        .waitFor();
      await graph
        .getByRole('article')
        .filter({ hasText: /running.*generate/ })
        .waitFor();
      await page.keyboard.press('Control+.');
      await reaches('cancelled');
      await graph.getByText('stopped').waitFor();
      expect(await jobsWith(ENDLESS_SQL)).toMatchObject([{ state: 'cancelled' }]);
    });

    it('uploads a file, with the option that the server asks for', async () => {
      const { page, signIn } = await openConsole(browser, url);
      await signIn(admin);
      await page.getByRole('button', { name: 'Upload a file' }).click();
      const buffer = gzipSync('day;town\r\n01/02/2024;東京\r\n03/04/2024;Oslo\r\n');
      await page
        .getByLabel('JSON Lines')
        .setInputFiles({ name: 'Trips 2024.csv.gz', mimeType: 'application/gzip', buffer });
      await page.getByRole('button', { name: 'Load', exact: true }).click();
      await page.getByRole('alert').getByText('Set the table option dateFormat').waitFor();
      await page.getByRole('textbox', { name: 'dateFormat' }).fill('%d/%m/%Y');
      await page.keyboard.press('Enter');
      await page.getByText('Loaded 2 rows into trips_2024').waitFor();
      await page.keyboard.press('Escape');
      await page.getByRole('complementary', { name: 'Tables' }).getByText('trips_2024').waitFor();
      expect((await warehouse.query('FROM trips_2024 ORDER BY day')).rows).toEqual([
        ['2024-02-01', '東京'],
        ['2024-04-03', 'Oslo'],
      ]);
    });

    it('downloads without the token in a URL, and keeps the text when the token is revoked', async () => {
      const { id, token } = await tokens('POST', '', { user: 'reader' });
      const { page, editor, signIn, run, download, go } = await openConsole(browser, url);
      await signIn(token);
      await run(`SELECT '=1+1' AS "@name", -5::BIGINT AS n`);
      const csv = await download('CSV');
      expect(`${csv.bytes}`).toBe("\ufeff'@name,n\n'=1+1,-5\n");
      expect(csv.name).toMatch(/\.csv$/);
      expect(csv.url).not.toContain(token);
      expect((await fetch(csv.url)).status).toBe(401);
      const rows = [{ '@name': '=1+1', n: -5n }];
      expect(await parquetReadObjects({ file: new Uint8Array((await download('Parquet')).bytes).buffer })).toEqual(
        rows,
      );
      expect(
        tableFromIPC((await download('Arrow')).bytes)
          .toArray()
          .map((row) => row.toJSON()),
      ).toEqual(rows);

      const sql = `SELECT ${2n ** 127n - 1n}::HUGEINT AS huge`;
      await run(sql);
      await page.getByRole('button', { name: 'Download Parquet' }).click();
      await page.getByRole('alert').getByText('does not fit a Parquet type').waitFor();
      await go('Slots');
      await page.getByText("Only an admin sees the pools' load").waitFor();

      await tokens('DELETE', `/${id}`);
      await page.evaluate("location.hash = '#/history'");
      await page.getByRole('alert').getByText('revoked').waitFor();
      await signIn(admin);
      await go('Query');
      expect(await editor.textContent()).toBe(sql);
      await page.getByRole('button', { name: 'Sign out' }).click();
      await page.getByLabel('Token').waitFor();
      expect(await page.evaluate('JSON.stringify([sessionStorage, localStorage])')).not.toMatch(/nunatak_|HUGEINT/);
    });
  });
});
