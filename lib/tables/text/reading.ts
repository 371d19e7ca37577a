/** A reading is one way to take a column's text for values, such as dates with the day first. */

/** What a reading says of a value, as bits. Those of a column's values are added up. None means that it cannot read it. */
export const FITS = 1;
/** The value needs the wider of the reading's two types. */
export const WIDE = 2;
/** The wider type would change it. */
export const NARROW = 4;
/** It could also mean something else. */
export const DOUBTFUL = 8;
/** It shows that the file follows the reading's convention. */
export const TELLING = 16;
/** This bit and those above are the reading's own. */
export const OWN = 32;

export type Family = 'number' | 'time' | 'boolean' | 'uuid';

export interface Reading {
  /** The same for every file of a table. */
  readonly id: string;
  readonly family: Family;
  /** One of two habits that exclude each other. A table's other columns may tell which its files have. */
  readonly convention?: { readonly own: string; readonly rival: string };
  /** For a value in doubt: what it may be, and how to say so. */
  readonly doubt?: string;
  /** `text` has no spaces around it. DuckDB must read whatever this accepts, and change none of it. */
  judge(text: string): number;
  typeFor(verdict: number): string;
  /** `text` is SQL for the column's text. */
  sqlFor(text: string, verdict: number): string;
}

export function isReadable(verdict: number): boolean {
  return verdict !== 0 && (verdict & (WIDE | NARROW)) !== (WIDE | NARROW);
}
