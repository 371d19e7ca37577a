/** Works on `size` items at a time, and gives the results in order. No batch begins until the last has been taken. */
export async function* inBatches<T, R>(
  items: readonly T[],
  size: number,
  work: (item: T) => Promise<R>,
): AsyncGenerator<R> {
  for (let start = 0; start < items.length; start += size) {
    yield* await Promise.all(items.slice(start, start + size).map(work));
  }
}

/** As `inBatches`, for all the results at once. */
export async function mapInBatches<T, R>(
  items: readonly T[],
  size: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  for await (const result of inBatches(items, size, work)) results.push(result);
  return results;
}
