import { expect, it } from 'vitest';
import { groupBy } from '../../../../lib/basics/collections.js';
import { Ring } from '../../../../services/coordinator/scheduling/ring.js';
import { keysOf } from './simulation.js';

const keys = keysOf('sales', 4000);
const members = Array.from({ length: 10 }, (_, index) => ({ id: `leaf-${index}` }));
const ownersIn = (ring: Ring<{ id: string }>) => keys.map((key) => ring.find(key, () => true)?.id);

function ringOf(all: readonly { id: string }[]) {
  const ring = new Ring();
  for (const member of all) ring.add(member);
  return ring;
}

it('shares keys out about evenly, in whatever order the members came', () => {
  const owners = ownersIn(ringOf(members));
  const sizes = [...groupBy(owners, (id) => id).values()].map(({ length }) => length);
  expect([sizes.length, Math.min(...sizes) > 200, Math.max(...sizes) < 600]).toEqual([10, true, true]);
  expect(ownersIn(ringOf(members.toReversed()))).toEqual(owners);
});

it('moves only the keys that a newcomer takes, and moves them back when it leaves', () => {
  const [ring, newcomer] = [ringOf(members), { id: 'newcomer' }];
  const before = ownersIn(ring);
  ring.add(newcomer);
  const moved = ownersIn(ring).filter((id, index) => id !== before[index]);
  expect(new Set(moved)).toEqual(new Set(['newcomer']));
  expect(moved.length).toBeLessThan(keys.length / 7);
  ring.remove(newcomer);
  expect(ownersIn(ring)).toEqual(before);
});

it('gives up after a few members, and finds none in an empty ring', () => {
  let asked = 0;
  expect([ringOf(members).find(7, () => ++asked < 0), asked]).toEqual([undefined, 16]);
  expect(ringOf([]).find(7, () => true)).toBeUndefined();
});
