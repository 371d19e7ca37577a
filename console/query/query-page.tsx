import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { present } from '../../lib/basics/collections.js';
import { Editor } from '../editor/editor.js';
import { hasEstimate, type Statement } from '../editor/statements.js';
import { JobView } from '../job/job-view.js';
import { useServices } from '../services.js';
import { remembered } from '../session/storage.js';
import { TableList } from '../tables/table-list.js';
import { TableOutline } from '../tables/table-outline.js';
import { Problem } from '../ui/problem.js';
import { Estimate } from './estimate.js';
import { SettingChips } from './setting-chips.js';
import { placeOf } from './settings.js';
import { useScript } from './use-script.js';

const MODIFIER = /Mac|iP/.test(navigator.userAgent) ? '⌘' : 'Ctrl';
const RUN_KEYS = `${MODIFIER}+Enter`;

export function QueryPage({ isShown, offered }: { isShown: boolean; offered?: { sql: string } }): VNode {
  const { catalog } = useServices();
  const script = useScript();
  const [statements, setStatements] = useState<readonly Statement[]>([]);
  const parent = useRef<HTMLDivElement>(null);
  const editor = useRef<Editor | undefined>(undefined);
  const place = placeOf(script.settings);
  // The editor is made once, and has to see the latest of these.
  const latest = useRef({ script, catalog, place });
  latest.current = { script, catalog, place };

  useLayoutEffect(() => {
    const own: Editor = new Editor(present(parent.current, 'a place for the editor'), {
      text: remembered.draft.get() ?? '',
      scope: () => latest.current,
      onRun: () => latest.current.script.run(own),
      onChange(): void {
        remembered.draft.set(own.text);
        setStatements(own.statements);
      },
    });
    editor.current = own;
    setStatements(own.statements);
    return () => own.destroy();
  }, []);
  useEffect(() => offered && editor.current?.append(offered.sql), [offered]);
  useLayoutEffect(() => void (isShown && editor.current?.focus()), [isShown]);

  function cancelByKey({ key, ctrlKey, metaKey }: KeyboardEvent): void {
    if (key === '.' && (ctrlKey || metaKey)) script.cancel();
  }

  const [only] = statements.length === 1 ? statements : [];
  return (
    <div class="split query" hidden={!isShown} onKeyDown={cancelByKey}>
      <section class="stack" aria-label="Query">
        <div class="card workbench">
          <div class="editor" ref={parent} />
          <div class="row toolbar">
            <button
              class="primary"
              aria-disabled={script.isRunning || statements.length === 0}
              aria-keyshortcuts="Control+Enter"
              title={RUN_KEYS}
              onClick={() => editor.current && script.run(editor.current)}
            >
              {statements.length > 1 ? `Run ${statements.length} statements` : 'Run'}
            </button>
            <button
              aria-disabled={!script.isRunning}
              aria-keyshortcuts="Control+."
              title={`${MODIFIER}+.`}
              onClick={script.cancel}
            >
              Cancel
            </button>
            <p class="estimate muted">
              {only && hasEstimate(only) && (
                <Estimate sql={only.sql} settings={script.settings} writes={script.writes} />
              )}
            </p>
          </div>
        </div>
        <SettingChips settings={script.settings} onReset={(name) => script.changeSettings({ [name]: null })} />
        <Problem error={script.error} />
        {script.job && <JobView job={script.job} step={script.step} />}
        {!script.job && script.error === undefined && (
          <p class="empty">
            {script.isRunning
              ? 'Starting…'
              : `${RUN_KEYS} runs the selection, or the statement at the cursor. Ctrl+Space completes a name.`}
          </p>
        )}
      </section>
      <TableList>
        {(table) => <TableOutline table={table} place={place} onInsert={(text) => editor.current?.insert(text)} />}
      </TableList>
    </div>
  );
}
