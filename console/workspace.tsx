import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Api } from './api/api.js';
import { AdvicePage } from './pages/advice-page.js';
import { CachePage } from './pages/cache-page.js';
import { HistoryPage } from './pages/history-page.js';
import { JobPage } from './pages/job-page.js';
import { SlotsPage } from './pages/slots-page.js';
import { QueryPage } from './query/query-page.js';
import { type Services, ServicesContext } from './services.js';
import { hrefOf, PAGES, type Route, useRoute } from './session/route.js';
import { ThemeButton } from './session/theme-button.js';
import { Catalog } from './tables/catalog.js';
import { TablesPage } from './tables/tables-page.js';
import { Brand } from './ui/brand.js';

export function Workspace({ api, onSignOut }: { api: Api; onSignOut: () => void }): VNode {
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const [catalog, setCatalog] = useState(() => new Catalog(api));
  const [offered, setOffered] = useState<{ sql: string }>();
  const services = useMemo<Services>(
    () => ({
      api,
      catalog,
      refreshCatalog: () => setCatalog(new Catalog(api)),
      openInEditor(sql) {
        setOffered({ sql });
        location.hash = hrefOf('query');
      },
    }),
    [api, catalog],
  );

  useEffect(() => {
    document.title = `${PAGES[route.page]} · Nunatak`;
    if (route.page !== 'query') main.current?.focus({ preventScroll: true });
  }, [route.page]);

  return (
    <ServicesContext.Provider value={services}>
      <header class="top">
        <Brand />
        <nav aria-label="Pages">
          {Object.entries(PAGES).map(([page, title]) => (
            <a key={page} href={hrefOf(page)} aria-current={page === route.page ? 'page' : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <div class="row">
          <ThemeButton />
          {api.token !== undefined && (
            <button class="quiet" onClick={onSignOut}>
              Sign out
            </button>
          )}
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {/* It stays, so that its query and its result outlast a look at another page. */}
        <QueryPage isShown={route.page === 'query'} offered={offered} />
        {otherPage(route)}
      </main>
    </ServicesContext.Provider>
  );
}

function otherPage({ page, path }: Route): VNode | null {
  switch (page) {
    case 'query':
      return null;
    case 'tables':
      return <TablesPage path={path} />;
    case 'history':
      return path[0] ? <JobPage key={path[0]} id={path[0]} /> : <HistoryPage />;
    case 'slots':
      return <SlotsPage />;
    case 'cache':
      return <CachePage />;
    case 'advice':
      return <AdvicePage />;
  }
}
