import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { writeName } from '../editor/dialect.js';
import { useServices } from '../services.js';
import { useLoaded } from '../ui/use-loaded.js';
import { WhenLoaded } from '../ui/when-loaded.js';
import { nameFrom, type Place, type TableName } from './catalog.js';

interface OutlineProps {
  readonly table: TableName;
  readonly place: Place;
  readonly onInsert: (text: string) => void;
}

/** A table beside the editor. It opens to its columns, and each name can be put in the text. */
export function TableOutline(props: OutlineProps): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary class="entry" title={props.table.name}>
        {props.table.name}
      </summary>
      {isOpen && <Columns {...props} />}
    </details>
  );
}

function Columns({ table, place, onInsert }: OutlineProps): VNode {
  const { catalog } = useServices();
  const loaded = useLoaded(() => catalog.columns(table), [catalog]);
  return (
    <div class="columns">
      <button class="entry link" onClick={() => onInsert(nameFrom(place, table))}>
        Insert the table's name
      </button>
      <WhenLoaded of={loaded}>
        {(columns) =>
          columns.map(({ name, type }) => (
            <button class="entry" title={`${name} ${type}`} onClick={() => onInsert(writeName(name))}>
              <span>{name}</span> <small>{type}</small>
            </button>
          ))
        }
      </WhenLoaded>
    </div>
  );
}
