/** What marks an Iceberg table as a materialized view. Other engines see an ordinary table. */
import type { Field } from '../fields/field.js';

export const VIEW_PROPERTY_PREFIX = 'nunatak.view.';

export const VIEW_PROPERTIES = {
  definition: `${VIEW_PROPERTY_PREFIX}definition`,
  /** What its rows were made from. */
  basis: `${VIEW_PROPERTY_PREFIX}basis`,
} as const;

/** Of the columns that a view stores for roll-ups, after those of its query. */
export const HELPER_PREFIX = '_nunatak_';

export function isMaterializedView(properties: Readonly<Record<string, string>>): boolean {
  return Object.hasOwn(properties, VIEW_PROPERTIES.definition);
}

export function shownFields(fields: readonly Field[], properties: Readonly<Record<string, string>>): readonly Field[] {
  return isMaterializedView(properties) ? fields.filter(({ name }) => !name.startsWith(HELPER_PREFIX)) : fields;
}
