import { unique } from '../../basics/collections.js';
import { nodesOf, type Plan } from '../../sql/plan.js';
import { type Facts, factsOf, type ScanFacts } from '../facts.js';
import type { Stage } from '../stage.js';

/** What a stage is for, in few words. It quotes nothing of the query, so that it stays short. */
export interface StagePurpose {
  /** The stages whose output it needs. */
  readonly inputs: readonly number[];
  /** Each kind of step once, the first first. */
  readonly steps: readonly string[];
  /** The full names of those that it scans. */
  readonly tables: readonly string[];
}

export function purposeOf({ plan, ranges, samples, isSummary }: Stage, facts: Pick<Facts, 'scans'>): StagePurpose {
  const nodes = nodesOf(plan);
  const read = nodes.flatMap((node) => (node.kind === 'stageRead' ? [node.stage] : []));
  const tables = nodes.flatMap((node) => (node.kind === 'scan' ? [factsOf(facts, node).table] : []));
  const steps = unique(nodes.flatMap((node) => stepOf(node) ?? []));
  return {
    inputs: unique(ranges ? [...read, ranges.sample.id] : read),
    steps: [...steps, ...(isSummary ? ['runtime filter'] : samples ? ['sample of sort keys'] : [])],
    tables: unique(tables.map(tableLabel)),
  };
}

export function tableLabel({ name }: Pick<ScanFacts['table'], 'name'>): string {
  return `${name.catalog}.${name.schema}.${name.name}`;
}

export function aggregatePhase({ calls }: Plan & { kind: 'aggregate' }): 'partial' | 'merge' | undefined {
  if (calls.some(({ expression }) => expression.exportState)) return 'partial';
  return calls.some(({ expression }) => expression.name === 'combine_aggr') ? 'merge' : undefined;
}

function stepOf(node: Plan): string | undefined {
  switch (node.kind) {
    case 'stageRead':
    case 'values':
    case 'project':
    case 'with':
    case 'reference':
      return undefined;
    case 'aggregate':
      return `${aggregatePhase(node) ?? ''} aggregate`.trim();
    case 'limit':
      return node.order.length > 0 ? 'top' : 'limit';
    case 'computedLimit':
      return 'limit';
    case 'setOperation':
      return node.operator.toLowerCase();
    case 'recursive':
      return 'recursion';
    default:
      return node.kind;
  }
}
