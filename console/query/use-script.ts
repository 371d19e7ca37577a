import { useEffect, useRef, useState } from 'preact/hooks';
import type { Job } from '../../lib/protocol/job.js';
import type { Editor } from '../editor/editor.js';
import { hasEstimate, mayChangeTables, type Statement } from '../editor/statements.js';
import { useServices } from '../services.js';
import { remembered } from '../session/storage.js';
import { ScriptRun } from './script-run.js';
import { rememberedSettings, type Settings, withChanges } from './settings.js';

interface Progress {
  readonly isRunning: boolean;
  readonly job?: Job;
  /** Which statement the job is, where there are several. */
  readonly step?: string;
  /** A failure to run or follow the job, and not the job's own. */
  readonly error?: unknown;
}

export interface Script extends Progress {
  readonly settings: Settings;
  /** Counts the statements that may have changed what a query reads. */
  readonly writes: number;
  readonly changeSettings: (changes: Job['settingsChanged']) => void;
  readonly run: (editor: Editor) => void;
  readonly cancel: () => void;
}

/** The editor's session: its settings, and the one run that it has at a time. */
export function useScript(): Script {
  const { api, refreshCatalog } = useServices();
  const [settings, setSettings] = useState(rememberedSettings);
  const [progress, setProgress] = useState<Progress>({ isRunning: false });
  const [writes, setWrites] = useState(0);
  const current = useRef<ScriptRun | undefined>(undefined);
  useEffect(() => remembered.settings.set(JSON.stringify(settings)), [settings]);
  useEffect(() => () => current.current?.leave(), []);

  const update = (news: Partial<Progress>): void => setProgress((now) => ({ ...now, ...news }));
  const changeSettings: Script['changeSettings'] = (changes) => setSettings((now) => withChanges(now, changes));

  function run(editor: Editor): void {
    const { statements } = editor;
    if (current.current || statements.length === 0) return;
    const onProgress = (job: Job, position: number): void =>
      update({ job, step: statements.length > 1 ? `Statement ${position + 1} of ${statements.length}` : undefined });
    const onEnd = (job: Job, statement: Statement): void => {
      const { error } = job;
      if (error) update({ job: { ...job, error: { ...error, message: editor.showError(statement, error.message) } } });
      if (job.state !== 'succeeded') return;
      changeSettings(job.settingsChanged);
      if (!hasEstimate(statement)) setWrites((count) => count + 1);
      if (mayChangeTables(statement)) refreshCatalog();
    };
    editor.clearError();
    setProgress({ isRunning: true });
    current.current = new ScriptRun(api);
    void current.current
      .run(statements, settings, { onProgress, onEnd })
      .catch((error: unknown) => update({ error }))
      .finally(() => {
        current.current = undefined;
        update({ isRunning: false });
      });
  }

  const cancel = (): void => void current.current?.cancel().catch((error: unknown) => update({ error }));
  return { ...progress, settings, writes, changeSettings, run, cancel };
}
