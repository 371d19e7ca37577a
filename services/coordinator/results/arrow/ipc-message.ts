// Only the metadata comes from apache-arrow: its RecordBatch and writer merge columns that have the same name.
import { Message, Schema, type Field } from 'apache-arrow';
import { BufferRegion, FieldNode, RecordBatch } from 'apache-arrow/ipc/metadata/message';
import type { ArrowArray } from './encoder.js';

const CONTINUATION_MARKER = -1;
const PREFIX_BYTES = 8;

export function schemaMessage(fields: Field[]): Uint8Array {
  return frame(Message.encode(Message.from(new Schema(fields))), 0);
}

export function recordBatchMessage(rowCount: number, columns: readonly ArrowArray[]): Uint8Array {
  const arrays = columns.flatMap(depthFirst);
  const buffers = arrays.flatMap((array) => array.buffers);
  const nodes = arrays.map(({ length, nullCount }) => new FieldNode(length, nullCount));
  const regions: BufferRegion[] = [];
  let bodyLength = 0;
  for (const { byteLength } of buffers) {
    regions.push(new BufferRegion(bodyLength, byteLength));
    bodyLength += padded(byteLength);
  }
  const header = Message.from(new RecordBatch(rowCount, nodes, regions, null), bodyLength);
  const message = frame(Message.encode(header), bodyLength);
  buffers.forEach((bytes, index) => {
    const offset = message.length - bodyLength + regions[index]!.offset;
    if (!ArrayBuffer.isView(bytes)) bytes.write(new DataView(message.buffer, offset, bytes.byteLength));
    else message.set(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength), offset);
  });
  return message;
}

export function endOfStream(): Uint8Array {
  return frame(new Uint8Array(0), 0);
}

function depthFirst(array: ArrowArray): ArrowArray[] {
  return [array, ...(array.children ?? []).flatMap(depthFirst)];
}

/** The marker, the length of the metadata, the metadata, and room for the body. */
function frame(metadata: Uint8Array, bodyLength: number): Uint8Array {
  const message = new Uint8Array(PREFIX_BYTES + padded(metadata.length) + bodyLength);
  new Int32Array(message.buffer, 0, 2).set([CONTINUATION_MARKER, padded(metadata.length)]);
  message.set(metadata, PREFIX_BYTES);
  return message;
}

function padded(byteLength: number): number {
  return Math.ceil(byteLength / 8) * 8;
}
