import { useReactFlow } from "@xyflow/react";
import { useState } from "react";
import { reveal, scopeOf, useEditor, useLevel, useProject } from "../state/editor";
import type { NodeKind } from "../types";
import { WIDTH } from "./cards";
import { useDrawing } from "./drawing";
import { addNode } from "./edits";
import { KindIcon } from "./KindIcon";
import type { Point } from "./layout";

export const DRAGGED_KIND = "application/x-agenarc-kind";
const SPACING = { x: WIDTH + 56, y: 160 };
const MOST_FOUND = 20;

/** `wanted`, or the first place below it that no node covers. */
function freeSpot(wanted: Point): Point {
  const taken = [...useDrawing.getState().positions.values()];
  const spot = { ...wanted };
  const covers = ({ x, y }: Point) =>
    Math.abs(x - spot.x) < WIDTH && Math.abs(y - spot.y) < SPACING.y;
  while (taken.some(covers)) spot.y += SPACING.y;
  return spot;
}

function show(node: string): void {
  reveal(scopeOf(useEditor.getState().trail), node, "settings");
}

export function Palette() {
  const { kinds } = useLevel();
  const { readOnly } = useProject();
  const cards = useDrawing((state) => state.cards);
  const { getViewport } = useReactFlow();
  const [query, setQuery] = useState("");
  const matches = (text: string) => text.toLowerCase().includes(query.trim().toLowerCase());
  const groups = Map.groupBy(
    kinds.filter((kind) => matches(`${kind.name} ${kind.description}`)),
    (kind) => kind.group,
  );
  const found = query.trim()
    ? [...cards.values()].filter(({ node }) => matches(`${node.label} ${node.id}`))
    : [];

  const add = (kind: NodeKind) => {
    const selected = () => [...useEditor.getState().selection.nodes][0] ?? "";
    const after = useDrawing.getState().positions.get(selected());
    const { x, y, zoom } = getViewport();
    const corner = { x: (32 - x) / zoom, y: (64 - y) / zoom };
    addNode(kind, freeSpot(after ? { x: after.x + SPACING.x, y: after.y } : corner));
    show(selected());
  };

  return (
    <div className="palette scroll">
      <input
        type="search"
        placeholder="Find a node"
        aria-label="Find a node"
        value={query}
        onChange={(event) => setQuery(event.target.value)}
      />
      {found.length > 0 && <h3>In this flow</h3>}
      {found.slice(0, MOST_FOUND).map(({ node, kind }) => (
        <button type="button" key={node.id} className="item" onClick={() => show(node.id)}>
          <KindIcon kind={kind} />
          <span>{node.label}</span>
        </button>
      ))}
      {[...groups].map(([group, members]) => (
        <section key={group}>
          <h3>{group}</h3>
          {members.map((kind) => (
            <button
              type="button"
              key={kind.name}
              className="item"
              title={kind.description}
              disabled={readOnly}
              draggable={!readOnly}
              onDragStart={(event) => event.dataTransfer.setData(DRAGGED_KIND, kind.name)}
              onClick={() => add(kind)}
            >
              <KindIcon kind={kind} />
              <span>{kind.name}</span>
            </button>
          ))}
        </section>
      ))}
      {!groups.size && !found.length && <p className="hint">Nothing matches.</p>}
    </div>
  );
}
