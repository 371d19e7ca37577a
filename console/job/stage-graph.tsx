import type { VNode } from 'preact';
import { useId, useMemo } from 'preact/hooks';
import { formatCount } from '../../lib/basics/sizes.js';
import { formatDuration } from '../format.js';
import { useReading } from '../ui/use-reading.js';
import type { StageFacts } from './stage-facts.js';
import { CARD, layOutStages } from './stage-layout.js';

const NARROW = '(max-width: 760px)';
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumFractionDigits: 1 });

export function StageGraph({ stages }: { stages: readonly StageFacts[] }): VNode {
  const arrow = useId();
  const isUpright = useReading('resize', () => matchMedia(NARROW).matches);
  const sources = stages.map((stage) => stage.sources);
  const { width, height, corners, edges } = useMemo(
    () => layOutStages(sources, isUpright),
    [JSON.stringify(sources), isUpright],
  );
  const px = (length = 0): string => `${length}px`;
  return (
    <div class="scroller graph" tabIndex={0} role="group" aria-label="Stage graph">
      <div style={{ width: px(width), height: px(height) }}>
        <svg width={width} height={height} aria-hidden>
          <marker id={arrow} viewBox="0 0 8 8" refX={8} refY={4} markerWidth={6} markerHeight={6} orient="auto">
            <path d="M0 0 8 4 0 8z" />
          </marker>
          {edges.map(({ from, to, path }) => (
            <path key={`${from} ${to}`} class="edge" d={path} marker-end={`url(#${arrow})`} />
          ))}
        </svg>
        {stages.map((stage, position) => (
          <article
            key={position}
            class={`stage ${stage.state}`}
            aria-label={`Stage ${stage.id}`}
            style={{
              left: px(corners[position]?.x),
              top: px(corners[position]?.y),
              width: px(CARD.width),
              height: px(CARD.height),
            }}
          >
            <StageCard stage={stage} />
          </article>
        ))}
      </div>
    </div>
  );
}

function StageCard({ stage }: { stage: StageFacts }): VNode {
  const { id, state, steps, tables, tasks, tasksDone, rowsIn, rowsOut, skew, retryCount } = stage;
  const tableNames = tables.map((table) => table.split('.').slice(2).join('.')).join(', ');
  return (
    <>
      <div class="row spread">
        <strong>Stage {id}</strong>
        <span class="muted">
          {state !== 'done' && `${state} · `}
          {formatDuration(stage.ms)}
        </span>
      </div>
      <p class="steps" title={[steps.join(', '), ...tables].join('\n')}>
        {tableNames && <b>{tableNames}: </b>}
        {steps.join(', ') || 'pass rows on'}
      </p>
      <progress value={state === 'done' ? 1 : tasksDone / Math.max(1, tasks)} aria-hidden />
      <p>
        {compact.format(rowsIn)} → {compact.format(rowsOut)} rows
      </p>
      <p class="muted">
        {tasksDone}/{formatCount(tasks, 'task')}
        {skew && <span class={stage.isSkewed ? 'alarm' : ''}> · skew {skew}</span>}
        {retryCount > 0 && <span class="alarm"> · {retryCount} retried</span>}
      </p>
    </>
  );
}
