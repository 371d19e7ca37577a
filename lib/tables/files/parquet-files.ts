import pLimit from 'p-limit';
import { allOrNone } from '../../basics/all-or-none.js';
import { groupBy, sum } from '../../basics/collections.js';
import type { BudgetedCache, MemoryBudget } from '../../cache/budget/memory-budget.js';
import { NunatakError } from '../../errors.js';
import { type Engine, EngineError } from '../../sql/engine.js';
import { escapeGlob, foldName, quoteList } from '../../sql/quote.js';
import { isRemote } from '../../storage/locations.js';
import type { StoredObject } from '../../storage/object-store.js';
import type { Supply } from '../../storage/supply.js';
import type { FormatName } from './data-files.js';
import type { Column, Examination, Examined, FileFormat, FileSchema, Stretch } from './file-format.js';
import { describeFilesRead } from './files-read.js';
import { FooterCopies, type ParquetFile, type Sample } from './footer-copies.js';
import { boundsOfChunk } from '../parquet/parquet-bounds.js';
import type { Footer } from '../parquet/parquet-footer.js';

const DISK_READS = 16;
/** For each table, so that a store that has stalled holds up no other. */
const REMOTE_READS = 32;
/** Roughly what the statistics of one column chunk take in memory. */
const CHUNK_BYTES = 200;

/** Parquet files, and those that leaves decode into Parquet. It reads only the footers that it has not seen. */
export class ParquetFiles implements FileFormat {
  readonly optionNames = [];
  private readonly diskReads = pLimit(DISK_READS);
  private readonly copies: FooterCopies;
  private readonly footers: BudgetedCache<Footer>;

  constructor(scratch: string, memory: MemoryBudget) {
    this.copies = new FooterCopies(scratch);
    this.footers = memory.cache('footers');
  }

  /** Nothing unless its footer has been read. */
  knownFormatOf(object: StoredObject): FormatName | undefined {
    const footer = this.footers.peek(keyOf(object));
    return footer && (footer.decodedFrom ?? 'parquet');
  }

  async examine(objects: readonly StoredObject[], examination: Examination): Promise<Examined> {
    const { signal, isDeclared = false } = examination;
    const limit = objects.some(({ location }) => isRemote(location)) ? pLimit(REMOTE_READS) : this.diskReads;
    const supply = examination.supplyOf('footer');
    const files = await allOrNone(objects, signal, (object, stop) => limit(() => this.readFile(supply, object, stop)));
    // For a part without rows, Hive and Spark have written ORC files without columns.
    const typed = files.filter(({ footer }) => !footer.decodedFrom || footer.schema.length > 0);
    if (files[0] && typed.length === 0 && !isDeclared)
      throw new NunatakError('BAD_DATA', `${files[0].object.location} has no columns`);
    const firsts = [...groupBy(typed, ({ footer }) => footer.schemaId).values()].flatMap((same) => same.slice(0, 1));
    const { columns, schemas } = await this.copies.withSamples(supply, firsts, signal, (samples) =>
      examination.useEngine((engine) => schemasOf(engine, samples, isDeclared)),
    );
    return {
      columns,
      files: files.map(({ object, footer }) => ({
        object,
        schema: schemas.get(footer.schemaId) ?? { id: footer.schemaId, width: 0, columns: [] },
        isDecoded: footer.decodedFrom && true,
        stretches: rowGroupsOf(footer),
        clock: footer.clock,
      })),
      memoryBytes: sum(files, ({ footer }) => memoryOf(footer)),
      describeRead: describeFilesRead,
    };
  }

  private async readFile(supply: Supply, object: StoredObject, signal: AbortSignal): Promise<ParquetFile> {
    signal.throwIfAborted();
    let footer = this.footers.get(keyOf(object));
    if (!footer) {
      footer = await this.copies.read(supply, object, signal);
      this.footers.set(keyOf(object), footer, memoryOf(footer));
    }
    return { object, footer };
  }
}

function keyOf({ location, version }: StoredObject): string {
  return `${location}\0${version}`;
}

async function schemasOf(
  engine: Engine,
  samples: readonly Sample[],
  isDeclared: boolean,
): Promise<{ columns: readonly Column[]; schemas: Map<string, FileSchema> }> {
  const schemas = new Map<string, FileSchema>();
  let own: Column[] = [];
  for (const sample of samples) {
    const id = sample.footer.schemaId;
    own = await describe(engine, [sample]);
    schemas.set(id, { id, width: own.length, columns: own.map((column, position) => ({ ...column, position })) });
  }
  if (samples.length === 1 || isDeclared) return { schemas, columns: own };
  const decoded = samples.flatMap(({ footer }) => (footer.decodedFrom && schemas.get(footer.schemaId)?.columns) ?? []);
  return { schemas, columns: (await describe(engine, samples)).map((column) => withFarTimes(column, decoded)) };
}

/** An ORC column has microseconds only in a file whose times nanoseconds cannot hold, so that is the type for them all. */
function withFarTimes(column: Column, decoded: readonly Column[]): Column {
  const coarser = column.type
    .replace(/\bTIMESTAMP_NS(?=[,)[]|$)/g, 'TIMESTAMP')
    .replace(/\bTIMESTAMPTZ_NS(?=[,)[]|$)/g, 'TIMESTAMP WITH TIME ZONE');
  const isFar = ({ name, type }: Column): boolean => type === coarser && foldName(name) === foldName(column.name);
  return coarser !== column.type && decoded.some(isFar) ? { ...column, type: coarser } : column;
}

async function describe(engine: Engine, samples: readonly Sample[]): Promise<Column[]> {
  const paths = samples.map(({ path }) => escapeGlob(path));
  const source = `read_parquet(${quoteList(paths)}, hive_partitioning = false, union_by_name = true)`;
  try {
    const rows = (await engine.read(`DESCRIBE FROM ${source}`)).getRows() as [string, string][];
    return rows.map(([name, type]) => ({ name, type }));
  } catch (error) {
    if (!(error instanceof EngineError)) throw error;
    const locations = samples.slice(0, 5).map(({ object }) => object.location);
    const why = samples.reduce((text, { path, object }) => text.split(path).join(object.location), error.message);
    throw new NunatakError('BAD_DATA', `Cannot read the columns of ${locations.join(', ')}: ${why}`);
  }
}

function rowGroupsOf(footer: Footer): Stretch[] {
  return footer.rowGroups.map(({ rows, chunks }) => ({
    rows,
    sizeOf: (position) => chunks[position],
    boundsOf(position, type) {
      const chunk = chunks[position];
      return chunk && boundsOfChunk(chunk, footer.columns[position] ?? {}, type);
    },
  }));
}

function memoryOf(footer: Footer): number {
  return CHUNK_BYTES * (5 + footer.rowGroups.length * footer.columns.length);
}
