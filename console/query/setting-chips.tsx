import type { VNode } from 'preact';
import type { Settings } from './settings.js';

export function SettingChips({
  settings,
  onReset,
}: {
  settings: Settings;
  onReset: (name: string) => void;
}): VNode | null {
  if (Object.keys(settings).length === 0) return null;
  return (
    <ul class="row chips" aria-label="Settings">
      {Object.entries(settings).map(([name, value]) => (
        <li key={name}>
          <code>
            {name} = {value}
          </code>
          <button class="quiet" aria-label={`Reset ${name}`} onClick={() => onReset(name)}>
            ×
          </button>
        </li>
      ))}
    </ul>
  );
}
