import { formatSize } from '../../basics/sizes.js';
import { type ErrorCode, NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';

/** What is wrong with a file. The message continues "The file ...", and whoever knows its name puts that in front. */
export class FileFault extends Error {
  constructor(
    message: string,
    readonly code: ErrorCode = 'BAD_DATA',
  ) {
    super(message);
  }
}

export function corrupt(why: string): FileFault {
  return new FileFault(`is corrupt: ${why}`);
}

export function unsupported(what: string): FileFault {
  return new FileFault(`${what}, which is not supported`, 'UNSUPPORTED');
}

export function naming(name: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof FileFault ? new NunatakError(error.code, `${name} ${error.message}`) : error;
  };
}

/** The memory that one batch of rows may still take. Whatever is sized by a number from the file is charged first. */
export class Allowance {
  private left: number;

  constructor(private readonly bytes: number = LIMITS.decodedBatchBytes) {
    this.left = bytes;
  }

  take(bytes: number): number {
    if ((this.left -= bytes) >= 0) return bytes;
    const limit = formatSize(this.bytes);
    throw new FileFault(`is corrupt, or has rows so large that one batch of them unpacks to more than ${limit}`);
  }
}
