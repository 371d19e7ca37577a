/** The columns of a catalog table, as lists of names by type. */
export type Shape = Readonly<Partial<Record<keyof typeof KINDS, string>>>;

/** Each type, and the value of a column of it that has no meaning here. */
const KINDS = {
  oid: ['UINTEGER', '0'],
  text: ['VARCHAR', 'NULL'],
  int: ['INTEGER', '0'],
  short: ['SMALLINT', '0'],
  real: ['FLOAT', '0'],
  bool: ['BOOLEAN', 'false'],
  oids: ['UINTEGER[]', 'NULL'],
  shorts: ['SMALLINT[]', 'NULL'],
  texts: ['VARCHAR[]', 'NULL'],
} as const;

/** A SELECT with these columns. `values` has SQL for those that mean something, and without `from` there are no rows. */
export function selectOf(shape: Shape, from = 'WHERE false', values: Readonly<Record<string, string>> = {}): string {
  const list = Object.entries(shape).flatMap(([kind, names]) => {
    const [type, usual] = KINDS[kind as keyof typeof KINDS];
    return names
      .trim()
      .split(/\s+/)
      .map((name) => `CAST(${values[name] ?? usual} AS ${type}) AS "${name}"`);
  });
  return `SELECT ${list.join(', ')} ${from}`;
}
