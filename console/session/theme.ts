import { useReading } from '../ui/use-reading.js';
import { remembered } from './storage.js';

export type Theme = 'light' | 'dark';

const CHANGED = 'nunatak-theme';
const prefersDark = matchMedia('(prefers-color-scheme: dark)');
prefersDark.addEventListener('change', () => applyTheme(currentTheme()));

/** The system's, until the user chooses. */
export function currentTheme(): Theme {
  const chosen = remembered.theme.get();
  return chosen === 'light' || chosen === 'dark' ? chosen : prefersDark.matches ? 'dark' : 'light';
}

export function applyTheme(theme: Theme): void {
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event(CHANGED));
}

export function chooseTheme(theme: Theme): void {
  remembered.theme.set(theme);
  applyTheme(theme);
}

export function useTheme(): Theme {
  return useReading(CHANGED, currentTheme);
}
