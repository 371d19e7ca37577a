import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { messageOf, NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { IcebergSource, IcebergTables } from '../../iceberg/iceberg-tables.js';
import type { Relation } from '../catalog.js';
import { namespaceSchema, parseReply } from './replies.js';
import { isRefusal, type RestClient } from './rest-client.js';
import type { RestTables } from './rest-tables.js';
import type { RestViewNotes } from './rest-view-notes.js';
import type { Properties } from './settings.js';

/** What one statement changes a REST catalog with. */
export interface RestTools {
  readonly client: RestClient;
  readonly tables: RestTables;
  readonly iceberg: IcebergTables;
  readonly notes: RestViewNotes;
  readonly signal: AbortSignal;
  namespaceOf(schema: string): Promise<readonly string[]>;
  /** Asks anew each time. */
  load(name: TableName): Promise<Relation | undefined>;
}

const ATTEMPTS = 3;
const PAUSE_MS = 200;

const identitySchema = z.object({ 'table-uuid': z.string().nullish(), location: z.string() });

export function identityOf({ metadata }: IcebergSource): { tableId: string; location: string } {
  const { data } = identitySchema.safeParse(metadata);
  return { tableId: data?.['table-uuid'] ?? '', location: data?.location.replace(/\/+$/, '') ?? '' };
}

/** Nothing, if there is no such namespace. */
export async function namespaceProperties(
  tools: Pick<RestTools, 'client' | 'namespaceOf' | 'signal'>,
  schema: string,
): Promise<Properties | undefined> {
  const { client, signal } = tools;
  const call = { purpose: `load the namespace ${schema}`, namespace: await tools.namespaceOf(schema), absentOn: [404] };
  const reply = await client.get(call, signal);
  return reply && parseReply(namespaceSchema, reply.text, client.server).properties;
}

export function unlessRefused(error: unknown): undefined {
  if (isRefusal(error)) return undefined;
  throw error;
}

/** Repeats a step whose outcome is unknown. The step must look before it acts, and is told whether it may have acted already. */
export async function untilKnown<T>(step: (mayBeDone: boolean) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await step(attempt > 1);
    } catch (error) {
      if (!(error instanceof NunatakError) || isRefusal(error)) throw error;
      if (attempt === ATTEMPTS)
        throw new NunatakError('UNAVAILABLE', `The change may or may not have been made. ${messageOf(error)}`);
      await sleep(attempt * PAUSE_MS);
    }
  }
}
