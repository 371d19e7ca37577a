import { NunatakError } from '../../lib/errors.js';
import type { Api } from './api.js';

export const EXTENSIONS = { CSV: 'csv', Parquet: 'parquet', Arrow: 'arrows' } as const;

/** For the first bytes. The browser goes on with a download whose frame is gone. */
const FRAME_MS = 30 * 60_000;

let frames = 0;

/**
 * Has the browser save a result, which so never passes through the page's memory. The form's reply goes to a hidden frame, which
 * loads only if that is an error. The promise then rejects, and otherwise resolves when the frame is given up.
 */
export function download(api: Api, id: string, extension: string): Promise<void> {
  const frame = Object.assign(document.createElement('iframe'), { name: `download-${++frames}`, hidden: true });
  const form = Object.assign(document.createElement('form'), {
    action: `console/downloads/${encodeURIComponent(id)}.${extension}`,
    method: api.token === undefined ? 'get' : 'post',
    target: frame.name,
  });
  if (api.token !== undefined)
    form.append(Object.assign(document.createElement('input'), { type: 'hidden', name: 'token', value: api.token }));
  document.body.append(frame, form);
  const loaded = new Promise<boolean>((resolve) => {
    frame.addEventListener('load', () => frame.contentDocument?.URL !== 'about:blank' && resolve(true));
    setTimeout(() => resolve(false), FRAME_MS);
  });
  form.submit();
  return loaded.then((hasFailed) => {
    const reply = frame.contentDocument?.querySelector('pre')?.textContent;
    frame.remove();
    form.remove();
    if (!hasFailed) return;
    if (!reply) throw new NunatakError('UNAVAILABLE', 'The download did not begin. The server may be out of reach.');
    api.read(reply);
  });
}
