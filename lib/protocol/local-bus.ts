import { EventEmitter } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Bus, Channel } from './bus.js';

/** The bus between services that share a process. */
export class LocalBus implements Bus {
  isConnected = true;
  private readonly subjects = new EventEmitter().setMaxListeners(0);

  publish<Message>({ subject }: Channel<Message>, message: Message): void {
    setImmediate(() => this.subjects.emit(subject, message));
  }

  subscribe<Message>({ subject }: Channel<Message>, handler: (message: Message) => void): () => void {
    this.subjects.on(subject, handler);
    return () => this.subjects.off(subject, handler);
  }

  flush(): Promise<void> {
    return nextTurn();
  }

  async close(): Promise<void> {
    await this.flush();
    this.isConnected = false;
    this.subjects.removeAllListeners();
  }
}
