import type { ComponentChildren, VNode } from 'preact';
import { lookUp } from '../api/look-up.js';
import { useServices } from '../services.js';
import { Page } from '../ui/page.js';
import { useLoaded } from '../ui/use-loaded.js';
import { WhenLoaded } from '../ui/when-loaded.js';

interface LookUpPageProps<Row> {
  readonly title: string;
  readonly about: string;
  readonly sql: string;
  /** Shown in place of no rows. */
  readonly empty: string;
  readonly children: (rows: readonly Row[]) => ComponentChildren;
}

/** A page that shows the rows of one query. */
export function LookUpPage<Row>({ title, about, sql, empty, children }: LookUpPageProps<Row>): VNode {
  const { api } = useServices();
  const loaded = useLoaded((signal) => lookUp<Row>(api, { sql }, signal), [sql]);
  return (
    <Page title={title} about={about} onRefresh={loaded.reload}>
      <WhenLoaded of={loaded}>{(rows) => (rows.length > 0 ? children(rows) : <p class="empty">{empty}</p>)}</WhenLoaded>
    </Page>
  );
}
