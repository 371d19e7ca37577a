import { randomUUID } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { allOrNone } from '../../lib/basics/all-or-none.js';
import { present } from '../../lib/basics/collections.js';
import type { CacheTier } from '../../lib/cache/cache-tier.js';
import { vendorOf } from '../../lib/protocol/grants.js';
import type { ShuffleClient } from '../../lib/protocol/shuffle-client.js';
import type { QuerySpec, TaskInput } from '../../lib/protocol/task-spec.js';
import type { ServiceContext } from '../../lib/service/context.js';
import { removeTree } from '../../lib/service/scratch.js';
import { Mirror } from '../../lib/storage/mirror.js';
import type { Stores } from '../../lib/storage/stores.js';
import { UploadStore } from '../../lib/storage/upload.js';
import { filesOf, type TableRead, tableReadSql, traitsOf } from '../../lib/tables/reading/table-read.js';
import { DecodedStripes } from './decoded-stripes.js';
import { type Fetch, FetchingAhead } from './fetching-ahead.js';
import { type InputFiles, InputSupply } from './input-supply.js';
import { LayoutCache } from './layout-cache.js';
import { Selectivities } from './selectivities.js';
import { Sifter, type SifterTools } from './sifter.js';
import { TableFiles } from './table-files.js';
import { TaskReads } from './task-reads.js';
import { TaskTally } from './task-tally.js';
import { Warming } from './warming.js';

export interface TableOptions {
  readonly stores: Stores;
  readonly shuffle: ShuffleClient;
  readonly slots: number;
  /** The most of the process's disk budget that its copies of remote files may take. */
  readonly mirrorBytes: number;
  readonly cache?: CacheTier;
}

/** What all the inputs of one task share. */
export interface TaskScope extends Pick<SifterTools, 'query'> {
  readonly reads: TaskReads;
  readonly tally: TaskTally;
  /** What was fetched for the task before it began. */
  readonly ahead?: Fetch['inputs'];
}

type TableInput = TaskInput & { readonly read: TableRead };

/** A leaf's way to tables' files, and all that it keeps of them between tasks. */
export class LeafTables {
  readonly mirror: Mirror;
  readonly ahead: FetchingAhead;
  private readonly layouts: LayoutCache;
  private readonly stripes: DecodedStripes;
  private readonly selectivities = new Selectivities();

  constructor(
    private readonly context: ServiceContext,
    private readonly options: TableOptions,
    mostTasks: number,
  ) {
    // Every engine can read the scratch folder, and so the mirror.
    this.mirror = new Mirror(join(context.scratch, 'mirror'), options.mirrorBytes, context.disk);
    this.layouts = new LayoutCache(context.memory);
    this.stripes = new DecodedStripes(this.mirror, options.slots);
    // One for each task that runs, and one for each that may follow it.
    this.ahead = new FetchingAhead(2 * mostTasks);
  }

  readsIn(folder: string): TaskReads {
    return new TaskReads({ mirror: this.mirror, layouts: this.layouts, stripes: this.stripes, folder });
  }

  close(): void {
    this.ahead.end();
    this.stripes.close();
  }

  supplyOf(files: InputFiles, ahead?: InputSupply): InputSupply {
    if (files.upload) return new InputSupply(new UploadStore(this.options.shuffle, files.upload), files);
    const store = this.options.stores.for(files.grant && vendorOf(this.context.bus, files.grant));
    return new InputSupply(store, files, this.options.cache, ahead);
  }

  /** A SELECT for the input's rows, of the columns that are read. It can be run once `scope.reads` has made them local. */
  sqlOf(input: TableInput, scope: TaskScope, signal: AbortSignal): Promise<string> {
    const supply = this.supplyOf(filesIn(input), scope.ahead?.get(input.name));
    scope.tally.inputs.push(supply);
    const tools = { mirror: this.mirror, selectivities: this.selectivities, query: scope.query };
    const sifter = input.probe && new Sifter(supply, input.probe, input, tools, signal);
    return readSql(input, new TableFiles(supply, scope.reads, signal, sifter));
  }

  /** Fetches in the background what a task that is yet to come will read. */
  fetchAhead(run: string, spec: QuerySpec): void {
    this.ahead.begin(run, spec, async (supplies, signal) => {
      const folder = join(this.context.scratch, `ahead-${randomUUID()}`);
      const scope = { reads: this.readsIn(folder), tally: new TaskTally() };
      await mkdir(folder);
      try {
        await allOrNone(remoteInputs(spec.inputs), signal, (input, stop) => {
          const sql = this.sqlOf(input, scope, stop);
          supplies.set(input.name, present(scope.tally.inputs.at(-1), 'a supply'));
          return sql;
        });
        await scope.reads.fetchAhead(signal);
      } finally {
        await removeTree(folder);
      }
    });
  }

  /** Has the cache tier load what a query would read of the inputs. */
  async warm(inputs: readonly TaskInput[], folder: string, tally: TaskTally, signal: AbortSignal): Promise<void> {
    const uncounted = new Map<InputSupply, InputSupply>();
    const warming = new Warming(folder, (supply) => present(uncounted.get(supply), 'a supply'));
    tally.scanned = warming;
    await allOrNone(remoteInputs(inputs), signal, (input, stop) => {
      const supply = this.supplyOf(filesIn(input));
      uncounted.set(supply, this.supplyOf(filesIn(input)));
      tally.inputs.push(supply);
      return readSql(input, new TableFiles(supply, warming, stop));
    });
    await warming.finish(signal);
  }
}

/** Those that are worth keeping in a cache, which an upload is not. */
function remoteInputs(inputs: readonly TaskInput[]): TableInput[] {
  return inputs.filter(
    (input): input is TableInput =>
      input.remote !== undefined && input.read.kind !== 'parts' && !traitsOf(input.read).upload,
  );
}

function filesIn(input: TableInput): InputFiles {
  return { ...input, files: filesOf(input.read), ...traitsOf(input.read) };
}

function readSql({ read, columns }: TableInput, files: TableFiles): Promise<string> {
  return tableReadSql(
    read,
    columns.filter(({ isUnread }) => !isUnread),
    files,
  );
}
