/** Values arrive as JSON, with 64-bit integers and decimals as strings. They are shown as they came, so none is rounded. */
export function textOf(value: unknown, indent?: number): string {
  if (value === null) return 'NULL';
  return typeof value === 'string' ? value : JSON.stringify(value, undefined, indent);
}
