/** Every change to the flow on screen. Each is one step to undo. */

import * as json from "../json";
import { edit, textOf, travel } from "../state/documents";
import { currentLevel, select, useEditor } from "../state/editor";
import { complain } from "../state/notices";
import type { NodeKind } from "../types";
import { ANY, CONTROL, portOf } from "./cards";
import { useDrawing } from "./drawing";
import { arrange, type Point, type Positions, writePositions } from "./layout";
import { type FlowNode, flowOf, layoutFileOf } from "./model";

const PASTE_OFFSET = 32;

const drawing = useDrawing.getState;

function change(rewrite: (text: string) => string, moved?: Positions, gesture?: string): void {
  if (useEditor.getState().project?.readOnly || !drawing().flow.readable) return;
  const { file } = currentLevel();
  const text = rewrite(textOf(file));
  const texts = { [file]: text };
  if (moved) {
    const { nodes } = flowOf(text);
    const all = [...drawing().positions, ...moved].filter(([id]) => nodes.has(id));
    const layout = layoutFileOf(file);
    texts[layout] = writePositions(textOf(layout), new Map(all));
  }
  edit(file, texts, gesture);
}

export function undo(direction: "past" | "future"): void {
  travel(currentLevel().file, direction);
  select(useEditor.getState().selection.nodes);
}

/** An object that is left empty goes too, so that setting and clearing a field leaves no trace. */
export function setValue(path: json.Path, value: unknown): void {
  const rewrite = (before: string) => {
    const text = json.set(before, path, value);
    const above = path.slice(0, -1);
    if (value !== undefined || typeof above.at(-1) !== "string") return text;
    const parent = above.reduce<unknown>(
      (at, key) => (at as json.Fields)?.[key],
      flowOf(text).fields,
    );
    return json.asText(parent) === "{}" ? json.set(text, above, undefined) : text;
  };
  change(rewrite, undefined, path.join("/"));
}

export const moveNodes = (moved: Positions, gesture?: string) =>
  change((text) => text, moved, gesture);

export const tidy = () => moveNodes(arrange([...drawing().cards.values()], drawing().flow.edges));

function freeId(wanted: string, taken: { has(id: string): boolean }): string {
  const stem = wanted.replace(/_\d+$/, "");
  let id = wanted;
  for (let number = 2; taken.has(id); number++) id = `${stem}_${number}`;
  return id;
}

export function addNode(kind: NodeKind, at: Point): void {
  const id = freeId(kind.name.toLowerCase().replace(/\W+/g, "_"), drawing().flow.nodes);
  const config = Object.keys(kind.config).length ? kind.config : undefined;
  const node = { id, type: kind.type, label: kind.name.replaceAll("_", " "), config };
  change((text) => json.append(text, ["nodes"], [node]), new Map([[id, at]]));
  select([id]);
  useEditor.setState({ inspectorTab: "settings" });
}

export interface Link {
  source: string;
  target: string;
  sourceHandle?: string | null;
  targetHandle?: string | null;
}

/** The edge that a drag between two handles stands for, or null if there is none to add. */
export function edgeFor({ source, target, sourceHandle, targetHandle }: Link): json.Fields | null {
  const [from, to] = [sourceHandle ?? "", targetHandle ?? ""];
  if ((from === CONTROL) !== (to === CONTROL)) return null;
  const sourcePort = from === ANY ? "result" : portOf(from);
  const targetPort = portOf(to);
  const exists = drawing().flow.edges.some(
    (edge) =>
      edge.source === source &&
      edge.target === target &&
      edge.sourcePort === sourcePort &&
      edge.targetPort === (targetPort || sourcePort),
  );
  if (exists) return null;
  return {
    source,
    sourcePort: sourcePort || undefined,
    target,
    targetPort: targetPort || undefined,
  };
}

export function connect(link: Link): void {
  const edge = edgeFor(link);
  if (!edge) return;
  change((text) => json.append(text, ["edges"], [edge], true));
  // Its port has a made-up name, which the inspector can change.
  const isNewInput = link.targetHandle === ANY && !drawing().cards.get(link.target)?.ports.joins;
  if (link.sourceHandle === ANY || isNewInput) select([], [drawing().flow.edges.length - 1]);
}

export function removeSelection(): void {
  const { nodes, edges } = useEditor.getState().selection;
  const { flow } = drawing();
  const lostNodes = [...flow.nodes.values()].filter((node) => nodes.has(node.id));
  const lostEdges = flow.edges.filter(
    (edge) => edges.has(edge.index) || nodes.has(edge.source) || nodes.has(edge.target),
  );
  const indexes = (parts: { index: number }[]) => new Set(parts.map((part) => part.index));
  change((text) =>
    json.removeAt(
      json.removeAt(text, ["nodes"], indexes(lostNodes)),
      ["edges"],
      indexes(lostEdges),
    ),
  );
  select([]);
}

