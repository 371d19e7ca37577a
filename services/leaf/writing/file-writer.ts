import { join } from 'node:path';
import { DuckDBBlobValue } from '@duckdb/node-api';
import { SINK_COLUMNS, type Sink } from '../../../lib/protocol/sink.js';
import type { Engine } from '../../../lib/sql/engine.js';
import type { Parameters } from '../../../lib/sql/parameters.js';
import { quoteName, quoteText } from '../../../lib/sql/quote.js';
import { numbered, readFilesSql } from '../../../lib/sql/read-files.js';
import type { Field } from '../../../lib/tables/fields/field.js';
import { readFooterBytes } from '../../../lib/tables/parquet/footer-bytes.js';
import { type RawFooter, spanOf } from '../../../lib/tables/parquet/parquet-footer.js';
import { type Aggregate, metricsOf } from '../../../lib/tables/iceberg/writing/file-metrics.js';
import { compressionOf, rowGroupBytes } from '../../../lib/tables/iceberg/writing/written-file-options.js';
import { fieldIdsSql, leafFields, POSITION_FIELDS } from '../../../lib/tables/iceberg/writing/written-file-schema.js';
import type { WrittenFile } from '../../../lib/tables/iceberg/writing/written-file.js';
import { readThrift } from '../../../lib/tables/parquet/thrift.js';
import { filesCopied } from '../task-sql.js';
import { makeFixed } from './fixed-columns.js';
import { readingFile } from './local-file.js';

/** A file in the task's folder. */
export interface Draft {
  readonly path: string;
  readonly rows: number;
  readonly length: number;
}

/** A file that is ready for the table, and has yet to get its name there. */
export interface Finished {
  readonly path: string;
  readonly entry: WrittenFile;
}

export interface WriterTools {
  readonly engine: Engine;
  readonly folder: string;
  /** What each of the engine's threads may use. */
  readonly threadMemoryBytes: number;
  readonly signal: AbortSignal;
}

/** A thread holds a row group several times over while it encodes it, and the query needs memory too. */
const ROW_GROUPS_IN_MEMORY = 8;

/** Has DuckDB write a table's files in a task's folder, and describes them. */
export class FileWriter {
  private readonly fixedLengths: (number | undefined)[];
  private readonly dataFormat: string;
  private files = 0;

  constructor(
    private readonly sink: Sink,
    private readonly tools: WriterTools,
  ) {
    const { fields } = sink.layout;
    this.fixedLengths = leafFields(fields).map(({ type }) => Number(/^fixed\[(\d+)\]$/.exec(type)?.[1]) || undefined);
    const rows = sink.arranged?.rowGroupRows;
    this.dataFormat = `${this.formatOf(fields)}${rows ? `, ROW_GROUP_SIZE ${Math.ceil(rows)}` : ''}`;
  }

  /** `from` follows FROM, and has the sink's columns. With `fileBytes` there may be several files, and the rows' order is lost. */
  data(
    from: string,
    { fileBytes, parameters }: { fileBytes?: number; parameters?: Parameters } = {},
  ): Promise<Draft[]> {
    const list = this.sink.layout.fields.map(({ name }, at) => `${SINK_COLUMNS.value(at)} AS ${quoteName(name)}`);
    const rotation = fileBytes === undefined ? '' : `, FILE_SIZE_BYTES ${fileBytes}`;
    return this.copy(`SELECT ${list.join(', ')} FROM ${from}`, this.dataFormat + rotation, parameters);
  }

  /** `from` follows FROM, and has the positions in order. */
  async positions(from: string, dataFile: string): Promise<Finished[]> {
    const query = `SELECT ${SINK_COLUMNS.file} AS file_path, ${SINK_COLUMNS.position} AS pos FROM ${from}`;
    const finished: Finished[] = [];
    for (const { path } of await this.copy(query, this.formatOf(POSITION_FIELDS))) {
      const { columns, ...file } = await this.describe(path, { fields: POSITION_FIELDS, properties: {} });
      // Readers tell from equal bounds that all the positions are of one file, so these are never cut short.
      const whole = Buffer.from(dataFile).toString('base64');
      const bounded = columns.map((column, at) => (at === 0 ? { ...column, lower: whole, upper: whole } : column));
      finished.push({ path, entry: { ...file, columns: bounded, content: 'positions', dataFile } });
    }
    return finished;
  }

  async finish({ path }: Draft, partition: (string | null)[]): Promise<Finished> {
    if (this.hasFixed) await makeFixed(path, this.fixedLengths, this.tools.signal);
    return { path, entry: { ...(await this.describe(path, this.sink.layout)), content: 'data', partition } };
  }

  private get hasFixed(): boolean {
    return this.fixedLengths.some((length) => length !== undefined);
  }

  private formatOf(fields: readonly Field[]): string {
    const { properties } = this.sink.layout;
    const { codec, level } = compressionOf(this.hasFixed ? {} : properties);
    const groupBytes = Math.min(rowGroupBytes(properties), this.tools.threadMemoryBytes / ROW_GROUPS_IN_MEMORY);
    return [
      `FORMAT parquet, PARQUET_VERSION V1, RETURN_STATS, FIELD_IDS ${fieldIdsSql(fields)}, COMPRESSION ${codec}`,
      ...(level ? [`COMPRESSION_LEVEL ${level}`] : []),
      ...(this.hasFixed ? ['WRITE_BLOOM_FILTER false'] : []),
      `ROW_GROUP_SIZE_BYTES ${Math.ceil(groupBytes)}`,
    ].join(', ');
  }

  private async copy(query: string, options: string, parameters?: Parameters): Promise<Draft[]> {
    const target = quoteText(join(this.tools.folder, `table-${this.files++}`));
    return filesCopied(await this.tools.engine.read(`COPY (${query}) TO ${target} (${options})`, parameters));
  }

  private async describe(
    path: string,
    layout: Pick<Sink['layout'], 'fields' | 'properties'>,
  ): Promise<Pick<WrittenFile, 'path' | 'size' | 'rows' | 'columns' | 'splitOffsets'>> {
    const { size, footer } = await readingFile(path, async (read, length) => ({
      size: length,
      footer: readThrift(await readFooterBytes(path, length, read)) as RawFooter,
    }));
    const aggregate: Aggregate = async (select) => {
      const group = { width: layout.fields.length, constants: [], select, files: [{ path }] };
      const result = await this.tools.engine.read(readFilesSql({ columns: numbered(select), groups: [group] }));
      return result
        .getRows()
        .flatMap((row) => row.map((it) => (it instanceof DuckDBBlobValue ? it.bytes : Number(it))));
    };
    const splitOffsets = footer.field_4.map((group) => spanOf(group).start);
    return {
      path,
      size,
      rows: Number(footer.field_3),
      splitOffsets,
      columns: await metricsOf(layout, footer, aggregate),
    };
  }
}
