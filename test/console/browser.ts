/** Drives the built console in Chromium. */
import { once } from 'node:events';
import { createServer, request, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { type Browser, type BrowserContextOptions, chromium, type Locator } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

const DEADLINE_MS = 60_000;

export function launchChromium(executablePath: string | undefined) {
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** A tab of its own. The test fails if it asks anything of another origin, throws, or has a script refused. */
export async function openConsole(browser: Browser, url: string, options?: BrowserContextOptions) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  page.setDefaultTimeout(DEADLINE_MS);
  const faults: string[] = [];
  context.on('request', (sent) => sent.url().startsWith(url) || faults.push(`asked for ${sent.url()}`));
  page.on('pageerror', ({ message }) => faults.push(message));
  // Chromium itself tries an inline style when highlighted text is typed over.
  page.on(
    'console',
    (line) =>
      /Content Security|Trusted/.test(line.text()) && !/inline style/.test(line.text()) && faults.push(line.text()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  const response = await page.goto(url);

  const editor = page.getByRole('textbox', { name: 'SQL' });
  const job = page.getByRole('region', { name: 'Job' });
  const reaches = (state: string) => job.getByRole('status').getByText(state).waitFor();
  async function write(sql: string) {
    await editor.press('Control+a');
    await page.keyboard.insertText(sql);
  }
  /** Returns once the first statement has been sent. */
  async function start() {
    const sent = page.waitForRequest((it) => it.method() === 'POST' && !it.postData()?.includes('nunatak console'));
    await page.keyboard.press('Control+Enter');
    await sent;
  }
  return {
    page,
    response: response!,
    editor,
    job,
    reaches,
    write,
    start,
    /** Runs all of the text. */
    async run(sql: string, state = 'succeeded') {
      await write(sql);
      await page.keyboard.press('Control+a');
      await start();
      if (state !== 'running') await page.getByRole('button', { name: 'Cancel', disabled: true }).waitFor();
      await reaches(state);
    },
    cells: async () => {
      await page.getByRole('gridcell').first().waitFor();
      return page.getByRole('gridcell').allTextContents();
    },
    go: (name: string) => page.getByRole('link', { name, exact: true }).click(),
    async signIn(token: string) {
      await page.getByLabel('Token').fill(token);
      await page.keyboard.press('Enter');
    },
    async download(format: string) {
      const [file] = await Promise.all([
        page.waitForEvent('download'),
        page.getByRole('button', { name: `Download ${format}` }).click(),
      ]);
      return { name: file.suggestedFilename(), url: file.url(), bytes: await buffer(await file.createReadStream()) };
    },
  };
}

/** The text of each cell of a table's body, once it has one. */
export async function rowsOf(table: Locator) {
  await table.locator('tbody tr').first().waitFor();
  return Promise.all((await table.locator('tbody tr').all()).map((row) => row.locator('td').allTextContents()));
}

/** Serves on a loopback port until the end of the running test. */
export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A reverse proxy that changes `Host`, and has the server under a path. Returns the URL of that. */
export async function proxyUnder(prefix: string, target: string) {
  const url = await serve((incoming, outgoing) => {
    if (!incoming.url?.startsWith(prefix)) return void outgoing.writeHead(404).end();
    const options = { method: incoming.method, headers: { ...incoming.headers, host: new URL(target).host } };
    const onward = request(`${target}/${incoming.url.slice(prefix.length)}`, options, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers)),
    );
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  return url + prefix;
}
