import { columnsIn } from '../sql/expression.js';
import { duckDbType, type Field } from './fields/field.js';
import { checkPartitions } from './files/hive-partitions.js';
import type { Predicate } from './predicate.js';
import type { ScanContext, ScanRequest } from './table.js';
import { toPredicate } from './to-predicate.js';

/** How a format partitions some files, and how it spells a partition. */
interface Scheme<Partition> {
  readonly fields: readonly (Pick<Field, 'name' | 'type'> & {
    readonly sourceId?: number;
    readonly isIdentity: boolean;
  })[];
  key(partition: Partition): string;
  texts(partition: Partition): readonly (string | null)[];
}

const MOST_REMEMBERED = 100_000;

function isDecided(predicate: Predicate): boolean {
  return 'operands' in predicate ? predicate.operands.every(isDecided) : predicate.kind !== 'unknown';
}

/** Has DuckDB try on identity partitions the conditions that bounds cannot decide, such as `lower(region) = 'eu'`. */
export class PartitionCheck {
  private readonly fields: ReadonlyMap<string, Field | undefined>;
  private readonly conditions: ScanRequest['conditions'];
  private readonly verdicts = new Map<string, boolean | undefined>();

  constructor(
    { columns, conditions }: ScanRequest,
    fields: readonly Field[],
    private readonly context: ScanContext,
    private readonly sqlType = duckDbType,
  ) {
    this.fields = new Map(columns.map(({ id, position }) => [id, fields[position]]));
    const typeOf = (id: string): string | undefined => {
      const field = this.fields.get(id);
      return field && sqlType(field);
    };
    this.conditions = conditions.filter((condition) => !isDecided(toPredicate(condition, typeOf)));
  }

  /** Those of the items whose partitions may hold wanted rows. */
  async filter<T, Partition>(
    partitioning: Scheme<Partition>,
    items: T[],
    partitionOf: (item: T) => Partition,
  ): Promise<T[]> {
    const slots = new Map<string, number>();
    for (const [id, field] of this.fields) {
      const place = partitioning.fields.findIndex(({ isIdentity, sourceId }) => isIdentity && sourceId === field?.id);
      if (place >= 0) slots.set(id, place);
    }
    const conditions = this.conditions.filter((it) => columnsIn(it).every((id) => slots.has(id)));
    if (conditions.length === 0) return items;

    if (this.verdicts.size > MOST_REMEMBERED) this.verdicts.clear();
    const keyed = items.map((item) => [partitioning.key(partitionOf(item)), item] as const);
    const fresh = [...new Map(keyed.filter(([key]) => !this.verdicts.has(key)))];
    if (fresh.length > 0) {
      const columns = partitioning.fields.map((field) => ({ name: field.name, type: this.sqlType(field) }));
      const texts = fresh.map(([, item]) => partitioning.texts(partitionOf(item)));
      const wanted = await this.context.useEngine((engine) =>
        checkPartitions(engine, columns, texts, conditions, slots),
      );
      for (const [index, [key]] of fresh.entries()) this.verdicts.set(key, wanted[index]);
    }
    return keyed.filter(([key]) => this.verdicts.get(key) !== false).map(([, item]) => item);
  }
}
