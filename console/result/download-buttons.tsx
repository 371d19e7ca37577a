import type { VNode } from 'preact';
import { download, EXTENSIONS } from '../api/download.js';
import { useServices } from '../services.js';

/** `onError` is told `undefined` when a new download begins. */
export function DownloadButtons({ id, onError }: { id: string; onError: (error: unknown) => void }): VNode {
  const { api } = useServices();

  function save(extension: string): void {
    onError(undefined);
    download(api, id, extension).catch(onError);
  }

  return (
    <div class="row downloads">
      <span class="muted">Download</span>
      {Object.entries(EXTENSIONS).map(([format, extension]) => (
        <button class="quiet link" aria-label={`Download ${format}`} onClick={() => save(extension)}>
          {format}
        </button>
      ))}
    </div>
  );
}
