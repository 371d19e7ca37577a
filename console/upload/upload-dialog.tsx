import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { unique } from '../../lib/basics/collections.js';
import { formatCount } from '../../lib/basics/sizes.js';
import type { TableOptionName } from '../../lib/tables/files/table-options.js';
import type { Upload } from '../api/upload.js';
import { formatShare } from '../format.js';
import { Dialog } from '../ui/dialog.js';
import { Meter } from '../ui/meter.js';
import { Problem } from '../ui/problem.js';
import { OptionFields } from './option-fields.js';
import { OPTION_NAMES, optionsNamedIn } from './table-options.js';
import { useLoad } from './use-load.js';

export function UploadDialog({ onClose }: { onClose: () => void }): VNode {
  const [file, setFile] = useState<File>();
  const [typedName, setTypedName] = useState<string>();
  const [options, setOptions] = useState<Upload['options']>({});
  const [askedFor, setAskedFor] = useState<readonly TableOptionName[]>([]);
  const [state, load] = useLoad();
  const table = typedName ?? (file ? tableNameFor(file.name) : '');

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (!file || state.kind === 'busy') return;
    const outcome = await load({ file, table: table.trim(), options });
    if (outcome.kind === 'failed') setAskedFor(unique([...askedFor, ...optionsNamedIn(outcome.message)]));
  }

  // The form goes once it has worked, since a second press would add the rows again.
  const form = (
    <form class="stack" onSubmit={(event) => void submit(event)}>
      <label class="field">
        CSV, TSV, JSON Lines, Parquet, ORC or Avro file
        <input type="file" required autofocus onChange={({ currentTarget }) => setFile(currentTarget.files?.[0])} />
      </label>
      <label class="field">
        Table to create or add to
        <input
          required
          value={table}
          placeholder="sales or archive.sales"
          onInput={({ currentTarget }) => setTypedName(currentTarget.value)}
        />
      </label>
      {state.kind === 'failed' && <Problem error={state.message} />}
      <OptionFields names={askedFor} options={options} onChange={setOptions} />
      <details>
        <summary>{askedFor.length > 0 ? 'Other options' : 'Options'}</summary>
        <OptionFields
          names={OPTION_NAMES.filter((name) => !askedFor.includes(name))}
          options={options}
          onChange={setOptions}
        />
      </details>
      <div class="row">
        <button class="primary" aria-busy={state.kind === 'busy'}>
          Load
        </button>
        {state.kind === 'busy' && (
          <Meter
            share={state.sent}
          >{`${state.sent < 1 ? `Sent ${formatShare(state.sent)}` : 'Loading'}. Close to cancel.`}</Meter>
        )}
      </div>
    </form>
  );
  return (
    <Dialog title="Upload a file" onClose={onClose}>
      {state.kind === 'done' ? (
        <p role="alert">
          Loaded {formatCount(state.rows, 'row')} into <strong>{table}</strong>.
        </p>
      ) : (
        form
      )}
    </Dialog>
  );
}

/** `Sales 2024.csv.gz` gives `sales_2024`. */
function tableNameFor(fileName: string): string {
  const words = fileName
    .toLowerCase()
    .replace(/(\.\w+)?(\.gz)?$/, '')
    .match(/[\p{L}\p{M}\p{N}]+/gu);
  return words?.join('_') ?? '';
}
