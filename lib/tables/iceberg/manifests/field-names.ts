import type { AvroField } from '../../../formats/avro/schema.js';

/** Finds which of the specification's fields an Avro field is: by its id, or by its name in a file that has no ids. */
export function fieldNamer(ids: Readonly<Record<string, number>>): (field: AvroField) => string | undefined {
  const names = new Map(Object.entries(ids).map(([name, id]) => [id, name]));
  return ({ id, name }) => (id === undefined ? (Object.hasOwn(ids, name) ? name : undefined) : names.get(id));
}
