import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import type { Snapshot } from '../../../lib/tables/table.js';
import { readDefinition, type ViewDefinition } from '../../../lib/views/records.js';
import type { StatementTools } from '../statement-runner.js';

export interface OpenView {
  readonly definition: ViewDefinition;
  /** With its helper columns. */
  readonly stored: Snapshot;
}

/** Nothing if there is no materialized view of exactly this name that the user may read. */
export async function openView(
  { catalog, schema, name }: TableName,
  { catalogs, request }: StatementTools,
): Promise<OpenView | undefined> {
  const relation = await catalogs.reader(catalog).load(schema, name);
  const definition = readDefinition(name, await relation?.properties?.());
  if (!relation || !definition) return undefined;
  return {
    definition,
    stored: await relation.open({ hasHelpers: true }).snapshot({ signal: request.signal, wantsStatistics: false }),
  };
}