/** Makes whatever names a node in this text, templates and conditions too, use its new id. */
function withNewIds(text: string, ids: ReadonlyMap<string, string>): string {
  const { edges, nodes, fields } = flowOf(text);
  const renamed = (value: unknown) => ids.get(json.asString(value));
  const places: [json.Path, unknown][] = [[["errorNode"], fields.errorNode]];
  for (const { index, source, target } of edges) {
    places.push([["edges", index, "source"], source], [["edges", index, "target"], target]);
  }
  for (const { index, id, fields: node } of nodes.values()) {
    const fallback = json.asFields(node.errorHandling).fallbackNode;
    places.push([["nodes", index, "id"], id]);
    places.push([["nodes", index, "errorHandling", "fallbackNode"], fallback]);
  }
  const changes = places.flatMap(([path, old]): [json.Path, string][] => {
    const id = renamed(old);
    return id ? [[path, id]] : [];
  });
  return json
    .replaceStrings(text, changes)
    .replace(
      /(?<=(?:\{\{\s*|\{% *(?:if|for \w+ in) +|"ref"\s*:\s*")nodes\.)[^.\s"}]+/g,
      (old) => JSON.stringify(ids.get(old) ?? "").slice(1, -1) || old,
    );
}

export function renameNode(old: string, id: string): void {
  if (!id || id === old) return;
  if (drawing().flow.nodes.has(id)) {
    complain(`Another node has the id '${id}'.`);
    return;
  }
  const position = drawing().positions.get(old) ?? { x: 0, y: 0 };
  change((text) => withNewIds(text, new Map([[old, id]])), new Map([[id, position]]));
  select([id]);
}

/** Renames a Router's branch at `path`. Its edges follow, unless another branch keeps the name. */
export function renameBranch(node: FlowNode, path: json.Path, old: string, name: string): void {
  const config = json.asFields(node.fields.config);
  const names = json.asList(config.conditions).map((each) => json.asFields(each).output);
  const follows = name && [...names, config.default].filter((each) => each === old).length === 1;
  const changes = drawing()
    .flow.edges.filter((edge) => follows && edge.source === node.id && edge.sourcePort === old)
    .map((edge): [json.Path, string] => [["edges", edge.index, "sourcePort"], name]);
  change((text) => json.replaceStrings(json.set(text, path, name || undefined), changes));
}

/** The selected nodes and the edges between them, as text for the clipboard. */
export function copySelection(): string | null {
  const { nodes: ids } = useEditor.getState().selection;
  const { flow, positions } = drawing();
  const nodes = [...flow.nodes.values()].filter((node) => ids.has(node.id));
  const edges = flow.edges.filter((edge) => ids.has(edge.source) && ids.has(edge.target));
  const clip = {
    nodes: nodes.map((node) => node.fields),
    edges: edges.map((edge) => edge.fields),
    positions: nodes.map((node) => positions.get(node.id)),
  };
  return nodes.length ? json.asText(clip, 2) : null;
}

export function paste(clip: string): void {
  const copied = flowOf(clip);
  if (!copied.nodes.size) return;
  const taken = new Set(drawing().flow.nodes.keys());
  const occupied = [...drawing().positions.values()];
  const [ids, moved] = [new Map<string, string>(), new Map<string, Point>()];
  let offset = 0;
  for (const node of copied.nodes.values()) {
    const id = freeId(node.id, taken);
    taken.add(id);
    ids.set(node.id, id);
    const { x, y } = json.asFields(json.asList(copied.fields.positions)[node.index]);
    if (typeof x !== "number" || typeof y !== "number") continue;
    const covers = (other: Point) => Math.hypot(other.x - x - offset, other.y - y - offset) < 2;
    while (!moved.size && occupied.some(covers)) offset += PASTE_OFFSET;
    moved.set(id, { x: x + offset, y: y + offset });
  }
  const { nodes, edges } = flowOf(withNewIds(clip, ids));
  const fieldsOf = (part: { fields: json.Fields }) => part.fields;
  change((text) => {
    const withNodes = json.append(text, ["nodes"], [...nodes.values()].map(fieldsOf));
    return json.append(withNodes, ["edges"], edges.map(fieldsOf), true);
  }, moved);
  select(ids.values());
}
