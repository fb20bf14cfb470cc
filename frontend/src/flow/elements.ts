/** The drawing as React Flow's nodes and edges. */

import { asString } from "../json";
import type { Problem } from "../types";
import { handlesOf, WIDTH } from "./cards";
import type { Drawing } from "./drawing";
import type { Point } from "./layout";
import type { FlowEdge } from "./model";
import { type CardNode, HANDLE, handleBounds } from "./NodeCard";
import { laneBetween } from "./routes";
import type { WireEdge } from "./Wire";

// Each edge looks at every card, on every edit.
const MOST_TO_AVOID = 200;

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

function centreOf(node: CardNode, type: "source" | "target", id: string): Point {
  const { x = 0, y = 0 } = node.handles?.find((each) => each.type === type && each.id === id) ?? {};
  return { x: node.position.x + x + HANDLE / 2, y: node.position.y + y + HANDLE / 2 };
}

export function edgesOf(nodes: CardNode[], edges: FlowEdge[], problems: Problem[]): WireEdge[] {
  const own = problems.filter((problem) => problem.file === null);
  const byEdge = Map.groupBy(own, (problem) => problem.edge);
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const boxes = nodes.map(({ position, data }) => ({ ...position, height: data.card.height }));
  return edges.flatMap((edge) => {
    const [from, to] = [byId.get(edge.source), byId.get(edge.target)];
    if (!from || !to) return [];
    const [sourceHandle, targetHandle] = handlesOf(edge, to.data.card);
    const start = centreOf(from, "source", sourceHandle);
    const end = centreOf(to, "target", targetHandle);
    const isRouted = nodes.length <= MOST_TO_AVOID || end.x < start.x;
    return {
      id: String(edge.index),
      type: "wire",
      source: edge.source,
      target: edge.target,
      sourceHandle,
      targetHandle,
      label: asString(edge.fields.label) || undefined,
      data: {
        edge,
        routes: from.data.card.ports.routes,
        onlyWaits: !edge.sourcePort && to.data.card.node.type === "Trigger",
        lane: isRouted ? laneBetween(start, end, boxes, (edge.index % 3) * 5) : undefined,
        problem: byEdge.get(edge.index)?.[0]?.severity,
      },
    };
  });
}
