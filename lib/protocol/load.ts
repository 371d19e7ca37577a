/** `POST /v1/tables/{name}/load`, whose body is the bytes of one or more files, one after another. */
import { z } from 'zod';
import { sum } from '../basics/collections.js';
import { formatSize } from '../basics/sizes.js';
import { NunatakError } from '../errors.js';
import { LIMITS } from '../limits.js';
import { type GivenOptions, tableOptionsSchema } from '../tables/files/table-options.js';
import type { Job, SubmitOptions } from './job.js';

export const LOAD_ROUTE = '/v1/tables/:name/load';
/** A page on another origin cannot send this type without asking first. */
export const LOAD_MEDIA_TYPE = 'application/octet-stream';

export const loadPathSchema = z.object({
  name: z
    .string()
    .describe('TABLE, SCHEMA.TABLE or CATALOG.SCHEMA.TABLE. A part that has a dot stands in double quotes.'),
});

const fileName = z.string().regex(/^\P{Cc}{1,255}$/u, 'expected up to 255 characters, and no control character');
const fileSize = z.string().regex(/^\d{1,15}$/, 'expected a number of bytes');

/** The query parameters. Each is text, and `z.input` describes it as it is sent. */
export const loadQuerySchema = z.strictObject({
  fileName: z
    .union([fileName, z.array(fileName)])
    .optional()
    .describe("For messages. Its ending gives the file's format. It repeats for several files."),
  fileSize: z
    .union([fileSize, z.array(fileSize)])
    .optional()
    .describe('In bytes, once for each fileName. One file needs none.'),
  wait: z
    .string()
    .regex(/^\d+(\.\d+)?$/, 'expected a number of seconds')
    .optional()
    .describe('How many seconds to wait for the job to end, once the files have arrived.'),
  ...tableOptionsSchema.shape,
});

export interface LoadRequest {
  /** As `loadPathSchema` says. */
  readonly table: string;
  /** One file may lack its size. */
  readonly files: readonly { readonly name: string; readonly size?: number }[];
  readonly options?: GivenOptions;
  /** All the files' bytes, in their order. It is called again for each attempt to send them. */
  open(): AsyncIterable<Uint8Array>;
}

/** Creates a table of some files, or appends them to it, in one commit. Every failure is a `NunatakError`. */
export interface LoadApi {
  /** As `JobApi.submit`. A key counts as repeated when the table, the options and the files' names and bytes are the same. */
  load(request: LoadRequest, options?: SubmitOptions): Promise<Job>;
}

/** The names in `sales`, `archive.sales` or `archive."sales.2024"`. */
export function tablePathOf(table: string): string[] {
  const parts = table.match(/"(?:[^"]|"")+"|[^."]+/g) ?? [];
  if (parts.length === 0 || parts.join('.') !== table || /\p{Cc}/u.test(table))
    throw new NunatakError(
      'INVALID_QUERY',
      `${JSON.stringify(table)} is not a table's name, such as sales or archive.sales`,
    );
  return parts.map((part) => (part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part));
}

export function checkLoadSize(files: LoadRequest['files']): void {
  if (files.length === 0) throw new NunatakError('INVALID_QUERY', 'A load needs a file');
  if (files.length > LIMITS.loadFiles)
    throw new NunatakError('LIMIT_EXCEEDED', `One load takes ${LIMITS.loadFiles} files at most`);
  if (sum(files, ({ size = 0 }) => size) > LIMITS.loadBytes) throw loadTooLarge();
}

export function loadTooLarge(): NunatakError {
  const advice = 'Gzip the files, load them in parts, or put them in the lake and use CREATE TABLE ... AS.';
  return new NunatakError('LIMIT_EXCEEDED', `One load takes ${formatSize(LIMITS.loadBytes)} at most. ${advice}`);
}
