import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ERROR_CODES } from '../lib/errors.js';
import { SETTING_NAMES } from '../lib/protocol/settings.js';
import { FLAGS, optionFor } from '../services/cli/options/flags.js';
import { startWarehouse, temporaryFolder, type Warehouse } from './support/warehouse.js';

const root = resolve(import.meta.dirname, '..');
const pages = [
  'README.md',
  ...readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const read = (page: string) => readFileSync(join(root, page), 'utf8');

const blocks = (language: string, among = pages) =>
  among.flatMap((page) =>
    [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, code = '']) => ({
      page,
      code,
    })),
  );

describe('the examples', () => {
  const folder = temporaryFolder();
  const env = { ...process.env, PATH: join(folder.path, 'bin') + delimiter + process.env.PATH };
  const run = async (program: string, ...args: string[]) =>
    (await promisify(execFile)(program, args, { cwd: folder.path, env })).stdout;
  let warehouse: Warehouse;
  let onTestServer: (code: string) => string;

  beforeAll(async () => {
    for (const name of ['bin', 'node_modules']) mkdirSync(join(folder.path, name));
    symlinkSync(join(root, 'bin/nunatak.js'), join(folder.path, 'bin/nunatak'));
    symlinkSync(root, join(folder.path, 'node_modules/nunatak'));
    await run('nunatak', 'demo', '--dir', 'lake', '--state-dir', 'state');
    warehouse = await startWarehouse({ lake: join(folder.path, 'lake') });
    const { url } = await warehouse.serve({ pgPort: 0 });
    onTestServer = (code) => code.replaceAll('http://127.0.0.1:8080', url);
  });
  afterAll(() => warehouse.stop().finally(folder.remove));

  // One process for each page, since starting it takes longer than most examples.
  const scripts = pages
    .map((page) => ({ page, statements: blocks('sql', [page]).map(({ code }) => code) }))
    .filter(({ statements }) => statements.length > 0);
  test.each(scripts)('the SQL in $page runs on the sample lake', async ({ statements }) => {
    expect(await run('nunatak', 'query', '--lake', 'lake', statements.join(';\n'))).toMatch(/\(\d+ rows?\)/);
  });

  test.each(blocks('yaml'))('the config file in $page names a table', async ({ code }) => {
    writeFileSync(join(folder.path, 'nunatak.yaml'), code);
    expect(await run('nunatak', 'query', '--config', 'nunatak.yaml', 'SELECT count(*) FROM catalogue')).toContain(
      '500',
    );
  });

  test.each(blocks('js'))('the program in $page prints rows', async ({ code }) => {
    expect(await run(process.execPath, '--input-type=module', '-e', onTestServer(code))).toContain("'maps'");
  });

  const commands = blocks('sh')
    .map(({ page, code }) => ({ page, lines: code.match(/^printf .*|nunatak (?:query|load) .*/gm) ?? [] }))
    .filter(({ lines }) => lines.length > 0);
  test.each(commands)('the queries on the command line in $page succeed', async ({ lines }) => {
    expect(await run('sh', '-ec', lines.join('\n'))).toMatch(/\(\d+ rows\)/);
  });

  test('the request that curl sends succeeds', async () => {
    const [, url = '', body] = /curl .*?(http\S+).*?-d '(.*?)'/s.exec(onTestServer(read('docs/clients/http-api.md')))!;
    const response = await fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
    expect(await response.json()).toMatchObject({ state: 'succeeded', result: { totalRows: 1 } });
  });

  test('every metric is described', async () => {
    const exposed = await (await fetch(onTestServer('http://127.0.0.1:8080/metrics'))).text();
    const names = [...exposed.matchAll(/^# TYPE (nunatak_(?!process|nodejs)\w+)/gm)].map(([, name]) => name);
    const page = read('docs/configuration/monitoring.md');
    const described = [...page.matchAll(/`(nunatak_(?!operator|cache_`)\w+)`/g)].map(([, name]) => name);
    const [, cacheTable = ''] = page.split(/^### .*/m);
    const ofCache = [...cacheTable.matchAll(/`(\w+_(?:total|bytes))`/g)].map(([, name]) => `nunatak_cache_${name}`);
    expect(new Set([...described, ...ofCache])).toEqual(new Set(names));
  });
});

test('every flag is described', () => {
  const described = new Set(read('docs/configuration/README.md').match(/(?<=`)--[a-z-]+/g));
  expect(described).toEqual(new Set(FLAGS.map((flag) => optionFor(flag).long)));
});

test('every setting, and every error code in use, is described', () => {
  for (const name of SETTING_NAMES) expect(read('docs/configuration/README.md')).toContain(`\`${name}\``);
  for (const code of ERROR_CODES) {
    expect(read('docs/clients/http-api.md')).toContain(`| \`${code}\``);
  }
});

test('every page can be reached from the README', () => {
  const reached = new Set(['README.md']);
  for (const page of reached) {
    for (const [, path = ''] of read(page).matchAll(/\]\(([^)#:]+\.md)/g)) reached.add(join(dirname(page), path));
  }
  expect(reached).toEqual(new Set(pages));
});

test.each(pages)('the links in %s lead to a page and a heading', (page) => {
  const broken = [...read(page).matchAll(/\]\(([^)#:]*)(?:#([^)]+))?\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    if (!existsSync(join(root, target))) return true;
    const slug = (heading: string) =>
      heading
        .toLowerCase()
        .replace(/^#+ |[^\w -]/g, '')
        .replaceAll(' ', '-');
    return (
      anchor !== undefined &&
      !read(target)
        .match(/^#+ .*/gm)!
        .map(slug)
        .includes(anchor)
    );
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
