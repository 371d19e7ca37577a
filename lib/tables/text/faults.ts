import { NunatakError } from '../../errors.js';

const SHOWN_CHARACTERS = 60;

/** What is wrong at one line of a file that the thrower does not know by name. The message goes on from "Line 7 of FILE". */
export class LineFault extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }

  in(location: string): NunatakError {
    return new NunatakError('BAD_DATA', `Line ${this.line} of ${location} ${this.message}`);
  }
}

/** A user's text, for a message. */
export function shown(text: string): string {
  return JSON.stringify(text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}...` : text);
}
