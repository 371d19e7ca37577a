/**
 * A scan is streamed when no task can be given all of it: its files are still being found, or are too many, or would not fit
 * a leaf's mirror. Its stage gets tasks as files come, and so no rule may have it read whole or by ranges.
 */
import { sum } from '../basics/collections.js';
import { inputsOf, type Plan, sourcesOf } from '../sql/plan.js';
import { type Facts, factsOf, type ScanFacts } from './facts.js';
import { flowingInputs } from './large-pipeline.js';

/** A task's SQL names each of its files, and the planner holds them all. */
export const MOST_HELD_FILES = 4096;
/** How long leaves are kept waiting for more files, once some have been found. */
export const PATIENCE_MS = 250;
/** A task makes all its files ready before it runs, which is wasted where a LIMIT needs only the first. */
const FEW_FILES = 16;
const FEW_REMOTE_BYTES = 1024 * 1024;

export function hasStreamedScan(plan: Plan, facts: Pick<Facts, 'scans'>): boolean {
  return sourcesOf(plan).some((source) => source.kind === 'scan' && factsOf(facts, source).isStreamed);
}

/** The scans whose rows flow straight to a LIMIT that takes the first that come. */
export function limitedScans(root: Plan): Set<number> {
  const visit = (node: Plan, isLimited: boolean): number[] => {
    if (node.kind === 'scan') return isLimited ? [node.id] : [];
    if (node.kind === 'limit') return visit(node.input, node.order.length === 0 && node.count !== undefined);
    const limited = isLimited ? flowingInputs(node) : [];
    return inputsOf(node).flatMap((input) => visit(input, limited.includes(input)));
  };
  return new Set(visit(root, false));
}

/** One task may read all the scans that are not streamed, so together they may fill only a part of its leaf's mirror. */
export function markStreamed(
  scans: ReadonlyMap<number, ScanFacts>,
  limited: ReadonlySet<number>,
  mirrorBytes: number,
): Map<number, ScanFacts> {
  const marked = new Map<number, ScanFacts>();
  const held: ScanFacts[] = [];
  for (const [id, scan] of [...scans].sort(([, a], [, b]) => a.remoteBytes - b.remoteBytes)) {
    const isStreamed =
      scan.isUpperBound ||
      scan.files > (limited.has(id) ? FEW_FILES : MOST_HELD_FILES) ||
      (limited.has(id) && scan.remoteBytes > FEW_REMOTE_BYTES) ||
      sum([...held, scan], ({ remoteBytes }) => remoteBytes) > mirrorBytes / 4;
    if (!isStreamed) held.push(scan);
    marked.set(id, { ...scan, isStreamed });
  }
  return marked;
}
