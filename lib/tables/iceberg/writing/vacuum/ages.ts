/** Nothing tells the file of a write in progress from one that a crash has left, but its age. */
import { DAY_MS } from '../../../../basics/days.js';

/** A statement that began longer ago may not commit. */
export const LONGEST_WRITE_MS = 2 * DAY_MS;

/** A file that no snapshot has named is removed from this age on. The day between the two is for clocks that differ. */
export const ORPHAN_AGE_MS = 3 * DAY_MS;
