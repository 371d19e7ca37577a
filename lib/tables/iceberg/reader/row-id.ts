/** The columns that `"t$rows"` adds to a table, under the ids that the specification reserves for `_file` and `_pos`. */
import type { Field } from '../../fields/field.js';
import { ROW_ID } from '../writing/written-file.js';

/** A task is told it for each file, as it is told a partition value. */
export const FILE_FIELD: Field = { id: 2147483646, name: ROW_ID.file, isRequired: false, type: 'string' };
export const POSITION_FIELD: Field = { id: 2147483645, name: ROW_ID.position, isRequired: false, type: 'long' };
