/** What a materialized view keeps in its table's properties. */
import { z } from 'zod';
import { jsonIn } from '../basics/json.js';
import { NunatakError } from '../errors.js';
import { VIEW_PROPERTIES } from '../tables/iceberg/materialized.js';
import type { Properties } from '../tables/iceberg/writing/properties.js';
import type { Lineage } from '../tables/table.js';
import { cellSchema } from './cells.js';

const FORMAT = 1;

const definitionSchema = z.object({
  sql: z.string(),
  /** Where the names in it that are not qualified are looked for. */
  catalog: z.string(),
  schema: z.string(),
  timeZone: z.string(),
  partitionBy: z.array(z.object({ column: z.array(z.string()).readonly(), transform: z.string() })).readonly(),
  everyMs: z.number().optional(),
});

const basisSchema = z.object({
  /** The refresh. It speaks only of the snapshot that this job committed, and so not of one that was rolled back to. */
  job: z.string(),
  refreshedAt: z.number(),
  /** Of what the query meant. See `signatureOf`. */
  signature: z.string(),
  /** Of each table that it read, in the query's order. */
  contents: z.array(z.string()),
  /** The view's column that follows one of a table's, and that table's files by the values that they had in it. */
  tracked: z.object({ column: z.number(), cells: z.array(cellSchema) }).optional(),
});

export type ViewDefinition = z.infer<typeof definitionSchema>;
export type Basis = z.infer<typeof basisSchema>;

export function viewProperties(definition: ViewDefinition, basis: Basis): Properties {
  return {
    [VIEW_PROPERTIES.definition]: JSON.stringify({ format: FORMAT, ...definition }),
    [VIEW_PROPERTIES.basis]: JSON.stringify({ format: FORMAT, ...basis }),
  };
}

/** Nothing for an ordinary table. */
export function readDefinition(name: string, properties: Properties = {}): ViewDefinition | undefined {
  const text = properties[VIEW_PROPERTIES.definition];
  if (text === undefined) return undefined;
  const json = parsed(text);
  const { data } = definitionSchema.safeParse(json);
  if (json?.format === FORMAT && data) return data;
  if (typeof json?.format !== 'number' || json.format === FORMAT)
    throw new NunatakError('BAD_DATA', `The property ${VIEW_PROPERTIES.definition} of ${name} is damaged`);
  const message = `The materialized view ${name} has format ${json.format}, and this version reads ${FORMAT}. Upgrade Nunatak.`;
  throw new NunatakError('UNSUPPORTED', message);
}

/** Nothing when the view's rows are not known to be those of a refresh. */
export function readBasis({ properties = {}, madeBy }: Pick<Lineage, 'properties' | 'madeBy'>): Basis | undefined {
  const json = parsed(properties[VIEW_PROPERTIES.basis] ?? '');
  const { data } = basisSchema.safeParse(json);
  return json?.format === FORMAT && data?.job === madeBy ? data : undefined;
}

function parsed(text: string): { readonly format?: unknown } | undefined {
  return jsonIn(text) ?? undefined;
}
