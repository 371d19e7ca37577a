import { testShortcuts } from '../differential/shortcuts/suite.js';

const [first, last] = (process.env.SHORTCUT_SEEDS ?? '2-9').split('-').map(Number) as [number, number];
for (let seed = first; seed <= last; seed++) testShortcuts(seed, 80);
