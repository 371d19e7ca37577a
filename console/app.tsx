import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { hasErrorCode, messageOf } from '../lib/errors.js';
import { Api } from './api/api.js';
import { SignIn } from './session/sign-in.js';
import { remembered } from './session/storage.js';
import { Workspace } from './workspace.js';

type Access = { readonly api: Api } | { readonly problem?: string } | 'unknown';

/** Shows the workspace for as long as the server takes the token, or asks for none. */
export function App(): VNode | null {
  const [access, setAccess] = useState<Access>('unknown');

  async function enter(token: string | undefined): Promise<void> {
    try {
      await new Api(token).list({ pageSize: 1 });
      remembered.token.set(token);
      const api: Api = new Api(token, (problem) => {
        // The refusal may come late, when another token is in use.
        if (remembered.token.get() === token) remembered.token.set(undefined);
        setAccess((now) => (now !== 'unknown' && 'api' in now && now.api === api ? { problem } : now));
      });
      setAccess({ api });
    } catch (error) {
      const isRefused = hasErrorCode(error, 'UNAUTHENTICATED');
      if (isRefused) remembered.token.set(undefined);
      setAccess({ problem: isRefused && token === undefined ? undefined : messageOf(error) });
    }
  }

  function signOut(): void {
    for (const item of [remembered.token, remembered.draft, remembered.settings]) item.set(undefined);
    setAccess({});
  }

  useEffect(() => void enter(remembered.token.get()), []);

  if (access === 'unknown') return null;
  if ('api' in access) return <Workspace api={access.api} onSignOut={signOut} />;
  return <SignIn problem={access.problem} onSubmit={enter} />;
}
