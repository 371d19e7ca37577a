import { groupBy, present, unique } from '../../../basics/collections.js';
import { type Expression, rewrite } from '../../../sql/expression.js';
import { foldName } from '../../../sql/quote.js';
import type { Bounds } from '../../bounds.js';
import { duckDbType, type Field } from '../../fields/field.js';
import { ANY_ROW, listedValues, mapTests, mayMatch, type Predicate, type Test } from '../../predicate.js';
import type { ScanRequest } from '../../table.js';
import { toPredicate } from '../../to-predicate.js';
import type { Column } from '../manifests/columnar.js';
import type { PartitionSummary } from '../manifests/manifest-list.js';
import type { Manifest } from '../manifests/manifest.js';
import { structFields } from '../metadata/schema.js';
import { partitionBounds, statisticsOf, summaryBounds } from './file-bounds.js';
import type { BoundField, Partitioning, PartitionValue } from './partitioning.js';

/** A test is made on a field's own statistics, and on each partition field that comes from it, which is named by its place. */
type Subject = Field | number;

const MOST_LISTED = 256n;

/** Rules out manifests and files for one scan. */
export class Pruner {
  private readonly predicate: Predicate<Field>;
  private readonly bySpec = new Map<Partitioning, Predicate<Subject>>();

  constructor(request: ScanRequest, fields: readonly Field[]) {
    const own = mapTests(request.predicate, (test) => ({ ...test, column: present(fields[test.column], 'a column') }));
    this.predicate = { kind: 'and', operands: [withShortRangesListed(own), nestedPredicate(request, fields)] };
  }

  keepsManifest(partitioning: Partitioning, summaries: readonly PartitionSummary[] | undefined): boolean {
    const { fields } = partitioning;
    const bounds = summaries?.length === fields.length ? fields.map((it, at) => summaryBounds(it, summaries[at])) : [];
    return mayMatch(this.project(partitioning), 1, (subject) =>
      typeof subject === 'number' ? bounds[subject] : undefined,
    );
  }

  /** `partition` has the manifest's columns for the spec's fields. */
  fileTest(
    manifest: Manifest,
    partitioning: Partitioning,
    partition: readonly ((row: number) => PartitionValue)[],
  ): (row: number, rows: number) => boolean {
    const predicate = this.project(partitioning);
    const columns = new Map<Subject, Column<Bounds>>();
    let [row, rows] = [0, 0];
    const open = (subject: Subject): Column<Bounds> => {
      if (typeof subject !== 'number') return statisticsOf(manifest, subject);
      const [field, values] = [
        present(partitioning.fields[subject], 'a field'),
        present(partition[subject], 'a column'),
      ];
      return (at) => partitionBounds(field, values(at), rows);
    };
    const boundsOf = (subject: Subject): Bounds | undefined => {
      let column = columns.get(subject);
      if (!column) columns.set(subject, (column = lastOf(open(subject))));
      return column(row);
    };
    return (fileRow, fileRows) => {
      row = fileRow;
      rows = fileRows;
      return mayMatch(predicate, rows, boundsOf);
    };
  }

  private project(partitioning: Partitioning): Predicate<Subject> {
    const projected =
      this.bySpec.get(partitioning) ??
      mapTests(this.predicate, (test): Predicate<Subject> => {
        const onPartitions = partitioning.fields.flatMap((field, place) =>
          field.sourceId === test.column.id ? [onPartition(test, field, place)] : [],
        );
        return onPartitions.length > 0 ? { kind: 'and', operands: [...onPartitions, test] } : test;
      });
    this.bySpec.set(partitioning, projected);
    return projected;
  }
}

/** A range or an OR tests one column several times. */
function lastOf(column: Column<Bounds>): Column<Bounds> {
  let lastRow = -1;
  let last: Bounds | undefined;
  return (row) => (row === lastRow ? last : (last = column((lastRow = row))));
}

/** DuckDB turns a list of neighbouring integers into a range, which buckets can rule out only as a list again. */
function withShortRangesListed(predicate: Predicate<Field>): Predicate<Field> {
  if (!('operands' in predicate)) return predicate;
  const operands = predicate.operands.map(withShortRangesListed);
  const limits = predicate.kind === 'and' ? operands.filter((it) => it.kind === 'compare') : [];
  for (const [column, tests] of groupBy(limits, (it) => it.column)) {
    const [from, to] = ['>', '<'].map((side) => tests.find(({ order }) => order[0] === side && order !== '<>'));
    if (typeof from?.value !== 'bigint' || typeof to?.value !== 'bigint') continue;
    const [first, last] = [from.value + BigInt(from.order === '>'), to.value - BigInt(to.order === '<')];
    if (last - first >= MOST_LISTED) continue;
    const sorted = Array.from({ length: Number(last - first) + 1 }, (_, at) => first + BigInt(at));
    operands.push({ kind: 'in', column, sorted });
  }
  return { kind: predicate.kind, operands };
}

function onPartition(test: Test<Field>, { sourceBounds, bucketOf }: BoundField, column: number): Predicate<Subject> {
  if (sourceBounds) return { ...test, column };
  if (!bucketOf) return ANY_ROW;
  if (test.kind === 'null') return { kind: 'null', column };
  const values = listedValues(test);
  const buckets = values && unique(values.map(bucketOf));
  if (!buckets?.every((bucket) => bucket !== undefined)) return { kind: 'notNull', column };
  return { kind: 'in', column, sorted: buckets.sort((a, b) => Number(a - b)) };
}

/** The conditions on fields inside structs, for which manifests have statistics of their own. */
function nestedPredicate({ conditions, columns }: ScanRequest, fields: readonly Field[]): Predicate<Field> {
  const known = new Map(columns.map(({ id, position }) => [id, fields[position]]));
  const fieldOf = (node: Expression | undefined): Field | undefined => {
    if (node?.kind === 'column') return known.get(node.id);
    if (node?.kind === 'cast') {
      // DuckDB casts a text field to its own type when the query also reads the whole struct.
      const field = node.type === 'VARCHAR' && node.input.kind === 'call' ? fieldOf(node.input) : undefined;
      return field?.type === 'string' ? field : undefined;
    }
    if (node?.kind !== 'call' || node.name !== 'struct_extract') return undefined;
    const [parent, key] = [fieldOf(node.args[0]), node.args[1]?.kind === 'cast' ? node.args[1].input : node.args[1]];
    if (!parent || key?.kind !== 'literal' || key.form !== 'string') return undefined;
    return structFields(parent).find(({ name }) => foldName(name) === foldName(key.text));
  };
  const typeOf = (id: string): string | undefined => {
    const field = known.get(id);
    return field && duckDbType(field);
  };
  const operands = conditions.flatMap((condition) => {
    let isNested = false;
    const flat = rewrite(condition, (node) => {
      const field = node.kind === 'column' ? undefined : fieldOf(node);
      if (!field) return undefined;
      isNested = true;
      known.set(`field ${field.id}`, field);
      return { kind: 'column', id: `field ${field.id}` };
    });
    return isNested ? [toPredicate(flat, typeOf)] : [];
  });
  return mapTests({ kind: 'and', operands }, (test) => ({
    ...test,
    column: present(known.get(test.column), 'a field'),
  }));
}
