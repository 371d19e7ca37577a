import { LRUCache } from 'lru-cache';

/** So many characters in a row of a secret are hidden, since a server may echo only a part of one. */
const RUN = 8;
/** A shorter value, such as a header's, is hidden only where it is a word of its own. */
const SHORT = 4;
const REMEMBERED = 256;
const LONGEST_QUOTE = 500;

/** Makes it safe to repeat what a server said. */
export class Secrets {
  private readonly passing = new LRUCache<string, true>({ max: REMEMBERED });

  constructor(private readonly lasting: readonly string[]) {}

  add(...secrets: (string | undefined)[]): void {
    for (const secret of secrets) if (secret) this.passing.set(secret, true);
  }

  /** The start of a text, on one line, without any secret in a form that a request could have given it. */
  quote(whole: string): string {
    const text = whole.slice(0, LONGEST_QUOTE + RUN);
    const characters = text.split('');
    for (const secret of [...this.lasting, ...this.passing.keys()].filter(Boolean).flatMap(formsOf)) {
      const length = Math.min(RUN, secret.length);
      for (let start = 0; start + length <= text.length; start++) {
        const isInWord = length < SHORT && /\w/.test(text.charAt(start - 1) + text.charAt(start + length));
        if (!isInWord && secret.includes(text.slice(start, start + length)))
          characters.fill('\0', start, start + length);
      }
    }
    const shown = characters.slice(0, LONGEST_QUOTE).join('');
    return shown
      .replace(/\0+/g, '***')
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim();
  }
}

function formsOf(secret: string): string[] {
  const inForm = new URLSearchParams({ '': secret }).toString().slice(1);
  return [...new Set([secret, inForm, JSON.stringify(secret).slice(1, -1)])];
}
