/** Every route of the API, with the schemas that check its requests and type its replies. */
import { z } from 'zod';
import { newTokenSchema, tokenInfoSchema, tokenListSchema, tokenRequestSchema } from '../../../lib/access/tokens.js';
import { clusterStatusSchema, STATUS_PATH } from '../../../lib/protocol/cluster-status.js';
import {
  errorSchema,
  jobListSchema,
  jobSchema,
  jobSummarySchema,
  MEDIA_TYPES,
  pageSchema,
  queryRequestSchema,
} from '../../../lib/protocol/job.js';
import { LOAD_MEDIA_TYPE, LOAD_ROUTE, loadPathSchema, loadQuerySchema } from '../../../lib/protocol/load.js';
import { listSchema, pageToken, waitSchema } from '../../../lib/protocol/query-strings.js';
import { OPENAPI_PATH } from './openapi-routes.js';

/** By their names in the document. */
export const REQUESTS = { QueryRequest: queryRequestSchema, TokenRequest: tokenRequestSchema };
export const REPLIES = {
  Job: jobSchema,
  JobSummary: jobSummarySchema,
  JobStats: jobSummarySchema.shape.stats,
  JobList: jobListSchema,
  Page: pageSchema,
  Token: tokenInfoSchema,
  NewToken: newTokenSchema,
  TokenList: tokenListSchema,
  ClusterStatus: clusterStatusSchema,
  Health: z.object({ status: z.enum(['ok', 'ready']) }),
  Error: errorSchema,
  ErrorReply: z.object({ error: errorSchema }),
};

/** A name stands for JSON of that schema, and a media type for a body that has none. */
export type Body = keyof typeof REQUESTS | keyof typeof REPLIES | `${string}/${string}`;

export interface Operation {
  readonly id: string;
  /** The method, and the path as Express has it. */
  readonly route: readonly ['get' | 'post' | 'delete', string];
  readonly tag: 'Queries' | 'Tables' | 'Tokens' | 'Server';
  readonly summary: string;
  readonly description?: string;
  readonly parameters?: Partial<Record<'path' | 'query' | 'header', z.ZodObject>>;
  readonly body?: Body;
  /** Several are chosen among by `Accept`. */
  readonly reply: readonly Body[];
  /** It needs no token. */
  readonly isOpen?: boolean;
}

const path = z.object({ id: z.string() });
const header = z.object({
  'Idempotency-Key': z.string().optional().describe("A repeat by the same user returns the first request's job."),
});
const JOB_MAY_FAIL = 'A job that was accepted and then failed has the status 200, and its `error` set.';
const FOR_ADMINS = 'For an admin of everything.';

export const OPERATIONS: readonly Operation[] = [
  {
    id: 'submitQuery',
    route: ['post', '/v1/queries'],
    tag: 'Queries',
    summary: 'Run a statement',
    description: `Returns the job as soon as it ends, or after \`wait\`. ${JOB_MAY_FAIL}`,
    parameters: { query: waitSchema, header },
    body: 'QueryRequest',
    reply: ['Job'],
  },
  {
    id: 'listQueries',
    route: ['get', '/v1/queries'],
    tag: 'Queries',
    summary: 'List jobs, newest first',
    parameters: { query: listSchema },
    reply: ['JobList'],
  },
  {
    id: 'getQuery',
    route: ['get', '/v1/queries/:id'],
    tag: 'Queries',
    summary: 'Wait for a job',
    description: JOB_MAY_FAIL,
    parameters: { path, query: waitSchema },
    reply: ['Job'],
  },
  {
    id: 'cancelQuery',
    route: ['delete', '/v1/queries/:id'],
    tag: 'Queries',
    summary: 'Cancel a job',
    description: 'Does nothing to one that has ended.',
    parameters: { path },
    reply: ['Job'],
  },
  {
    id: 'getResult',
    route: ['get', '/v1/queries/:id/result'],
    tag: 'Queries',
    summary: "Read a job's result",
    description: 'A page as JSON or, by `Accept`, all of it. If that fails partway, the connection is cut.',
    parameters: { path, query: z.object({ pageToken }) },
    reply: ['Page', ...Object.values(MEDIA_TYPES)],
  },
  {
    id: 'loadTable',
    route: ['post', LOAD_ROUTE],
    tag: 'Tables',
    summary: 'Create a table of files, or append them to it',
    description: `The body is the bytes of the files, one after another. ${JOB_MAY_FAIL}`,
    parameters: { path: loadPathSchema, query: loadQuerySchema, header },
    body: LOAD_MEDIA_TYPE,
    reply: ['Job'],
  },
  {
    id: 'createToken',
    route: ['post', '/v1/tokens'],
    tag: 'Tokens',
    summary: 'Make a token',
    description: `${FOR_ADMINS} No other reply holds the token itself.`,
    body: 'TokenRequest',
    reply: ['NewToken'],
  },
  {
    id: 'listTokens',
    route: ['get', '/v1/tokens'],
    tag: 'Tokens',
    summary: 'List the tokens',
    description: FOR_ADMINS,
    reply: ['TokenList'],
  },
  {
    id: 'revokeToken',
    route: ['delete', '/v1/tokens/:id'],
    tag: 'Tokens',
    summary: 'Revoke a token',
    description: FOR_ADMINS,
    parameters: { path },
    reply: ['Token'],
  },
  {
    id: 'getStatus',
    route: ['get', STATUS_PATH],
    tag: 'Server',
    summary: 'See the load of each pool',
    description: FOR_ADMINS,
    reply: ['ClusterStatus'],
  },
  {
    id: 'getOpenApi',
    route: ['get', OPENAPI_PATH],
    tag: 'Server',
    summary: 'Get this document',
    reply: ['application/json'],
    isOpen: true,
  },
  {
    id: 'getHealth',
    route: ['get', '/healthz'],
    tag: 'Server',
    summary: 'See that the process answers',
    reply: ['Health'],
    isOpen: true,
  },
  {
    id: 'getReadiness',
    route: ['get', '/readyz'],
    tag: 'Server',
    summary: 'See whether it can accept a query',
    reply: ['Health'],
    isOpen: true,
  },
  {
    id: 'getMetrics',
    route: ['get', '/metrics'],
    tag: 'Server',
    summary: 'Get metrics for Prometheus',
    reply: ['text/plain'],
    isOpen: true,
  },
];
