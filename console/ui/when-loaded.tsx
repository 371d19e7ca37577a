import type { ComponentChildren, VNode } from 'preact';
import { Problem } from './problem.js';
import type { Loaded } from './use-loaded.js';

interface WhenLoadedProps<T> {
  readonly of: Pick<Loaded<T>, 'value' | 'error'>;
  readonly children: (value: T) => ComponentChildren;
}

export function WhenLoaded<T>({ of: { value, error }, children }: WhenLoadedProps<T>): VNode {
  if (error !== undefined) return <Problem error={error} />;
  return value === undefined ? <p class="muted loading">Loading…</p> : <>{children(value)}</>;
}
