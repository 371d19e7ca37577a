import type { Duplex } from 'node:stream';
import { FatalError } from '../errors.js';

export interface Frame {
  /** Empty for the first messages of a connection, which have none. */
  readonly type: string;
  readonly body: Buffer;
}

/** It reads this far ahead, so that it sees a client hang up while its query runs. */
const AHEAD_BYTES = 64 * 1024;
const LENGTH_BYTES = 4;

/** Cuts a socket's bytes into messages. */
export class Incoming {
  private pieces: Buffer[] = [];
  private size = 0;
  private wanted = 0;
  private hasEnded = false;
  private wake: (() => void) | undefined;

  constructor(private readonly socket: Duplex) {
    socket.on('data', this.onData).on('end', this.onEnd).on('close', this.onEnd).resume();
  }

  get isEmpty(): boolean {
    return this.size === 0;
  }

  /** Undefined once the client has gone. A length past `mostBytes` is refused before any of the body is kept. */
  async next(hasType: boolean, mostBytes: number): Promise<Frame | undefined> {
    const head = await this.take(Number(hasType) + LENGTH_BYTES);
    if (!head) return undefined;
    const length = head.readInt32BE(Number(hasType)) - LENGTH_BYTES;
    if (length < 0) throw new FatalError('protocolViolation', 'The length of the message is not valid');
    if (length > mostBytes)
      throw new FatalError('limit', `The message is ${length} bytes long, and the limit is ${mostBytes}`);
    const body = await this.take(length);
    return body && { type: head.toString('latin1', 0, Number(hasType)), body };
  }

  /** Whoever waits for a message is told that there are no more. */
  stop(): void {
    this.onEnd();
  }

  /** Leaves the socket to another reader. */
  detach(): void {
    this.socket.pause().off('data', this.onData).off('end', this.onEnd).off('close', this.onEnd);
  }

  private async take(bytes: number): Promise<Buffer | undefined> {
    for (this.wanted = bytes; this.size < bytes;) {
      if (this.hasEnded) return undefined;
      this.socket.resume();
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
    this.wanted = 0;
    const [first = Buffer.alloc(0), ...others] = this.pieces;
    const [joined, rest] = first.length >= bytes ? [first, others] : [Buffer.concat(this.pieces), []];
    this.pieces = joined.length > bytes ? [joined.subarray(bytes), ...rest] : rest;
    this.size -= bytes;
    if (this.size < AHEAD_BYTES) this.socket.resume();
    return joined.subarray(0, bytes);
  }

  private readonly onData = (piece: Buffer): void => {
    this.pieces.push(piece);
    this.size += piece.length;
    if (this.size < this.wanted) return;
    if (this.size >= AHEAD_BYTES) this.socket.pause();
    this.wake?.();
  };

  private readonly onEnd = (): void => {
    this.hasEnded = true;
    this.wake?.();
  };
}
