import type { ComponentChildren, VNode } from 'preact';

/** A heading, what to show of a row, and the class of the cells. */
export type DataColumn<Row> = readonly [string, (row: Row) => ComponentChildren, ('number' | 'prose' | 'fill')?];

interface DataTableProps<Row> {
  readonly label: string;
  readonly columns: readonly DataColumn<Row>[];
  readonly rows: readonly Row[];
  readonly empty?: string;
}

export function DataTable<Row>({ label, columns, rows, empty }: DataTableProps<Row>): VNode {
  if (rows.length === 0 && empty) return <p class="empty">{empty}</p>;
  return (
    <div class="scroller" tabIndex={0} role="group" aria-label={label}>
      <table class="records" aria-label={label}>
        <thead>
          <tr>
            {columns.map(([heading, , kind]) => (
              <th scope="col" class={kind}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {columns.map(([heading, show, kind]) => (
                <td class={kind} data-heading={heading}>
                  {show(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
