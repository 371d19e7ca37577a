import { posix } from 'node:path';
import { parse } from 'lossless-json';
import { present } from '../../../basics/collections.js';
import { isHeld, readDrops } from '../folder/drops.js';
import { readText } from '../folder/head.js';
import { readNotes } from '../folder/notes.js';
import type { VersionChain } from '../folder/version-chain.js';
import type { IcebergSource } from '../iceberg-tables.js';
import { applyProposal } from './apply-proposal.js';
import type { MetadataHome, Proposal } from './metadata-home.js';

type Outcome = Awaited<ReturnType<MetadataHome['swap']>>;

/** A table with no catalog but its own folder. */
export class FolderHome implements MetadataHome {
  private loadedId: string | undefined;

  /** `onCreated` is told when a table has come to be, and must not fail. */
  constructor(
    private readonly chain: VersionChain,
    private readonly onCreated?: () => Promise<void>,
  ) {}

  async load(signal: AbortSignal): Promise<IcebergSource | undefined> {
    const head = await this.chain.head(signal);
    if (head.kind !== 'table') return undefined;
    this.loadedId = head.metadata?.tableId;
    return head.source;
  }

  async swap(base: IcebergSource | undefined, proposal: Proposal): Promise<Outcome> {
    if (!base) return this.create(proposal);
    const { store } = this.chain;
    const file = present(base.file, 'the metadata file of a table in a folder');
    const text = await readText(store, file).catch(async (error: unknown) => {
      if (await store.file(file.location)) throw error;
    });
    if (text === undefined) return 'conflict';
    const json = parse(text) as { location: string };
    const baseLocation = `${json.location.replace(/\/+$/, '')}/metadata/${posix.basename(file.location)}`;
    const next = applyProposal(json, proposal, { now: Date.now(), baseLocation });
    return next ? this.chain.append(file, next) : 'conflict';
  }

  async predecessors(signal: AbortSignal): Promise<IcebergSource[]> {
    const { chain } = this;
    const head = await chain.head(signal);
    const drops = await readDrops(chain, head, await readNotes(chain, signal), signal);
    const held = drops.filter((drop) => isHeld(drop, Date.now()));
    const tables = await Promise.all(held.map(({ version }) => chain.version(version - 1, signal)));
    // One may have been brought back since the caller looked, and is then no longer among the drops.
    const isOther = head.kind === 'table' && this.loadedId !== undefined && head.metadata?.tableId !== this.loadedId;
    return [...tables, isOther ? head : undefined].flatMap((table) => table?.source ?? []);
  }

  private async create(proposal: Proposal): Promise<Outcome> {
    const head = await this.chain.head(new AbortController().signal);
    // A folder that has lost its claim may have lost the new files too.
    const isFree = head.kind === 'uncommitted' || head.kind === 'dropped';
    const first = isFree && applyProposal(undefined, proposal, { now: Date.now() });
    if (!first) return 'conflict';
    const outcome = await this.chain.append('file' in head ? head.file : undefined, first);
    if (outcome === 'committed') await this.onCreated?.();
    return outcome;
  }
}
