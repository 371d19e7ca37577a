import { z } from 'zod';
import {
  MOST_FIRST_ROWS,
  MOST_SKIPPED_ROWS,
  type TableOptionName,
  tableOptionsSchema,
} from '../../../lib/tables/files/table-options.js';
import { count } from './fields.js';

const { shape } = tableOptionsSchema;
/** A coordinator is given each option on a line of one variable. */
const line = z
  .string()
  .max(8192)
  .regex(/^[^\r\n]+$/);

const FIELDS = {
  format: z.enum(shape.format.unwrap().options),
  encoding: line,
  delimiter: line,
  quote: line,
  escape: line,
  header: z.boolean(),
  skipRows: count(0, MOST_SKIPPED_ROWS),
  skipFirstRows: count(0, MOST_FIRST_ROWS),
  skipLastRows: count(0, MOST_SKIPPED_ROWS),
  blankRows: z.enum(shape.blankRows.unwrap().options),
  padRows: z.boolean(),
  trim: z.boolean(),
  nullText: line,
  decimalSeparator: z.enum(shape.decimalSeparator.unwrap().options),
  dateFormat: line,
  timestampFormat: line,
  columns: line,
  types: line,
} satisfies Record<TableOptionName, z.ZodType<string | number | boolean>>;

/** The table options as Kubernetes types them, where a flag or the config file has only text. */
export const tableOptionsSpec = z.object(
  Object.fromEntries(
    Object.entries(FIELDS).map(([name, field]) => [
      name,
      field.optional().describe(shape[name as TableOptionName].unwrap().description ?? ''),
    ]),
  ),
);
