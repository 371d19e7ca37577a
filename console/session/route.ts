/** The page is named after the `#`, so that the server has one page to serve, under whatever prefix. */
import { useReading } from '../ui/use-reading.js';

export const PAGES = {
  query: 'Query',
  tables: 'Tables',
  history: 'History',
  slots: 'Slots',
  cache: 'Cache',
  advice: 'Z-order',
} as const;

export interface Route {
  readonly page: keyof typeof PAGES;
  readonly path: readonly string[];
}

export function hrefOf(page: string, ...path: string[]): string {
  return `#/${[page, ...path].map(encodeURIComponent).join('/')}`;
}

export function useRoute(): Route {
  return useReading('hashchange', readRoute);
}

function readRoute(): Route {
  const [, page = '', ...path] = location.hash.split('/').map(decode);
  return Object.hasOwn(PAGES, page) ? { page: page as Route['page'], path } : { page: 'query', path: [] };
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
