import type { ComponentChildren, VNode } from 'preact';
import { useId } from 'preact/hooks';

interface TabsProps<Name extends string> {
  readonly names: readonly Name[];
  readonly chosen: Name;
  readonly onChoose: (name: Name) => void;
  /** Shown beside the tabs. */
  readonly actions?: ComponentChildren;
  readonly children: ComponentChildren;
}

const STEPS: Readonly<Record<string, number>> = { ArrowLeft: -1, ArrowRight: 1 };

export function Tabs<Name extends string>({ names, chosen, onChoose, actions, children }: TabsProps<Name>): VNode {
  const id = useId();

  function move({ key }: KeyboardEvent): void {
    const step = STEPS[key];
    const next = step && names.at((names.indexOf(chosen) + step) % names.length);
    if (!next) return;
    onChoose(next);
    document.getElementById(`${id}-${next}`)?.focus();
  }

  return (
    <div class="tabs">
      <div class="row spread">
        <div role="tablist" onKeyDown={move}>
          {names.map((name) => (
            <button
              key={name}
              id={`${id}-${name}`}
              role="tab"
              aria-selected={name === chosen}
              aria-controls={id}
              tabIndex={name === chosen ? 0 : -1}
              onClick={() => onChoose(name)}
            >
              {name}
            </button>
          ))}
        </div>
        {actions}
      </div>
      <div id={id} role="tabpanel" aria-labelledby={`${id}-${chosen}`} class="stack">
        {children}
      </div>
    </div>
  );
}
