/** The drawing as React Flow's nodes and edges. */

import { asString } from "../json";
import type { Problem } from "../types";
import { handlesOf, WIDTH } from "./cards";
import type { Drawing } from "./drawing";
import type { FlowEdge } from "./model";
import { type CardNode, handleBounds } from "./NodeCard";
import type { WireEdge } from "./Wire";

const LANE_GAP = 22;

export function nodesOf({ cards, positions }: Drawing): CardNode[] {
  return [...cards].map(([id, card]) => {
    const size = { width: WIDTH, height: card.height };
    return {
      id,
      type: "card",
      position: positions.get(id) ?? { x: 0, y: 0 },
      data: { card },
      handles: handleBounds(card),
      ariaLabel: card.node.label,
      measured: size,
      ...size,
    };
  });
}

/** A control edge goes back over the nodes between its ends, and a data edge under them. */
function laneOf(edge: FlowEdge, { cards, positions }: Drawing): number | undefined {
  const [from, to] = [positions.get(edge.source), positions.get(edge.target)];
  if (!from || !to || from.x + WIDTH <= to.x) return undefined;
  const heightOf = (id: string) => cards.get(id)?.height ?? 0;
  const [fromEnd, toEnd] = [from.y + heightOf(edge.source), to.y + heightOf(edge.target)];
  let [top, bottom] = [Math.min(from.y, to.y), Math.max(fromEnd, toEnd)];
  const isWrap = to.y > fromEnd + LANE_GAP;
  if (isWrap) return (fromEnd + to.y) / 2;
  const [bandTop, bandBottom] = [top - LANE_GAP * 2, bottom + LANE_GAP * 2];
  for (const [id, { x, y }] of positions) {
    const inTheWay = x + WIDTH >= to.x && x <= from.x + WIDTH && y < bandBottom;
    if (!inTheWay || y + heightOf(id) < bandTop) continue;
    [top, bottom] = [Math.min(top, y), Math.max(bottom, y + heightOf(id))];
  }
  const clearance = LANE_GAP + (edge.index % 3) * 6;
  return edge.sourcePort ? bottom + clearance : top - clearance;
}

export function edgesOf(drawing: Drawing, problems: Problem[]): WireEdge[] {
  const own = problems.filter((problem) => problem.file === null);
  const byEdge = Map.groupBy(own, (problem) => problem.edge);
  return drawing.flow.edges.flatMap((edge) => {
    const [from, to] = [drawing.cards.get(edge.source), drawing.cards.get(edge.target)];
    if (!from || !to) return [];
    const [sourceHandle, targetHandle] = handlesOf(edge, to);
    const problem = byEdge.get(edge.index)?.[0]?.severity;
    return {
      id: String(edge.index),
      type: "wire",
      source: edge.source,
      target: edge.target,
      sourceHandle,
      targetHandle,
      label: asString(edge.fields.label) || undefined,
      data: { edge, routes: from.ports.routes, lane: laneOf(edge, drawing), problem },
    };
  });
}
