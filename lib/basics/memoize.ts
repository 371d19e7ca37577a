/** Makes each call once. */
export function memoize<Key extends readonly unknown[], T>(make: (...key: Key) => T): (...key: Key) => T {
  const made = new Map<string, T>();
  return (...key) => {
    const text = JSON.stringify(key, (_, value: unknown) => (typeof value === 'bigint' ? [`${value}`] : value));
    if (!made.has(text)) made.set(text, make(...key));
    return made.get(text) as T;
  };
}
