/**
 * ORC stores a timestamp as the seconds since 2015 began in the writer's zone, and nanoseconds. Its value is what the writer's
 * clock showed then.
 */
import { DAY_SECONDS } from '../../basics/days.js';
import { corrupt, unsupported } from '../columns/faults.js';
import { toGregorian } from './calendar.js';
import type { Offsets } from './time-zones.js';

const START_OF_2015 = 1_420_070_400;
const WORD = 2 ** 32;
/** What 64 bits hold, on either side of 1970. */
export const MOST_SECONDS = { ofNanoseconds: 9_223_372_035, ofMicroseconds: 9_223_372_036_853 };
/** The low three bits count the zeros that were cut from the end, less one. */
const ZEROS = Int32Array.of(1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8);

interface Clock {
  readonly offsets: Offsets;
  readonly isJulian: boolean;
  readonly hasNanoseconds: boolean;
}

/** Both arrays have two words for each value. The result is written over `seconds`. */
export function combineTimestamps(seconds: Int32Array, fractions: Int32Array, clock: Clock): Int32Array {
  const { offsets, isJulian, hasNanoseconds } = clock;
  const origin = START_OF_2015 - offsets(START_OF_2015 - offsets(START_OF_2015));
  const unit = hasNanoseconds ? 1e9 : 1e6;
  const most = hasNanoseconds ? MOST_SECONDS.ofNanoseconds : MOST_SECONDS.ofMicroseconds;
  for (let at = 0; at < seconds.length; at += 2) {
    // Arrow's writer gives a time before 1970 a negative fraction.
    const nanoseconds = Math.floor(numberAt(fractions, at) / 8) * (ZEROS[(fractions[at] ?? 0) & 7] ?? 1);
    let instant = origin + numberAt(seconds, at);
    if (Math.abs(nanoseconds) >= 1e9 || Math.abs(instant) > MOST_SECONDS.ofMicroseconds - 2 * DAY_SECONDS)
      throw corrupt('a timestamp is out of range');
    // Writers cut a time in milliseconds towards 1970, and so make an earlier one a second late.
    if (instant < 0 && nanoseconds > 999_999) instant--;
    let shown = instant + offsets(instant);
    if (isJulian && shown < 0) {
      const day = Math.floor(shown / DAY_SECONDS);
      shown += (toGregorian(day) - day) * DAY_SECONDS;
    }
    if (Math.abs(shown) > most)
      throw unsupported('has a timestamp outside the years 1678 to 2261 that its statistics do not tell of');
    const fraction = hasNanoseconds ? nanoseconds : Math.floor(nanoseconds / 1000);
    // The low word is exact, and the double's error is far below what would change the high one.
    const low = (Math.imul(shown, unit) + fraction) >>> 0;
    seconds[at] = low;
    seconds[at + 1] = Math.round((shown * unit + fraction - low) / WORD);
  }
  return seconds;
}

function numberAt(words: Int32Array, at: number): number {
  return (words[at + 1] ?? 0) * WORD + ((words[at] ?? 0) >>> 0);
}
