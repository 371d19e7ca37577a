export interface Cell {
  readonly row: number;
  readonly column: number;
}

const PAGE_ROWS = 10;

/** Where a key moves the focus in a grid whose last cell is `last`. It is undefined for any other key. */
export function cellAfter({ key, ctrlKey }: KeyboardEvent, { row, column }: Cell, last: Cell): Cell | undefined {
  const moves: Readonly<Record<string, Cell>> = {
    ArrowUp: { row: Math.max(0, row - 1), column },
    ArrowDown: { row: Math.min(last.row, row + 1), column },
    ArrowLeft: { row, column: Math.max(0, column - 1) },
    ArrowRight: { row, column: Math.min(last.column, column + 1) },
    PageUp: { row: Math.max(0, row - PAGE_ROWS), column },
    PageDown: { row: Math.min(last.row, row + PAGE_ROWS), column },
    Home: { row: ctrlKey ? 0 : row, column: 0 },
    End: { row: ctrlKey ? last.row : row, column: last.column },
  };
  return moves[key];
}
