import { createInterface, type CompleterResult } from 'node:readline';
import { PassThrough } from 'node:stream';
import type { ReadStream, WriteStream } from 'node:tty';

const CTRL_C = '\x03';

export interface Prompt {
  readonly text: string;
  /** Newest first. */
  readonly history: string[];
  complete(before: string, after: string): Promise<CompleterResult>;
}

/** `interrupted` is Ctrl-C, and `ended` is Ctrl-D or the loss of the terminal. */
export type Reply = { readonly line: string } | 'interrupted' | 'ended';

/**
 * The keyboard. Keys reach the line editor one line at a time, and only while a line is asked for, so that what is pasted or
 * typed ahead shows after the results of what came before it. Ctrl-C never waits its turn, and drops what does.
 */
export class Terminal {
  /** Called on Ctrl-C or SIGINT, when no line is being read. */
  onInterrupt: (() => void) | undefined;
  private waiting = '';
  private wasReturn = false;
  private editor: { feed(): void; interrupt(): void } | undefined;

  constructor(
    private readonly input: ReadStream,
    private readonly output: WriteStream,
    /** Its abort ends the reading of a line. */
    private readonly stop: AbortSignal,
  ) {
    input.setRawMode(true).setEncoding('utf8').on('data', this.take);
    process.on('SIGINT', this.interrupt);
  }

  close(): void {
    process.off('SIGINT', this.interrupt);
    this.input.off('data', this.take).setRawMode(false).pause();
  }

  readLine(prompt: Prompt): Promise<Reply> {
    if (this.stop.aborted) return Promise.resolve('ended');
    const keys = new PassThrough();
    let isCompleting = false;
    const lines = createInterface({
      input: keys,
      output: this.output,
      terminal: true,
      prompt: prompt.text,
      history: prompt.history,
      historySize: prompt.history.length + 1,
      completer: (before: string, done: (error: null, result: CompleterResult) => void) => {
        isCompleting = true;
        void prompt.complete(before, lines.line.slice(before.length)).then((result) => {
          isCompleting = false;
          if (this.editor !== editor) return;
          done(null, result);
          editor.feed();
        });
      },
    });
    let settle: (reply: Reply) => void;
    const reply = new Promise<Reply>((resolve) => (settle = resolve));
    const finish = (outcome: Reply, mark = ''): void => {
      if (this.editor !== editor) return;
      this.editor = undefined;
      this.stop.removeEventListener('abort', end);
      lines.close();
      this.output.write(mark);
      settle(outcome);
    };
    const end = (): void => finish('ended', '\n');
    const editor = {
      feed: (): void => {
        while (this.editor === editor && !isCompleting && this.waiting !== '') {
          const piece = this.waiting.slice(0, this.waiting.indexOf('\r') + 1 || undefined);
          this.waiting = this.waiting.slice(piece.length);
          // A write would hand the keys over later, when the next line may be among them.
          keys.emit('data', piece);
        }
      },
      interrupt: (): void => {
        lines.write(null, { name: 'end' });
        finish('interrupted', '^C\n');
      },
    };
    this.editor = editor;
    this.stop.addEventListener('abort', end);
    lines.on('line', (line) => finish({ line })).on('close', end);
    lines.on('SIGTSTP', () => this.suspend(() => lines.prompt(true))).prompt();
    editor.feed();
    return reply;
  }

  private readonly take = (text: string): void => {
    const interrupted = text.lastIndexOf(CTRL_C);
    if (interrupted >= 0) this.interrupt();
    // The two halves of a pasted CRLF may come apart.
    const keys = text.slice(interrupted + 1).replace(this.wasReturn ? /^\n/ : /^$/, '');
    this.wasReturn = text.endsWith('\r');
    this.waiting += keys.replace(/\r?\n/g, '\r');
    this.editor?.feed();
  };

  private readonly interrupt = (): void => {
    this.waiting = '';
    if (this.editor) this.editor.interrupt();
    else this.onInterrupt?.();
  };

  private suspend(redraw: () => void): void {
    this.input.setRawMode(false);
    // This returns when the process is continued, or at once where nothing could continue it.
    process.kill(0, 'SIGTSTP');
    this.input.setRawMode(true);
    redraw();
  }
}
