import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { FatalError, type PgError, STATES } from '../errors.js';
import type { Column } from '../values/column-types.js';
import { isBinary } from './requests.js';

export type Field = string | Uint8Array | null;

const BARE = {
  parsed: '1',
  bound: '2',
  closed: '3',
  noData: 'n',
  suspended: 's',
  emptyQuery: 'I',
} as const;

const FIRST_BYTES = 4096;
const FULL_BYTES = 64 * 1024;

/** The messages that go to a client. They gather here until `flush`. */
export class Replies {
  private buffer = Buffer.alloc(0);
  private size = 0;

  constructor(private readonly socket: Duplex) {}

  get bytes(): number {
    return this.size;
  }

  get isFull(): boolean {
    return this.size >= FULL_BYTES;
  }

  /** Resolves when the socket takes more. */
  async flush(signal: AbortSignal): Promise<void> {
    if (this.size > 0) this.socket.write(this.cut());
    if (this.socket.writableNeedDrain) await once(this.socket, 'drain', { signal });
  }

  /** Takes away what has gathered, for `raw` to put back after other messages. */
  cut(): Buffer {
    const gathered = this.buffer.subarray(0, this.size);
    [this.buffer, this.size] = [this.buffer.subarray(this.size), 0];
    return gathered;
  }

  raw(bytes: Uint8Array): void {
    this.room(bytes.length).set(bytes, this.size);
    this.size += bytes.length;
  }

  bare(kind: keyof typeof BARE): void {
    this.message(BARE[kind], () => undefined);
  }

  authentication(step: 'password' | 'done'): void {
    this.message('R', () => this.int32(step === 'password' ? 3 : 0));
  }

  /** Tells a newer client that this is protocol 3.0, without these options. */
  version(unknownOptions: readonly string[]): void {
    this.message('v', () => {
      this.int32(3 << 16);
      this.int32(unknownOptions.length);
      for (const name of unknownOptions) this.text(name);
    });
  }

  cancelKey(key: Buffer): void {
    this.message('K', () => this.raw(key));
  }

  setting(name: string, value: string): void {
    this.message('S', () => [name, value].forEach((text) => this.text(text)));
  }

  ready(status: 'I' | 'T' | 'E'): void {
    this.message('Z', () => this.raw(Buffer.from(status)));
  }

  complete(tag: string): void {
    this.message('C', () => this.text(tag));
  }

  parameterTypes(oids: readonly number[]): void {
    this.message('t', () => {
      this.uint16(oids.length);
      for (const oid of oids) this.int32(oid | 0);
    });
  }

  columns(columns: readonly Column[] | undefined, formats: readonly boolean[] = []): void {
    if (!columns) return this.bare('noData');
    this.message('T', () => {
      this.uint16(columns.length);
      for (const [position, { name, type, modifier }] of columns.entries()) {
        this.text(name);
        // No column is traced to its table.
        this.int32(0);
        this.uint16(0);
        this.int32(type.oid);
        this.uint16(type.length & 0xffff);
        this.int32(modifier);
        this.uint16(Number(isBinary(formats, position)));
      }
    });
  }

  row(fields: readonly Field[]): void {
    this.message('D', () => {
      this.uint16(fields.length);
      for (const field of fields) {
        if (field === null) this.int32(-1);
        else this.counted(0, () => (typeof field === 'string' ? this.characters(field) : this.raw(field)));
      }
    });
  }

  error(error: PgError): void {
    const fields = { C: STATES[error.state], M: error.message, ...(error.routine && { R: error.routine }) };
    this.report('E', error instanceof FatalError ? 'FATAL' : 'ERROR', fields);
  }

  notice(message: string, warning?: keyof typeof STATES): void {
    this.report('N', warning ? 'WARNING' : 'NOTICE', { C: warning ? STATES[warning] : '00000', M: message });
  }

  private report(type: string, severity: string, fields: Readonly<Record<string, string>>): void {
    this.message(type, () => {
      for (const [code, value] of Object.entries({ S: severity, V: severity, ...fields })) this.text(code + value);
      this.text('');
    });
  }

  private message(type: string, write: () => void): void {
    this.room(1)[this.size++] = type.charCodeAt(0);
    this.counted(4, write);
  }

  /** Puts the length of what `write` adds before it. */
  private counted(extra: number, write: () => void): void {
    this.int32(0);
    const start = this.size;
    write();
    this.buffer.writeInt32BE(this.size - start + extra, start - 4);
  }

  private int32(value: number): void {
    this.size = this.room(4).writeInt32BE(value, this.size);
  }

  private uint16(value: number): void {
    this.size = this.room(2).writeUInt16BE(value, this.size);
  }

  /** A NUL would end it early, and the rest would be read as other fields. */
  private text(text: string): void {
    this.characters(`${text.replaceAll('\0', '\ufffd')}\0`);
  }

  private characters(text: string): void {
    const most = text.length < FIRST_BYTES ? 3 * text.length : Buffer.byteLength(text);
    this.size += this.room(most).write(text, this.size);
  }

  private room(bytes: number): Buffer {
    if (this.size + bytes > this.buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(FIRST_BYTES, 2 * this.size + bytes));
      this.buffer.copy(larger, 0, 0, this.size);
      this.buffer = larger;
    }
    return this.buffer;
  }
}
