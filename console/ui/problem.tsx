import type { VNode } from 'preact';
import { messageOf } from '../../lib/errors.js';

/** Shows nothing without an error. The text keeps its spaces, since a message may point at a place in a line of SQL. */
export function Problem({ error, title }: { error: unknown; title?: string }): VNode | null {
  if (error === undefined) return null;
  return (
    <div class="problem" role="alert">
      {title && <strong>{title}</strong>}
      <pre>{messageOf(error)}</pre>
    </div>
  );
}
