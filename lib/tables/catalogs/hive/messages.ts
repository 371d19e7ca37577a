/** Calls and replies in Thrift's binary protocol. Structures go by field number, which every version of Hive keeps. */
import thrift, { type TProtocol } from 'thrift';

const { TBinaryProtocol, TFramedTransport } = thrift;
const { Type, MessageType } = thrift.Thrift;

/** A number is sent as an i16, which is the only kind that these calls take. */
export type Argument = string | number | readonly string[] | { readonly fields: readonly Argument[] };

type Fields = Record<number, unknown>;

export interface Reply {
  readonly method: string;
  /** The server could not run the call. `fields` are then those of a `TApplicationException`. */
  readonly isFailure: boolean;
  readonly fields: Fields;
}

export const FRAME_HEADER_BYTES = 4;
const DEEPEST = 32;

/** With the length in front that a framed transport wants. The arguments are numbered from 1. */
export function encodeCall(method: string, values: readonly Argument[]): Buffer {
  let frame: Buffer = Buffer.alloc(0);
  const output = new TBinaryProtocol(new TFramedTransport(undefined, (bytes) => (frame = bytes ?? frame)));
  output.writeMessageBegin(method, MessageType.CALL, 0);
  writeFields(output, values);
  output.writeMessageEnd();
  output.flush();
  return frame;
}

function writeFields(output: TProtocol, values: readonly Argument[]): void {
  for (const [index, value] of values.entries()) {
    const begin = (type: thrift.Thrift.Type): void => output.writeFieldBegin('', type, index + 1);
    if (typeof value === 'string') {
      begin(Type.STRING);
      output.writeString(value);
    } else if (typeof value === 'number') {
      begin(Type.I16);
      output.writeI16(value);
    } else if ('fields' in value) {
      begin(Type.STRUCT);
      writeFields(output, value.fields);
    } else {
      begin(Type.LIST);
      output.writeListBegin(Type.STRING, value.length);
      for (const item of value) output.writeString(item);
    }
  }
  output.writeFieldStop();
}

/** Nothing while the reply is incomplete. Throws for bytes that cannot become one. */
export function decodeReply(bytes: Buffer): Reply | undefined {
  const input = new TBinaryProtocol(new TFramedTransport(bytes), true);
  try {
    const { fname, mtype } = input.readMessageBegin();
    if (mtype !== MessageType.REPLY && mtype !== MessageType.EXCEPTION) throw new Error('it is not a reply');
    return { method: fname, isFailure: mtype === MessageType.EXCEPTION, fields: readFields(input, 0) };
  } catch (error) {
    if (error instanceof Error && error.name === 'InputBufferUnderrunError') return undefined;
    throw error;
  }
}

function readFields(input: TProtocol, depth: number): Fields {
  const fields: Fields = {};
  for (let field = input.readFieldBegin(); field.ftype !== Type.STOP; field = input.readFieldBegin())
    fields[field.fid] = readValue(input, field.ftype, depth + 1);
  return fields;
}

/** Lists grow as they are read, so a size that is a lie costs nothing. */
function readValue(input: TProtocol, type: thrift.Thrift.Type, depth: number): unknown {
  if (depth > DEEPEST) throw new Error('it is nested too deeply');
  const next = (inner: thrift.Thrift.Type): unknown => readValue(input, inner, depth + 1);
  switch (type) {
    case Type.STRING:
      return input.readString();
    case Type.I32:
      return input.readI32();
    case Type.STRUCT:
      return readFields(input, depth);
    case Type.LIST:
    case Type.SET: {
      const { etype, size } = input.readListBegin();
      const items: unknown[] = [];
      while (items.length < size) items.push(next(etype));
      return items;
    }
    case Type.MAP: {
      const { ktype, vtype, size } = input.readMapBegin();
      const entries = new Map<unknown, unknown>();
      for (let read = 0; read < size; read++) entries.set(next(ktype), next(vtype));
      return entries;
    }
    default:
      input.skip(type);
      return undefined;
  }
}
