/** How a request gets to a server. */
import type { Dispatcher } from 'undici';

export interface Reply extends Pick<Response, 'ok' | 'status' | 'text'> {
  readonly body: AsyncIterable<Uint8Array> | null;
}

export class Sender {
  private dispatcher: Promise<Dispatcher> | undefined;

  /** `ca` has the certificates to trust in place of the usual ones. */
  constructor(private readonly ca: string | undefined) {}

  async fetch(url: URL, init: RequestInit): Promise<Reply> {
    // Node's own fetch cannot be given a certificate.
    const send = this.ca === undefined ? fetch : ((await import('undici')).fetch as typeof fetch);
    return send(url, { ...init, dispatcher: await this.trusting() });
  }

  /** A GET of a large body, which fetch would copy once more, and pass on through a far slower stream. */
  async download(url: URL, init: RequestInit): Promise<Reply> {
    const { request } = await import('undici');
    const headers = Object.fromEntries(new Headers(init.headers));
    const { statusCode: status, body } = await request(url, {
      headers,
      signal: init.signal,
      dispatcher: await this.trusting(),
    });
    if (status < 300 || status >= 400)
      return { ok: status < 300, status, body: body.on('error', () => undefined), text: () => body.text() };
    await body.dump();
    return this.fetch(url, init);
  }

  private trusting(): Promise<Dispatcher> | undefined {
    const { ca } = this;
    if (ca !== undefined) this.dispatcher ??= import('undici').then(({ Agent }) => new Agent({ connect: { ca } }));
    return this.dispatcher;
  }
}
