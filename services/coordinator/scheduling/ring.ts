import { createHash } from 'node:crypto';
import { firstIndex, present } from '../../../lib/basics/collections.js';

/** Each member's part of the keys is then within about a fifth of its due. */
const POINTS = 32;
/** How many points are tried for a key, which keeps the cost of a decision apart from the size of the pool. */
const PROBES = 16;
/** The ring is kept in arcs, by a point's highest bits, so that a member that joins shifts only short arrays. */
const ARC_BITS = 8;

interface Arc<Member> {
  /** In order. */
  readonly points: number[];
  readonly members: Member[];
}

/** Consistent hashing. A key ranks the members by their ids alone, so one that comes or goes moves only its own keys. */
export class Ring<Member extends { readonly id: string }> {
  private readonly arcs = Array.from({ length: 2 ** ARC_BITS }, (): Arc<Member> => ({ points: [], members: [] }));

  add(member: Member): void {
    for (const point of pointsOf(member.id)) {
      const arc = this.arcOf(point);
      const index = indexIn(arc, point);
      arc.points.splice(index, 0, point);
      arc.members.splice(index, 0, member);
    }
  }

  remove(member: Member): void {
    for (const point of pointsOf(member.id)) {
      const arc = this.arcOf(point);
      const index = arc.members.indexOf(member, indexIn(arc, point));
      if (index < 0) return;
      arc.points.splice(index, 1);
      arc.members.splice(index, 1);
    }
  }

  /** The first that will do, of the few members that a 32-bit key ranks highest. */
  find(key: number, willDo: (member: Member) => boolean): Member | undefined {
    let index = indexIn(this.arcOf(key), key | 0);
    for (let step = 0, probes = 0; step <= this.arcs.length; step++, index = 0) {
      const { members } = this.arcOf(key, step);
      for (let member; (member = members[index]); index++) {
        if (willDo(member)) return member;
        if (++probes === PROBES) return undefined;
      }
    }
    return undefined;
  }

  private arcOf(point: number, stepsOn = 0): Arc<Member> {
    return present(this.arcs[((point >>> (32 - ARC_BITS)) + stepsOn) % this.arcs.length], 'an arc');
  }
}

function indexIn({ points }: Arc<unknown>, point: number): number {
  return firstIndex(points.length, (index) => (points[index] ?? point) >= point);
}

function pointsOf(id: string): number[] {
  const bytes = createHash('shake256', { outputLength: 4 * POINTS })
    .update(id)
    .digest();
  return Array.from({ length: POINTS }, (_, index) => bytes.readInt32LE(4 * index));
}
