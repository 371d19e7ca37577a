/** The messages that a client sends. One that is malformed ends its connection. */
import { FatalError, PgError } from '../errors.js';
import type { Frame } from './incoming.js';

export type Target = 'statement' | 'portal';

export type Request =
  | { readonly kind: 'query'; readonly sql: Buffer }
  | { readonly kind: 'parse'; readonly name: string; readonly sql: Buffer; readonly types: readonly number[] }
  | {
      readonly kind: 'bind';
      readonly portal: string;
      readonly statement: string;
      /** Whether each is binary. One stands for all, and none means text. */
      readonly parameterFormats: readonly boolean[];
      readonly values: readonly (Buffer | null)[];
      readonly resultFormats: readonly boolean[];
    }
  | { readonly kind: 'describe' | 'close'; readonly target: Target; readonly name: string }
  | { readonly kind: 'execute'; readonly portal: string; readonly mostRows: number }
  | { readonly kind: 'sync' | 'flush' | 'terminate' | 'call' | 'copy' };

export type Opening =
  | { readonly kind: 'tls' | 'gss' }
  | { readonly kind: 'cancel'; readonly key: Buffer }
  | { readonly kind: 'startup'; readonly minorVersion: number; readonly parameters: ReadonlyMap<string, string> };

const [CANCEL_CODE, TLS_CODE, GSS_CODE] = [80877102, 80877103, 80877104];
const UTF8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

export function textOf(bytes: Buffer): string {
  try {
    return UTF8.decode(bytes);
  } catch {
    throw new PgError('badEncoding', 'The text is not valid UTF-8');
  }
}

export function isBinary(formats: readonly boolean[], position: number): boolean {
  return formats[formats.length === 1 ? 0 : position] ?? false;
}

export function readOpening(body: Buffer): Opening {
  const fields = new Fields(body);
  const code = fields.int32();
  if (code === TLS_CODE || code === GSS_CODE) return fields.end({ kind: code === TLS_CODE ? 'tls' : 'gss' });
  if (code === CANCEL_CODE) return { kind: 'cancel', key: body.subarray(4) };
  const [major, minorVersion] = [code >>> 16, code & 0xffff];
  if (major !== 3)
    throw new FatalError('unsupported', `The server speaks protocol 3.0, and not ${major}.${minorVersion}`);
  const parameters = new Map<string, string>();
  for (let name; (name = fields.name());) parameters.set(name, fields.name());
  return fields.end({ kind: 'startup', minorVersion, parameters });
}

export function readPassword({ type, body }: Frame): string {
  if (type !== 'p') malformed('a password was expected');
  const fields = new Fields(body);
  return fields.end(fields.name());
}

export function readRequest({ type, body }: Frame): Request {
  // The protocol has a server pass over the rest of a COPY that it refused.
  if ('dcf'.includes(type)) return { kind: 'copy' };
  if (type === 'F') return { kind: 'call' };
  const fields = new Fields(body);
  return fields.end(requestOf(type, fields));
}

function requestOf(type: string, fields: Fields): Request {
  switch (type) {
    case 'Q':
      return { kind: 'query', sql: fields.terminated() };
    case 'P':
      return {
        kind: 'parse',
        name: fields.name(),
        sql: fields.terminated(),
        types: fields.list(() => fields.int32() >>> 0),
      };
    case 'B':
      return {
        kind: 'bind',
        portal: fields.name(),
        statement: fields.name(),
        parameterFormats: fields.formats(),
        values: fields.list(() => fields.value()),
        resultFormats: fields.formats(),
      };
    case 'D':
    case 'C':
      return { kind: type === 'D' ? 'describe' : 'close', target: fields.target(), name: fields.name() };
    case 'E':
      return { kind: 'execute', portal: fields.name(), mostRows: fields.int32() };
    case 'S':
      return { kind: 'sync' };
    case 'H':
      return { kind: 'flush' };
    case 'X':
      return { kind: 'terminate' };
    default:
      return malformed(`there is no message of type ${type.charCodeAt(0)}`);
  }
}

function malformed(why: string): never {
  throw new FatalError('protocolViolation', `The message is malformed: ${why}`);
}

class Fields {
  private at = 0;

  constructor(private readonly body: Buffer) {}

  int32(): number {
    return this.bytes(4).readInt32BE();
  }

  terminated(): Buffer {
    const end = this.body.indexOf(0, this.at);
    return end < 0 ? malformed('a text does not end') : this.bytes(end + 1 - this.at).subarray(0, -1);
  }

  name(): string {
    return this.terminated().toString();
  }

  /** A copy, since a part of a socket's buffer would keep all of that alive. */
  value(): Buffer | null {
    const length = this.int32();
    return length === -1 ? null : Buffer.from(this.bytes(length));
  }

  list<T>(item: () => T): T[] {
    return Array.from({ length: this.bytes(2).readUInt16BE() }, item);
  }

  formats(): boolean[] {
    return this.list(() => [false, true][this.bytes(2).readUInt16BE()] ?? malformed('a format is not 0 or 1'));
  }

  target(): Target {
    const letter = this.bytes(1).toString('latin1');
    return letter === 'S' ? 'statement' : letter === 'P' ? 'portal' : malformed('S or P was expected');
  }

  end<const T>(message: T): T {
    return this.at === this.body.length ? message : malformed('it goes on after its last field');
  }

  private bytes(length: number): Buffer {
    if (length < 0 || this.at + length > this.body.length) malformed('it ends within a field');
    return this.body.subarray(this.at, (this.at += length));
  }
}
