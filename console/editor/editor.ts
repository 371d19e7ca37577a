import { acceptCompletion, autocompletion, moveCompletionSelection } from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { bracketMatching } from '@codemirror/language';
import { setDiagnostics } from '@codemirror/lint';
import { EditorView, keymap, lineNumbers, placeholder } from '@codemirror/view';
import { tokenize } from '../../lib/sql/parsing/tokens.js';
import { type CompletionScope, completionSources } from './completion.js';
import { DIALECT } from './dialect.js';
import { LOOK } from './look.js';
import { locateError, type Statement, statementsAt, withoutPlace } from './statements.js';

export interface EditorOptions {
  readonly text: string;
  readonly scope: () => CompletionScope;
  readonly onRun: () => void;
  /** The text or the selection has changed. */
  readonly onChange: () => void;
}

/** The SQL editor. Tab moves the focus on, unless it takes a completion. */
export class Editor {
  private readonly view: EditorView;

  constructor(parent: HTMLElement, { text, scope, onRun, onChange }: EditorOptions) {
    const run = (): boolean => {
      onRun();
      return true;
    };
    this.view = new EditorView({
      parent,
      doc: text,
      extensions: [
        EditorView.cspNonce.of(document.querySelector<HTMLElement>('link[nonce]')?.nonce ?? ''),
        EditorView.contentAttributes.of({ 'aria-label': 'SQL' }),
        keymap.of([
          { key: 'Mod-Enter', run },
          { key: 'Ctrl-Enter', run },
          { key: 'Tab', run: takeCompletion },
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        EditorView.updateListener.of(({ docChanged, selectionSet }) => (docChanged || selectionSet) && onChange()),
        // With nothing chosen at first, Enter after an alias begins a line.
        autocompletion({ override: completionSources(scope), icons: false, selectOnOpen: false }),
        placeholder('SELECT …'),
        [DIALECT, LOOK, lineNumbers(), history(), bracketMatching(), EditorView.lineWrapping],
      ],
    });
  }

  get text(): string {
    return this.view.state.doc.toString();
  }

  /** What a run would run. */
  get statements(): Statement[] {
    return statementsAt(this.text, this.view.state.selection.main);
  }

  /** In place of the selection. */
  insert(text: string): void {
    this.view.dispatch(this.view.state.replaceSelection(text), { scrollIntoView: true });
    this.focus();
  }

  /** As a statement of its own, with the cursor in it. */
  append(sql: string): void {
    const { text, view } = this;
    const last = [...tokenize(text)].at(-1);
    if (last && last.text !== ';') view.dispatch({ changes: { from: last.end, insert: ';' } });
    view.dispatch({ selection: { anchor: view.state.doc.length } });
    this.insert(text.trim() === '' ? sql : `${text.endsWith('\n') ? '' : '\n'}\n${sql}`);
  }

  /** Marks the place that an error names, if the statement still stands there. Returns the message to show. */
  showError(statement: Statement, message: string): string {
    const located = locateError(message, statement, this.text);
    if (!located) return message;
    const mark = { ...located, severity: 'error', message: withoutPlace(message) } as const;
    this.view.dispatch(setDiagnostics(this.view.state, [mark]), { effects: EditorView.scrollIntoView(mark.from) });
    return located.message;
  }

  clearError(): void {
    this.view.dispatch(setDiagnostics(this.view.state, []));
  }

  focus(): void {
    this.view.focus();
  }

  destroy(): void {
    this.view.destroy();
  }
}

/** The chosen one, or else the first. */
function takeCompletion(view: EditorView): boolean {
  return acceptCompletion(view) || (moveCompletionSelection(true)(view) && acceptCompletion(view));
}
