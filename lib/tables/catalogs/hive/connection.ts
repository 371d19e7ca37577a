import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { formatSize } from '../../../basics/sizes.js';
import { messageOf, NunatakError } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import { type Argument, decodeReply, encodeCall, FRAME_HEADER_BYTES, type Reply } from './messages.js';
import { type Address, type MetastoreSettings, needsSasl, printAddress, PROPERTIES } from './settings.js';

const CONNECT_MS = 5000;
const IDLE_MS = 30_000;
const BINARY_VERSION = 0x8001;
/** The first byte of what a SASL server says to a client that does not log in. */
const SASL_REFUSALS = [3, 4];
const TLS_ALERT = 0x15;

/** A fault that another attempt, or another server, may not have. */
export class Unreachable extends Error {
  constructor(
    message: string,
    readonly hasTimedOut = false,
  ) {
    super(message);
  }
}

/** One socket, which carries one call at a time. Any fault or cancel closes it, so no call gets another's reply. */
export class Connection {
  private readonly socket: Socket;
  private isConnected = false;

  constructor(
    readonly address: Address,
    private readonly settings: MetastoreSettings,
  ) {
    const { host } = address;
    const onConnect = (): void => void (this.isConnected = true);
    this.socket = settings.usesTls
      ? connectTls({ ...address, servername: isIP(host) ? undefined : host }, onConnect)
      : connect(address, onConnect);
    // A call's timers keep the process alive, and an idle socket must not.
    this.socket.setNoDelay().unref();
    for (const event of ['error', 'timeout', 'end']) this.socket.on(event, () => this.socket.destroy());
  }

  get isOpen(): boolean {
    return !this.socket.destroyed;
  }

  async call(method: string, values: readonly Argument[], signal: AbortSignal): Promise<Reply> {
    const { socket, settings } = this;
    const frame = encodeCall(method, values);
    const cleanUps: (() => void)[] = [];
    socket.setTimeout(0);
    try {
      const reply = await new Promise<Reply>((resolve, reject) => {
        this.watch(signal, reject, cleanUps);
        this.receive(resolve, reject, cleanUps);
        socket.write(settings.isFramed ? frame : frame.subarray(FRAME_HEADER_BYTES));
      });
      if (reply.method !== method) throw this.stranger('it answered another call');
      socket.setTimeout(IDLE_MS);
      return reply;
    } catch (error) {
      socket.destroy();
      throw error;
    } finally {
      for (const cleanUp of cleanUps) cleanUp();
    }
  }

  private watch(signal: AbortSignal, reject: (error: unknown) => void, cleanUps: (() => void)[]): void {
    const { timeoutMs } = this.settings;
    const late = (what: string, ms: number): void => reject(new Unreachable(`${what} in ${ms / 1000} s`, true));
    const timers = [
      setTimeout(() => late('no answer', timeoutMs), timeoutMs),
      setTimeout(() => this.isConnected || late('no connection', CONNECT_MS), CONNECT_MS),
    ];
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort);
    cleanUps.push(
      () => timers.forEach(clearTimeout),
      () => signal.removeEventListener('abort', abort),
    );
  }

  /** Only decoding tells whether an unframed reply is complete. Pauses between tries keep a long one from taking quadratic time. */
  private receive(resolve: (reply: Reply) => void, reject: (error: unknown) => void, cleanUps: (() => void)[]): void {
    const { socket, settings } = this;
    const start = settings.isFramed ? FRAME_HEADER_BYTES : 0;
    let [chunks, size, pauseMs] = [[] as Buffer[], 0, 0];
    let timer: NodeJS.Timeout | undefined;
    let fault: string | undefined;
    const decode = (): void => {
      const [began, bytes] = [performance.now(), Buffer.concat(chunks)];
      [chunks, timer] = [[bytes], undefined];
      try {
        this.checkBeginning(bytes, start);
        const reply = decodeReply(bytes.subarray(start));
        if (reply) resolve(reply);
      } catch (error) {
        reject(error instanceof NunatakError ? error : this.stranger(`its reply is corrupt: ${messageOf(error)}`));
      }
      pauseMs = Math.floor(3 * (performance.now() - began));
    };
    const onData = (chunk: Buffer): void => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > LIMITS.metastoreReplyBytes) {
        const most = formatSize(LIMITS.metastoreReplyBytes);
        reject(new NunatakError('LIMIT_EXCEEDED', `A reply of the catalog ${settings.name} is over ${most}`));
      } else if (pauseMs === 0) decode();
      else timer ??= setTimeout(decode, pauseMs);
    };
    const onError = (error: NodeJS.ErrnoException): void => void (fault = error.message || error.code);
    const onClose = (): void => {
      clearTimeout(timer);
      decode();
      const advice = `. If it always does, it may want ${PROPERTIES.isFramed}, ${PROPERTIES.usesTls} or SASL (Kerberos)`;
      const closed = `it closed the connection${size === 0 ? advice : ' in the middle of a reply'}`;
      reject(new Unreachable(this.isConnected ? closed : (fault ?? closed)));
    };
    socket.on('data', onData).on('error', onError).on('close', onClose);
    cleanUps.push(() => {
      clearTimeout(timer);
      socket.off('data', onData).off('error', onError).off('close', onClose);
    });
  }

  private checkBeginning(bytes: Buffer, start: number): void {
    if (bytes.length < start + 2 || bytes.readUInt16BE(start) === BINARY_VERSION) return;
    const first = bytes.readUInt8();
    if (SASL_REFUSALS.includes(first)) throw needsSasl(this.settings.name);
    throw this.stranger(
      first === TLS_ALERT ? `it wants TLS. Set ${PROPERTIES.usesTls}` : "it does not speak Thrift's binary protocol",
    );
  }

  private stranger(why: string): NunatakError {
    const where = `${printAddress(this.address)} for the catalog ${this.settings.name}`;
    return new NunatakError('NOT_FOUND', `No Hive Metastore answers at ${where}: ${why}`);
  }
}
