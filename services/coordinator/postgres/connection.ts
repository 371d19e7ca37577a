import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import type { Logger } from 'pino';
import { isSliceOver, nextSlice } from '../../../lib/basics/time-slices.js';
import { Conversation } from './conversation.js';
import { FatalError, PgError, toPgError } from './errors.js';
import { PG_LIMITS } from './limits.js';
import type { Backend } from './session/backend.js';
import { Session } from './session/session.js';
import { settingsOf, signIn } from './sign-in.js';
import { Incoming } from './wire/incoming.js';
import { Replies } from './wire/replies.js';
import { type Opening, readOpening, readRequest } from './wire/requests.js';

export interface Surroundings {
  readonly backend: Backend;
  readonly log: Logger;
  /** With one, only TLS is served. */
  tls(): SecureContext | undefined;
  /** Passes a client's request on to the connection that has this key, on whichever coordinator. */
  cancel(key: string): void;
  /** Why it takes no more clients, if so. A request to cancel is still heard. */
  refusal(): FatalError | undefined;
}

/** How long a last message may take to go out. */
const FAREWELL_MS = 1000;

/** One client's socket, from its first byte to its end. Nothing that comes over it can harm another. */
export class Connection {
  /** A positive process id, and a secret. */
  readonly key = Buffer.from(randomBytes(8).map((byte, at) => (at === 0 ? byte >> 1 : byte)));
  private incoming: Incoming;
  private replies: Replies;
  private conversation: Conversation | undefined;
  /** Of the message that is being answered. */
  private work = new AbortController();
  private ending: FatalError | undefined;
  private endsAtRest: FatalError | undefined;

  constructor(
    private socket: Socket,
    private readonly around: Surroundings,
  ) {
    [this.incoming, this.replies] = this.attach(socket);
  }

  get isSignedIn(): boolean {
    return this.conversation !== undefined;
  }

  /** Resolves when the connection has ended, in any way. */
  async run(): Promise<void> {
    const late = new FatalError('protocolViolation', 'The client took too long to sign in');
    const timer = setTimeout(() => this.end(late), PG_LIMITS.startupMs);
    try {
      this.conversation = await this.start().finally(() => clearTimeout(timer));
      if (this.conversation) await this.converse(this.conversation);
    } catch (cause) {
      const { state, message } = toPgError(this.ending ?? cause);
      if (state === 'internal') this.around.log.error({ err: cause }, 'a PostgreSQL connection failed');
      this.ending ??= new FatalError(state, message);
    }
    this.sayFarewell();
  }

  /** Does nothing between statements. */
  cancel(): void {
    this.work.abort(new PgError('cancelled', 'canceling statement due to user request'));
  }

  /** Ends it once it is between transactions. */
  endSoon(why: FatalError): void {
    this.endsAtRest = why;
    if (this.conversation?.isIdle ?? true) this.end(why);
  }

  end(why: FatalError): void {
    this.ending ??= why;
    this.work.abort(why);
    this.incoming.stop();
  }

  private attach(socket: Socket): [Incoming, Replies] {
    const gone = (): void => this.end(new FatalError('protocolViolation', 'The client has gone'));
    socket.on('error', gone).on('close', gone);
    return [new Incoming(socket), new Replies(socket)];
  }

  private async start(): Promise<Conversation | undefined> {
    const { backend, log } = this.around;
    const opening = await this.negotiate();
    if (opening?.kind === 'cancel') this.around.cancel(opening.key.toString('hex'));
    if (opening?.kind !== 'startup') return undefined;
    const { parameters, minorVersion } = opening;
    const { replies, incoming } = this;
    const { signal } = this.work;
    if (this.around.tls() && !(this.socket instanceof TLSSocket))
      throw new FatalError('unauthorized', 'This server takes only TLS. Connect with sslmode=require, or verify-full.');
    const refusal = this.around.refusal();
    if (refusal) throw refusal;
    const unknown = [...parameters.keys()].filter((name) => name.startsWith('_pq_.'));
    if (minorVersion > 0 || unknown.length > 0) replies.version(unknown);
    const principal = await signIn(backend, incoming, replies, signal);
    if (!principal) return undefined;
    const session = new Session(backend, principal, this.key.readInt32BE());
    await session.start(settingsOf(parameters, backend.catalogsFor(principal, signal).names), signal);
    replies.authentication('done');
    replies.cancelKey(this.key);
    const conversation = new Conversation(session, replies, (err) => log.error({ err }, 'a statement failed'));
    conversation.ready();
    await replies.flush(signal);
    return conversation;
  }

  /** Answers the requests for encryption, each of which may come once, and returns the message after them. */
  private async negotiate(): Promise<Opening | undefined> {
    for (const asked = new Set<string>(); ;) {
      const frame = await this.incoming.next(false, PG_LIMITS.startupBytes);
      const opening = frame && readOpening(frame.body);
      if (opening?.kind !== 'tls' && opening?.kind !== 'gss') return opening;
      // Bytes that came in the clear must not pass for bytes that came over TLS.
      if (asked.has(opening.kind) || !this.incoming.isEmpty)
        throw new FatalError('protocolViolation', 'The client did not wait for the answer about encryption');
      asked.add(opening.kind);
      const secureContext = opening.kind === 'tls' ? this.around.tls() : undefined;
      this.socket.write(secureContext ? 'S' : 'N');
      if (!secureContext) continue;
      this.incoming.detach();
      this.socket = new TLSSocket(this.socket, { isServer: true, secureContext });
      [this.incoming, this.replies] = this.attach(this.socket);
    }
  }

  private async converse(conversation: Conversation): Promise<void> {
    for (let frame; !this.ending && (frame = await this.incoming.next(true, PG_LIMITS.messageBytes));) {
      const request = readRequest(frame);
      if (request.kind === 'terminate' || this.ending) return;
      if (this.work.signal.aborted) this.work = new AbortController();
      await conversation.answer(request, this.work.signal);
      if (this.ending) return;
      // A cancel that came too late for its statement is not for the replies.
      if (this.work.signal.aborted) this.work = new AbortController();
      if (
        conversation.maySend &&
        (this.incoming.isEmpty || this.replies.isFull || request.kind === 'flush' || conversation.isAtRest)
      )
        await this.replies.flush(this.work.signal).catch(() => undefined);
      if (this.endsAtRest && conversation.isIdle) this.end(this.endsAtRest);
      if (isSliceOver() && !this.incoming.isEmpty) await nextSlice();
    }
  }

  private sayFarewell(): void {
    const { socket, replies } = this;
    if (this.conversation?.maySend === false) replies.cut();
    if (this.ending) replies.error(this.ending);
    const timer = setTimeout(() => socket.destroy(), FAREWELL_MS);
    socket.once('close', () => clearTimeout(timer));
    if (socket.destroyed) clearTimeout(timer);
    // What the client still sends is dropped. Left unread, it would reset the connection before the last message is seen.
    this.incoming.detach();
    socket.resume().end(replies.cut());
  }
}
