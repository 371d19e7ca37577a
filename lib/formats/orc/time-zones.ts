import { LRUCache } from 'lru-cache';
import { firstIndex } from '../../basics/collections.js';
import { DAY_SECONDS } from '../../basics/days.js';
import { unsupported } from '../columns/faults.js';

/** Java's `TimeZone` knows no rule from before 1900, and takes today's standard time for it. */
const JAVA_RULES_BEGIN = -2_208_988_800;
/** `Date` ends here. */
const FARTHEST_SECONDS = 8.6e12;
const FIXED = /^(?:Etc\/)?(?:UTC|GMT|UT|Z|Universal|Zulu)$|^(?:GMT|UTC)?([+-])(\d\d?):?(\d\d)?(?::(\d\d))?$/;

/** The seconds by which a zone's clocks are ahead of UTC at an instant, which is in seconds from 1970. */
export type Offsets = (instant: number) => number;

const zones = new LRUCache<string, Offsets>({ max: 16 });

export function offsetsOf(zone: string, isJava: boolean): Offsets {
  const fixed = fixedOffset(zone);
  if (fixed !== undefined) return () => fixed;
  const offsets = zones.get(zone) ?? byDay(lookUp(zone));
  zones.set(zone, offsets);
  if (!isJava) return offsets;
  const standard = Math.min(offsets(Date.UTC(2025, 0) / 1000), offsets(Date.UTC(2025, 6) / 1000));
  return (instant) => (instant < JAVA_RULES_BEGIN ? standard : offsets(instant));
}

function fixedOffset(name: string): number | undefined {
  const match = FIXED.exec(name);
  if (!match) return undefined;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  return (sign === '-' ? -1 : 1) * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds));
}

function lookUp(timeZone: string): Offsets {
  let format: Intl.DateTimeFormat;
  try {
    format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset', hour: 'numeric' });
  } catch {
    throw unsupported(`was written in the unknown time zone ${JSON.stringify(timeZone)}`);
  }
  return (instant) => {
    const text = format.format(1000 * Math.max(-FARTHEST_SECONDS, Math.min(FARTHEST_SECONDS, instant)));
    const offset = fixedOffset(text.slice(text.indexOf('GMT')));
    if (offset === undefined) throw new Error(`The time "${text}" has no offset`);
    return offset;
  };
}

/** A look-up takes microseconds. No zone has changed its clocks twice in a day. */
function byDay(exact: Offsets): Offsets {
  const days = new LRUCache<number, { before: number; after: number; change: number }>({
    max: 100_000,
    memoMethod(day) {
      const start = day * DAY_SECONDS;
      const [before, after] = [exact(start), exact(start + DAY_SECONDS)];
      const second = before === after ? 0 : firstIndex(DAY_SECONDS, (at) => exact(start + at) === after);
      return { before, after, change: start + second };
    },
  });
  return (instant) => {
    const day = Math.floor(instant / DAY_SECONDS);
    const { before, after, change } = days.get(day) ?? days.memo(day);
    return instant < change ? before : after;
  };
}
