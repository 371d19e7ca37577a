import type { VNode } from 'preact';

/** A share from 0 to 1 as a bar, beside the text that says the same. */
export function Meter({ share, children }: { share: number; children: string }): VNode {
  return (
    <span class="meter">
      <progress value={share || 0} aria-hidden />
      {children}
    </span>
  );
}
