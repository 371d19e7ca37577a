/** Writes Parquet with any schema, for the old and odd forms that DuckDB's own writer never makes. */
import { writeFileSync } from 'node:fs';
import { ByteWriter, type SchemaElement } from 'hyparquet-writer';
import { writePageHeader } from 'hyparquet-writer/src/datapage.js';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';

export type RawNode = SchemaElement & { children?: RawNode[] };

/** A group is an array with a value for each child, and a repeated node is an array of its values. */
export type RawValue = null | number | bigint | string | Buffer | RawValue[];

export function writeRawParquet(path: string, columns: RawNode[], rows: RawValue[][]) {
  const writer = new ByteWriter();
  writer.appendBytes(Buffer.from('PAR1'));
  const chunks = leavesOf(columns).map((steps) => {
    const nodes = steps.map(({ node }) => node);
    const cells = rows.flatMap((row) => shred(steps, row, 0, 0, 0));
    // Each level is a run of one.
    const levels = (isUsed: boolean, values: number[]) =>
      isUsed ? [withLength(Buffer.from(values.flatMap((level) => [2, level])))] : [];
    const page = Buffer.concat([
      ...levels(
        nodes.some((node) => node.repetition_type === 'REPEATED'),
        cells.map((cell) => cell.repetition),
      ),
      ...levels(
        nodes.some((node) => node.repetition_type !== 'REQUIRED'),
        cells.map((cell) => cell.definition),
      ),
      ...cells.flatMap(({ value }) => (value === null ? [] : [plain(nodes.at(-1)!, value)])),
    ]);
    const start = BigInt(writer.offset);
    writePageHeader(writer, {
      type: 'DATA_PAGE',
      uncompressed_page_size: page.length,
      compressed_page_size: page.length,
      data_page_header: {
        num_values: cells.length,
        encoding: 'PLAIN',
        definition_level_encoding: 'RLE',
        repetition_level_encoding: 'RLE',
      },
    });
    writer.appendBytes(page);
    const size = BigInt(writer.offset) - start;
    return {
      file_offset: start,
      meta_data: {
        type: nodes.at(-1)!.type!,
        encodings: ['PLAIN' as const],
        path_in_schema: nodes.map(({ name }) => name),
        codec: 'UNCOMPRESSED' as const,
        num_values: BigInt(cells.length),
        total_uncompressed_size: size,
        total_compressed_size: size,
        data_page_offset: start,
      },
    };
  });
  writeMetadata(writer, {
    version: 1,
    schema: flatten({ name: 'root', repetition_type: 'REQUIRED', children: columns }),
    num_rows: BigInt(rows.length),
    row_groups: [{ columns: chunks, total_byte_size: BigInt(writer.offset), num_rows: BigInt(rows.length) }],
    metadata_length: 0,
  });
  writer.appendBytes(Buffer.from('PAR1'));
  writeFileSync(path, Buffer.from(writer.getBuffer()));
}

type Step = { node: RawNode; index: number };
type Cell = { value: RawValue; repetition: number; definition: number };

function leavesOf(nodes: RawNode[]): Step[][] {
  return nodes.flatMap((node, index) =>
    (node.children ? leavesOf(node.children) : [[]]).map((rest) => [{ node, index }, ...rest]),
  );
}

function shred(
  [step, ...rest]: Step[],
  parent: RawValue,
  repetition: number,
  definition: number,
  depth: number,
): Cell[] {
  if (!step) return [{ value: parent, repetition, definition }];
  const value = (parent as RawValue[])[step.index] ?? null;
  const kind = step.node.repetition_type;
  const items = kind === 'REPEATED' ? (value as RawValue[]) : value === null ? [] : [value];
  if (items.length === 0) return [{ value: null, repetition, definition }];
  const [deeper, defined] = [depth + Number(kind === 'REPEATED'), definition + Number(kind !== 'REQUIRED')];
  return items.flatMap((item, at) => shred(rest, item, at === 0 ? repetition : deeper, defined, deeper));
}

function plain({ type }: RawNode, value: RawValue): Buffer {
  if (type === 'INT32') return Buffer.from(Int32Array.of(Number(value)).buffer);
  if (type === 'INT64') return Buffer.from(BigInt64Array.of(BigInt(value as bigint)).buffer);
  const bytes = Buffer.from(value as string);
  return type === 'BYTE_ARRAY' ? withLength(bytes) : bytes;
}

function withLength(bytes: Buffer): Buffer {
  return Buffer.concat([Buffer.from(Int32Array.of(bytes.length).buffer), bytes]);
}

function flatten({ children, ...element }: RawNode): SchemaElement[] {
  return [
    { repetition_type: 'OPTIONAL', ...element, num_children: children?.length },
    ...(children ?? []).flatMap(flatten),
  ];
}
