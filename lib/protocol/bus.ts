import type { z } from 'zod';

export interface Channel<Message> {
  readonly subject: string;
  readonly schema: z.ZodType<Message>;
}

/**
 * Carries small messages between services. Delivery is at most once, in the order of one sender's messages, to those who are
 * subscribed at the time. A message may be lost while a connection is down, so each has a lease or a timer behind it.
 */
export interface Bus {
  readonly isConnected: boolean;
  publish<Message>(channel: Channel<Message>, message: Message): void;
  /** Returns the function that ends the subscription. A message that does not fit the schema is dropped. */
  subscribe<Message>(channel: Channel<Message>, handler: (message: Message) => void): () => void;
  /** Resolves when all that was published and subscribed so far has taken effect. */
  flush(): Promise<void>;
  close(): Promise<void>;
}
