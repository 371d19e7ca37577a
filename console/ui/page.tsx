import type { ComponentChildren, VNode } from 'preact';

interface PageProps {
  readonly title: string;
  readonly about?: string;
  readonly actions?: ComponentChildren;
  readonly onRefresh?: () => void;
  readonly children: ComponentChildren;
}

export function Page({ title, about, actions, onRefresh, children }: PageProps): VNode {
  return (
    <div class="page stack">
      <div class="row spread">
        <div>
          <h1>{title}</h1>
          {about && <p class="muted">{about}</p>}
        </div>
        <div class="row">
          {actions}
          {onRefresh && <button onClick={onRefresh}>Refresh</button>}
        </div>
      </div>
      {children}
    </div>
  );
}
