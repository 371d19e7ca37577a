/** Java's old calendar is Julian until October 1582, and SQL's is Gregorian throughout. */

/** 15 October 1582, in days from 1970. */
export const FIRST_GREGORIAN_DAY = -141_427;
/** 1 March of the year 0, in the Julian calendar. Years that begin in March have their leap day last. */
const JULIAN_ORIGIN = -719_470;
const DAYS_IN_FOUR_YEARS = 1461;

/** The day that has the same year, month and day in SQL's calendar. */
export function toGregorian(day: number): number {
  if (day >= FIRST_GREGORIAN_DAY) return day;
  const year = Math.floor((4 * (day - JULIAN_ORIGIN) + 3) / DAYS_IN_FOUR_YEARS);
  return day - (Math.floor(year / 100) - Math.floor(year / 400) - 2);
}
