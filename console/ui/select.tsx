import type { VNode } from 'preact';

interface SelectProps<T> {
  readonly label: string;
  readonly options: readonly (readonly [value: T, text: string])[];
  readonly value: T;
  readonly onChoose: (value: T) => void;
}

export function Select<T>({ label, options, value, onChoose }: SelectProps<T>): VNode {
  function choose(index: number): void {
    const option = options[index];
    if (option) onChoose(option[0]);
  }
  return (
    <label class="row choice">
      {label}
      <select aria-label={label} onChange={({ currentTarget }) => choose(currentTarget.selectedIndex)}>
        {options.map(([own, text]) => (
          <option selected={own === value}>{text}</option>
        ))}
      </select>
    </label>
  );
}
