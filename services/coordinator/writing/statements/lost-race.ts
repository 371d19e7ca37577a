import { messageOf, NunatakError } from '../../../../lib/errors.js';

/** Another writer committed first. The statement has changed nothing, and may succeed on the table as it is now. */
export class LostRace extends NunatakError {
  constructor(cause: unknown) {
    super('CONFLICT', messageOf(cause), { cause });
  }
}
