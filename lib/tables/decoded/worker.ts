/** A thread of `Decoders`. It is given one order at a time. */
import { parentPort } from 'node:worker_threads';
import { type ErrorBody, messageOf } from '../../errors.js';
import { FileFault } from '../../formats/columns/faults.js';
import { type Order, writeChunks, type WrittenChunks } from './write-chunks.js';

export type Reply =
  | { readonly written: WrittenChunks }
  | { readonly fault: ErrorBody }
  /** `code` is a system call's. */
  | { readonly failure: { readonly message: string; readonly code?: string } };

async function replyTo(order: Order): Promise<Reply> {
  try {
    return { written: await writeChunks(order) };
  } catch (error) {
    if (error instanceof FileFault) return { fault: { code: error.code, message: error.message } };
    return { failure: { message: messageOf(error), code: (error as NodeJS.ErrnoException).code } };
  }
}

parentPort?.on('message', (order: Order) => void replyTo(order).then((reply) => parentPort?.postMessage(reply)));
