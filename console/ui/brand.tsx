import type { VNode } from 'preact';

export function Brand(): VNode {
  return (
    <span class="brand">
      <img src={document.querySelector<HTMLLinkElement>('link[rel=icon]')?.href} alt="" width={24} height={24} />
      Nunatak
    </span>
  );
}
