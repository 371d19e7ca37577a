import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { present } from '../lib/basics/collections.js';
import type { Api } from './api/api.js';
import type { Catalog } from './tables/catalog.js';

/** What every page of a signed-in user shares. */
export interface Services {
  readonly api: Api;
  readonly catalog: Catalog;
  readonly refreshCatalog: () => void;
  /** Adds a statement after the editor's text, and shows it. It is not run. */
  readonly openInEditor: (sql: string) => void;
}

export const ServicesContext = createContext<Services | undefined>(undefined);

export function useServices(): Services {
  return present(useContext(ServicesContext), 'a workspace');
}
