/** Where nodes are: as the layout file remembers them, or else as dagre places them. */

import { Graph, layout } from "@dagrejs/dagre";
import { asFields, asList, tryParse } from "../json";
import { type Card, WIDTH } from "./cards";
import type { FlowEdge } from "./model";

export interface Point {
  x: number;
  y: number;
}
export type Positions = Map<string, Point>;

const VERSION = 1;
const GAP = { x: 56, y: 28 };
// dagre recurses along chains, and its time grows faster than the flow does.
const MOST_FOR_BEST_RANKS = 150;
const MOST_FOR_DAGRE = 1500;

export function readPositions(text: string): Positions {
  const positions: Positions = new Map();
  try {
    for (const [id, point] of Object.entries(asFields(JSON.parse(text).positions))) {
      const [x, y] = asList(point);
      if (typeof x === "number" && typeof y === "number") positions.set(id, { x, y });
    }
  } catch {
    // With no usable layout file, the flow is laid out anew.
  }
  return positions;
}

/** One node to a line, so that moving one makes a one-line diff. `old`'s other keys stay. */
export function writePositions(old: string, positions: Positions): string {
  const others = Object.entries({ version: VERSION, ...asFields(tryParse(old)) })
    .filter(([key]) => key !== "positions")
    .map(([key, value]) => `  ${JSON.stringify(key)}: ${JSON.stringify(value)},\n`);
  const lines = [...positions].map(
    ([id, { x, y }]) => `    ${JSON.stringify(id)}: [${Math.round(x)}, ${Math.round(y)}]`,
  );
  return `{\n${others.join("")}  "positions": {\n${lines.join(",\n")}\n  }\n}\n`;
}

function inGrid(cards: Card[]): Positions {
  const columns = Math.ceil(Math.sqrt(cards.length));
  const height = cards.reduce((tallest, card) => Math.max(tallest, card.height), 0) + GAP.y;
  return new Map(
    cards.map(({ node }, at) => [
      node.id,
      { x: (at % columns) * (WIDTH + GAP.x), y: Math.floor(at / columns) * height },
    ]),
  );
}

/** Left to right, in the order in which values travel. */
export function arrange(cards: Card[], edges: FlowEdge[]): Positions {
  if (cards.length > MOST_FOR_DAGRE) return inGrid(cards);
  const graph = new Graph();
  const ranker = cards.length > MOST_FOR_BEST_RANKS ? "tight-tree" : "network-simplex";
  graph.setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y, ranker });
  // dagre keeps nodes in plain objects, where an id such as "constructor" would not be safe.
  const names = new Map(cards.map((card, at) => [card.node.id, `n${at}`]));
  const triggers = new Set(cards.filter((c) => c.node.type === "Trigger").map((c) => c.node.id));
  for (const [at, { height }] of cards.entries()) graph.setNode(`n${at}`, { width: WIDTH, height });
  for (const edge of edges) {
    const [from, to] = [names.get(edge.source), names.get(edge.target)];
    if (from && to && from !== to && !triggers.has(edge.target)) graph.setEdge(from, to, {});
  }
  layout(graph);
  return new Map(
    cards.map(({ node, height }, at) => {
      const { x, y } = graph.node(`n${at}`);
      // dagre puts later siblings higher, so its result is turned over.
      return [node.id, { x: x - WIDTH / 2, y: (graph.graph().height ?? 0) - y - height / 2 }];
    }),
  );
}

/** A position for every card. Those that `known` lacks are arranged below the others. */
export function place(cards: Card[], edges: FlowEdge[], known: Positions): Positions {
  const positions: Positions = new Map();
  let [left, bottom] = [Infinity, -Infinity];
  for (const { node, height } of cards) {
    const point = known.get(node.id);
    if (!point) continue;
    positions.set(node.id, point);
    [left, bottom] = [Math.min(left, point.x), Math.max(bottom, point.y + height + GAP.y)];
  }
  const unplaced = cards.filter((card) => !known.has(card.node.id));
  const corner = positions.size ? { x: left, y: bottom } : { x: 0, y: 0 };
  for (const [id, { x, y }] of unplaced.length ? arrange(unplaced, edges) : []) {
    positions.set(id, { x: corner.x + x, y: corner.y + y });
  }
  return positions;
}
