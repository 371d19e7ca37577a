import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import type { Extension } from '@codemirror/state';
import { EditorView } from '@codemirror/view';
import { tags } from '@lezer/highlight';

/** The colours are the page's variables, so the editor follows the theme. */
export const LOOK: Extension = [
  EditorView.theme({
    '&': { height: '100%', backgroundColor: 'var(--surface)' },
    '&.cm-focused': { outline: 'none' },
    '.cm-scroller': { fontFamily: 'var(--mono)', fontSize: '13px', lineHeight: '1.55' },
    '.cm-content': { caretColor: 'var(--text)', padding: '8px 0' },
    '.cm-gutters': { backgroundColor: 'var(--surface)', color: 'var(--muted)', border: 'none', paddingLeft: '6px' },
    '.cm-placeholder': { color: 'var(--muted)' },
    '.cm-tooltip': { backgroundColor: 'var(--surface)', border: '1px solid var(--line)', boxShadow: 'var(--shadow)' },
    '.cm-tooltip.cm-tooltip-autocomplete > ul': { fontFamily: 'var(--mono)', fontSize: '13px' },
    '.cm-tooltip.cm-tooltip-autocomplete > ul > li': { padding: '3px 8px' },
    '.cm-tooltip-autocomplete ul li[aria-selected]': { background: 'var(--accent)', color: 'var(--on-accent)' },
    '.cm-completionDetail': { fontStyle: 'normal', opacity: '0.75', marginLeft: '1.5em' },
    '.cm-lintRange-error': { backgroundColor: 'var(--bad-wash)' },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: [tags.keyword, tags.bool, tags.null], color: 'var(--accent)', fontWeight: '600' },
      { tag: tags.string, color: 'var(--good)' },
      { tag: tags.special(tags.string), color: 'var(--text)' },
      { tag: [tags.number, tags.typeName], color: 'var(--warning)' },
      { tag: tags.comment, color: 'var(--muted)', fontStyle: 'italic' },
    ]),
  ),
];
