import {
  type DuckDBConnection,
  type DuckDBDataChunk,
  DuckDBInstance,
  type DuckDBResultReader,
  type DuckDBType,
  version as duckDbVersion,
} from '@duckdb/node-api';
import accessors from '@duckdb/node-api/lib/vectors/dataAccessors.js';
import { unique } from '../basics/collections.js';
import { messageOf } from '../errors.js';
import { bindParameters, type Parameters } from './parameters.js';
import { escapeGlob, quoteList, quoteText } from './quote.js';

// The library's own decoder takes a U+FEFF at the start of a value for a byte order mark, and drops it.
Object.assign(accessors, { textDecoder: new TextDecoder('utf-8', { ignoreBOM: true }) });

/** Aggregate states and hashes are DuckDB's internals, so all the tasks of a query must run on one version of it. */
export const ENGINE_VERSION = duckDbVersion();

/** An error that DuckDB raised. `position` is a byte offset into the statement that it was given. */
export class EngineError extends Error {
  constructor(
    readonly type: string,
    message: string,
    readonly position?: number,
  ) {
    super(message);
  }
}

/** All that an engine can touch, fixed for its life. */
export interface Sandbox {
  readonly directories: readonly string[];
  readonly files: readonly string[];
}

const ADJUSTABLE = ['threads', 'memory_limit', 'TimeZone', 'disabled_optimizers', 'schema', 'search_path'] as const;

export type EngineSettings = Partial<Record<(typeof ADJUSTABLE)[number], string>>;

const INTERRUPT_INTERVAL_MS = 20;

/** One locked-down DuckDB instance, which runs one statement at a time. Its only catalog is `lake`, and is empty. */
export class Engine {
  /** While set, its abort interrupts the running statement and refuses further ones. */
  signal: AbortSignal | undefined;
  /** DuckDB refuses all work after some internal errors. */
  broken = false;
  private readonly settings: EngineSettings = {};

  private constructor(
    private readonly instance: DuckDBInstance,
    private readonly connection: DuckDBConnection,
    /** DuckDB makes it when it first spills. */
    readonly spillDirectory: string,
  ) {}

  static async open(sandbox: Sandbox, spillDirectory: string, options: Record<string, string> = {}): Promise<Engine> {
    const instance = await DuckDBInstance.create(':memory:', {
      threads: '1',
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      allow_community_extensions: 'false',
      allow_persistent_secrets: 'false',
      temp_directory: spillDirectory,
    });
    const engine = new Engine(instance, await instance.connect(), spillDirectory);
    // DuckDB checks a path as it is written in a statement, and again as it is on disk.
    const spellings = (paths: readonly string[]): string => quoteList(unique([...paths, ...paths.map(escapeGlob)]));
    // An extension's settings cannot be given before the instance has loaded it.
    const fixed = Object.entries(options).map(([name, value]) => `SET ${name} = ${quoteText(value)};`);
    await engine.connection.run(`
      ${fixed.join(' ')}
      ATTACH ':memory:' AS lake; USE lake; DETACH memory;
      SET errors_as_json = true;
      SET allowed_directories = ${spellings(sandbox.directories)};
      SET allowed_paths = ${spellings(sandbox.files)};
      SET allowed_configs = ${quoteList(ADJUSTABLE)};
      SET enable_external_access = false;
      SET lock_configuration = true`);
    return engine;
  }

  async configure(settings: EngineSettings): Promise<void> {
    for (const name of ADJUSTABLE) {
      const value = settings[name];
      if (value === undefined || value === this.settings[name]) continue;
      await this.read(`SET ${name} = ${quoteText(value)}`);
      this.settings[name] = value;
    }
  }

  /** Runs a statement and reads all of its result. */
  read(sql: string, parameters?: Parameters): Promise<DuckDBResultReader> {
    return this.guard(() =>
      parameters
        ? this.connection.runAndReadAll(sql, ...bindParameters(parameters))
        : this.connection.runAndReadAll(sql),
    );
  }

  /** The last value in the first row. */
  async text(sql: string, parameters?: Parameters): Promise<string> {
    const result = await this.read(sql, parameters);
    return String(result.value(result.columnCount - 1, 0));
  }

  /** Runs a statement, and returns its result as DuckDB holds it. The chunks stay valid after the engine's next statement. */
  chunks(sql: string): Promise<{ types: DuckDBType[]; chunks: DuckDBDataChunk[] }> {
    return this.guard(async () => {
      // A result that is not streamed is copied once more.
      const result = await this.connection.stream(sql);
      const all = { types: result.columnTypes(), chunks: await result.fetchAllChunks() };
      result.closeSync();
      return all;
    });
  }

  /** Runs `work` after some statements and before others, which run however it ends and must undo them. */
  async between<T>(setUp: readonly string[], tearDown: readonly string[], work: () => Promise<T>): Promise<T> {
    try {
      await this.read(setUp.join(';\n'));
      return await work();
    } finally {
      await this.connection.run(tearDown.join('; ')).catch(() => (this.broken = true));
    }
  }

  close(): void {
    this.connection.closeSync();
    this.instance.closeSync();
  }

  private async guard<T>(run: () => Promise<T>): Promise<T> {
    const { signal } = this;
    signal?.throwIfAborted();
    // An interrupt that comes before DuckDB has begun the statement is lost, so it is repeated.
    let timer: NodeJS.Timeout | undefined;
    const interrupt = (): void => {
      this.connection.interrupt();
      timer = setInterval(() => this.connection.interrupt(), INTERRUPT_INTERVAL_MS);
    };
    signal?.addEventListener('abort', interrupt);
    try {
      return await run();
    } catch (cause) {
      const error = toEngineError(cause);
      if (/^(INTERNAL|FATAL)$/i.test(error.type)) this.broken = true;
      signal?.throwIfAborted();
      throw error;
    } finally {
      signal?.removeEventListener('abort', interrupt);
      clearInterval(timer);
    }
  }
}

function toEngineError(cause: unknown): EngineError {
  const message = messageOf(cause);
  const start = message.indexOf('{"exception_type"');
  try {
    const fields = JSON.parse(message.slice(start)) as Record<string, string | undefined>;
    const position = fields.position === undefined ? undefined : Number(fields.position);
    return new EngineError(fields.exception_type ?? '', fields.exception_message ?? message, position);
  } catch {
    // The client library's own errors, and some of the binder's about parameters, are plain text.
    const [, type = 'Invalid Input', text = message] = /^([\w ]+) Error: (.*)$/s.exec(message) ?? [];
    return new EngineError(type, text);
  }
}
