import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { clip, formatNumber } from '../format.js';
import type { Column } from '../tables/catalog.js';
import { Dialog } from '../ui/dialog.js';
import { type Cell, cellAfter } from './grid-keys.js';
import { isNumberType } from '../../lib/sql/type-names.js';
import { textOf } from './values.js';

const CELL_CHARACTERS = 200;
const DIALOG_CHARACTERS = 200_000;

interface GridProps {
  readonly columns: readonly Column[];
  readonly rows: readonly unknown[][];
  /** The rows of the result that come before these. */
  readonly offset: number;
}

/** One stop for Tab. Arrows move between its cells, and Enter or a double click shows one whole. */
export function Grid({ columns, rows, offset }: GridProps): VNode {
  const body = useRef<HTMLTableSectionElement>(null);
  const [opened, setOpened] = useState<Cell>();
  const kinds = columns.map(({ type }) => (isNumberType(type) ? 'number' : ''));

  function cellOf({ target }: Event): Cell | undefined {
    if (!(target instanceof HTMLTableCellElement) || target.tagName !== 'TD') return undefined;
    return { row: (target.parentElement as HTMLTableRowElement).sectionRowIndex, column: target.cellIndex - 1 };
  }

  function onKeyDown(event: KeyboardEvent): void {
    const cell = cellOf(event);
    const next = cell && cellAfter(event, cell, { row: rows.length - 1, column: columns.length - 1 });
    if (event.key === 'Enter') setOpened(cell);
    else if (next) body.current?.rows[next.row]?.cells[next.column + 1]?.focus();
    else return;
    event.preventDefault();
  }

  /** Done on the elements, since thousands of cells would be rendered anew for each key. */
  function moveTabStop({ target }: FocusEvent): void {
    body.current?.querySelector('[tabindex="0"]')?.setAttribute('tabindex', '-1');
    if (target instanceof HTMLElement) target.tabIndex = 0;
  }

  const lines = useMemo(
    () =>
      rows.map((values, row) => (
        <tr key={offset + row}>
          <th scope="row">{formatNumber(offset + row + 1)}</th>
          {values.map((value, column) => (
            <td class={value === null ? `${kinds[column]} null` : kinds[column]} tabIndex={row + column === 0 ? 0 : -1}>
              {clip(textOf(value), CELL_CHARACTERS).replace(/\r?\n/g, '↵')}
            </td>
          ))}
        </tr>
      )),
    [rows, offset],
  );

  return (
    <>
      <div class="scroller grid">
        <table role="grid" aria-label="Result" aria-readonly>
          <thead>
            <tr>
              <th aria-label="Row" />
              {columns.map(({ name, type }, column) => (
                <th scope="col" class={kinds[column]} title={`${name} ${type}`}>
                  {name} <small>{type}</small>
                </th>
              ))}
            </tr>
          </thead>
          <tbody
            ref={body}
            onKeyDown={onKeyDown}
            onFocusIn={moveTabStop}
            onDblClick={(event) => setOpened(cellOf(event))}
          >
            {lines}
          </tbody>
        </table>
      </div>
      {opened && (
        <Dialog
          title={`${columns[opened.column]?.name}, row ${formatNumber(offset + opened.row + 1)}`}
          onClose={() => setOpened(undefined)}
        >
          <WholeValue text={textOf(rows[opened.row]?.[opened.column] ?? null, 2)} />
        </Dialog>
      )}
    </>
  );
}

function WholeValue({ text }: { text: string }): VNode {
  return (
    <>
      <pre class="code" tabIndex={0}>
        {clip(text, DIALOG_CHARACTERS)}
      </pre>
      {text.length > DIALOG_CHARACTERS && (
        <p class="muted">The value is cut at {formatNumber(DIALOG_CHARACTERS)} characters. A download has all of it.</p>
      )}
    </>
  );
}
