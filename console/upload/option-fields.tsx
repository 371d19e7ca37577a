import type { VNode } from 'preact';
import type { TableOptionName } from '../../lib/tables/files/table-options.js';
import type { Upload } from '../api/upload.js';
import { OPTION_EXAMPLES } from './table-options.js';

interface OptionFieldsProps {
  readonly names: readonly TableOptionName[];
  readonly options: Upload['options'];
  readonly onChange: (options: Upload['options']) => void;
}

export function OptionFields({ names, options, onChange }: OptionFieldsProps): VNode | null {
  if (names.length === 0) return null;
  return (
    <div class="fields">
      {names.map((name) => (
        <label key={name} class="field">
          <code>{name}</code>
          <input
            value={options[name] ?? ''}
            placeholder={OPTION_EXAMPLES[name]}
            onInput={({ currentTarget }) => onChange({ ...options, [name]: currentTarget.value || undefined })}
          />
        </label>
      ))}
    </div>
  );
}
