import type { VNode } from 'preact';

const TONES: Readonly<Record<string, string>> = {
  succeeded: 'good',
  ready: 'good',
  running: 'busy',
  queued: 'warning',
  draining: 'warning',
  failed: 'bad',
  late: 'bad',
};

export function Badge({ state }: { state: string }): VNode {
  return <span class={`badge ${TONES[state] ?? ''}`}>{state}</span>;
}
