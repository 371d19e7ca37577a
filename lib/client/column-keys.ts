/** The names of a result's columns, made distinct: one that stands twice gets a suffix, as in DuckDB. */
export function columnKeys(columns: readonly { readonly name: string }[]): string[] {
  const taken = new Set(columns.map(({ name }) => name));
  const seen = new Set<string>();
  return columns.map(({ name }) => {
    let key = name;
    for (let suffix = 1; seen.has(key) || (key !== name && taken.has(key)); suffix++) key = `${name}_${suffix}`;
    seen.add(key);
    return key;
  });
}
