/** SQL for the parts of a struct. */
import type { SchemaNode } from '../parquet/parquet-footer.js';

export function memberOf(struct: string, position: number): string {
  return `struct_extract_at(${struct}, ${position + 1})`;
}

/** Early writers left out the annotation by which DuckDB knows a variant. They did not shred. */
export function unannotatedVariant(value: string, children: readonly SchemaNode[]): string | undefined {
  const positions = ['metadata', 'value'].map((part) => children.findIndex(({ name }) => name === part));
  if (children.length !== 2 || positions.includes(-1)) return undefined;
  return `variant_bytes_to_variant(${positions.map((position) => memberOf(value, position)).join(' || ')})`;
}
