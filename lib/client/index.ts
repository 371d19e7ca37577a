export { type ErrorCode, NunatakError } from '../errors.js';
export type { DownloadFormat, Job, JobApi, JobFilter, JobList, JobState, JobStats } from '../protocol/job.js';
export type { JobSummary, Page, QueryRequest, StageStats } from '../protocol/job.js';
export { type ClientOptions, type LoadOptions, type LoadSource, NunatakClient, type QueryOptions } from './client.js';
export { QueryResult, type Value } from './query-result.js';
export { pagesOf, runQuery, type RunOptions, type SucceededJob } from './run-query.js';
