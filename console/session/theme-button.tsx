import type { VNode } from 'preact';
import { chooseTheme, useTheme } from './theme.js';

export function ThemeButton(): VNode {
  const other = useTheme() === 'dark' ? 'light' : 'dark';
  return (
    <button class="quiet" onClick={() => chooseTheme(other)}>
      {other === 'dark' ? 'Dark theme' : 'Light theme'}
    </button>
  );
}
