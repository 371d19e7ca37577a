import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Brand } from '../ui/brand.js';
import { Problem } from '../ui/problem.js';

interface SignInProps {
  readonly problem?: string;
  readonly onSubmit: (token: string | undefined) => Promise<void>;
}

export function SignIn({ problem, onSubmit }: SignInProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  const [isBusy, setBusy] = useState(false);
  useLayoutEffect(() => input.current?.select(), [problem]);

  function submit(event: Event): void {
    event.preventDefault();
    setBusy(true);
    void onSubmit(input.current?.value.trim() || undefined).finally(() => setBusy(false));
  }

  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <Brand />
        <h1>Sign in</h1>
        <label class="field">
          Token
          <input
            ref={input}
            type="password"
            autocomplete="off"
            required
            pattern="\s*[!-~]+\s*"
            title="A token has no spaces, and only ASCII characters"
          />
        </label>
        <Problem error={problem} />
        <button class="primary" aria-busy={isBusy}>
          Sign in
        </button>
        <p class="muted">
          An admin makes one with <code>nunatak token create</code>. It is kept until this tab closes.
        </p>
      </form>
    </main>
  );
}
