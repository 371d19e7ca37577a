import { Graph, layout } from '@dagrejs/dagre';

export const CARD = { width: 212, height: 132 } as const;

interface Point {
  readonly x: number;
  readonly y: number;
}

export interface StageLayout {
  readonly width: number;
  readonly height: number;
  /** The upper left corner of each stage's card. */
  readonly corners: readonly Point[];
  readonly edges: readonly { readonly from: number; readonly to: number; readonly path: string }[];
}

/** `sources` has, for each stage, the positions of its inputs. */
export function layOutStages(sources: readonly (readonly number[])[], isUpright: boolean): StageLayout {
  const graph = new Graph<
    { width?: number; height?: number } & object,
    Partial<Point> & typeof CARD,
    { points?: Point[] }
  >();
  graph.setGraph({ rankdir: isUpright ? 'TB' : 'LR', nodesep: 16, ranksep: 36, marginx: 14, marginy: 14 } as object);
  const pairs = sources.flatMap((own, to) => own.map((from) => ({ from, to })));
  sources.forEach((_, position) => graph.setNode(`${position}`, { ...CARD }));
  for (const { from, to } of pairs) graph.setEdge(`${from}`, `${to}`, {});
  layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    corners: sources.map((_, position) => {
      const { x = 0, y = 0 } = graph.node(`${position}`);
      return { x: x - CARD.width / 2, y: y - CARD.height / 2 };
    }),
    edges: pairs.map(({ from, to }) => {
      const { points = [] } = graph.edge(`${from}`, `${to}`);
      return { from, to, path: `M${points.map(({ x, y }) => `${x} ${y}`).join('L')}` };
    }),
  };
}
