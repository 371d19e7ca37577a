import { expect, test } from 'vitest';
import { quartersOf } from '../../bench/soak/levels.js';

test.each<[string, (minute: number, noise: number) => number, boolean]>([
  ['memory that wavers', (_, noise) => 800 + 30 * noise, true],
  ['a history that is full after 11 minutes', (minute) => 1000 * Math.min(minute, 11), true],
  ['memory that leaks 8 MB a minute', (minute, noise) => 800 + 8 * minute + 10 * noise, false],
  ['a file that is left open each minute', (minute) => 60 + Math.floor(minute), false],
  ['a folder that gains 1 MB a minute', (minute) => minute, false],
])('the soak run judges %s', (_, levelAt, isLevel) => {
  const samples = Array.from({ length: 80 }, (_, at) => ({ level: levelAt(at / 4, Math.sin(at * at)) }));
  expect(quartersOf(samples)).toMatchObject([{ isLevel }]);
});
