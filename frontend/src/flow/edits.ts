/** Every change to the flow on screen. Each is one step to undo. */

import * as json from "../json";
import { edit, textOf, unsaved, useDocuments } from "../state/documents";
import { currentLevel, select, useEditor } from "../state/editor";
import { complain } from "../state/notices";
import { renameInFlow } from "../state/renaming";
import { type Direction, travel } from "../state/travel";
import type { NodeKind } from "../types";
import { ANY, CONTROL, portOf } from "./cards";
import { useDrawing } from "./drawing";
import { arrange, type Point, type Positions, writePositions } from "./layout";
import { type FlowEdge, type FlowNode, flowOf, layoutFileOf } from "./model";

const PASTE_OFFSET = 32;

const drawing = useDrawing.getState;

/** `others` are texts that change in the same step. If the flow's is one, it is rewritten further. */
function change(
  rewrite: (text: string) => string,
  moved?: Positions,
  gesture?: string,
  others: Record<string, string> = {},
): void {
  if (useEditor.getState().project?.readOnly || !drawing().flow.readable) return;
  const { file } = currentLevel();
  const text = rewrite(others[file] ?? textOf(file));
  const texts = { ...others, [file]: text };
  if (moved) {
    const { nodes } = flowOf(text);
    const all = [...drawing().positions, ...moved].filter(([id]) => nodes.has(id));
    const layout = layoutFileOf(file);
    texts[layout] = writePositions(textOf(layout), new Map(all));
  }
  edit(texts, gesture);
}

export async function undo(direction: Direction): Promise<void> {
  await travel(currentLevel().file, direction);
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

const historyOf = (node: FlowNode) => json.asString(json.asFields(node.fields.config).history);
/** Such a node's conversation lies under its id. */
const hasUnnamedHistory = (node: FlowNode) => node.type === "Prompt_Builder" && !historyOf(node);

/** A history's name is taken too, or a new Prompt_Builder would join that conversation unasked. */
function takenIds(): Set<string> {
  const nodes = [...drawing().flow.nodes.values()];
  return new Set([...nodes.map((node) => node.id), ...nodes.map(historyOf)]);
}

export function addNode(kind: NodeKind, at: Point): void {
  const id = freeId(kind.name.toLowerCase().replace(/\W+/g, "_"), takenIds());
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

/** Gives nodes new ids, in their edges and wherever else the flow's structure names them. */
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
  return json.replaceStrings(text, changes);
}

/** Makes the templates and conditions of pasted nodes read their own copies. */
function withCopiedKeys(text: string, ids: ReadonlyMap<string, string>): string {
  return text.replace(
    /(?<=(?:\{\{\s*|\{% *(?:if|for \w+ in) +|"ref"\s*:\s*")nodes\.)[^.\s"}]+/g,
    (old) => JSON.stringify(ids.get(old) ?? "").slice(1, -1) || old,
  );
}

/** Whether anything may rest on an id: a node had it when the flow was saved, or an edit names it. */
function isInUse(id: string, file: string, renamedFlow: string): boolean {
  const others = unsaved().filter(([path]) => path !== file && path !== layoutFileOf(file));
  const saved = useDocuments.getState().open.get(file)?.saved ?? "";
  const words = [saved, renamedFlow, ...others.map(([, { text }]) => text)].join(" ");
  return /[^\w-]/.test(id) || words.split(/[^\w-]+/).includes(id);
}

export async function renameNode(old: string, id: string): Promise<void> {
  if (!id || id === old) return;
  if (drawing().flow.nodes.has(id)) return complain(`Another node has the id '${id}'.`);
  const { file } = currentLevel();
  await renameInFlow({ file, node: old, port: null, to: id }, (texts) => {
    const card = drawing().cards.get(old);
    if (!card || currentLevel().file !== file) return;
    const rewrite = (text: string) => {
      const renamed = withNewIds(text, new Map([[old, id]]));
      // A conversation must neither be left behind, nor join one that has the new id as its name.
      const needsName =
        hasUnnamedHistory(card.node) && (isInUse(old, file, renamed) || takenIds().has(id));
      const path = ["nodes", card.node.index, "config", "history"];
      return needsName ? json.set(renamed, path, old) : renamed;
    };
    const position = drawing().positions.get(old) ?? { x: 0, y: 0 };
    const wasSelected = useEditor.getState().selection.nodes.has(old);
    change(rewrite, new Map([[id, position]]), undefined, texts);
    if (wasSelected) select([id]);
  });
}

/** The edges that leave a Router's branch, or null if another branch has its name too. */
function edgesOfBranch(node: FlowNode, name: string): FlowEdge[] | null {
  const config = json.asFields(node.fields.config);
  const names = json.asList(config.conditions).map((each) => json.asFields(each).output);
  if ([...names, config.default].filter((each) => each === name).length !== 1) return null;
  return drawing().flow.edges.filter((edge) => edge.source === node.id && edge.sourcePort === name);
}

/** Removes what is at `path`, which is a Router's branch or its name, and the branch's edges. */
export function removeBranch(node: FlowNode, path: json.Path, name: string): void {
  const lost = new Set(edgesOfBranch(node, name)?.map((edge) => edge.index));
  change((text) => json.removeAt(json.set(text, path, undefined), ["edges"], lost));
}

/** Renames a Router's branch at `path`. What refers to it follows, unless another keeps the name. */
export async function renameBranch(node: FlowNode, path: json.Path, old: string, name: string) {
  if (!name) return removeBranch(node, path, old);
  if (!edgesOfBranch(node, old)) return change((text) => json.set(text, path, name));
  const { file } = currentLevel();
  await renameInFlow({ file, node: node.id, port: old, to: name }, (texts) => {
    if (currentLevel().file !== file) return;
    const ports = (edgesOfBranch(node, old) ?? []).map((edge): [json.Path, string] => [
      ["edges", edge.index, "sourcePort"],
      name,
    ]);
    // An edge with no targetPort delivers under its source port's name.
    const unnamed = (edgesOfBranch(node, old) ?? []).filter((edge) => !edge.fields.targetPort);
    const rewrite = (text: string) =>
      unnamed.reduce(
        (soFar, { index }) => json.set(soFar, ["edges", index, "targetPort"], old),
        json.replaceStrings(json.set(text, path, name), ports),
      );
    change(rewrite, undefined, undefined, texts);
  });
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
  const taken = takenIds();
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
  const histories = [...copied.nodes.values()].flatMap((node): [json.Path, string][] => {
    const owner = copied.nodes.get(historyOf(node));
    const id = owner && hasUnnamedHistory(owner) && ids.get(owner.id);
    return id ? [[["nodes", node.index, "config", "history"], id]] : [];
  });
  const renamed = withNewIds(json.replaceStrings(clip, histories), ids);
  const { nodes, edges } = flowOf(withCopiedKeys(renamed, ids));
  const fieldsOf = (part: { fields: json.Fields }) => part.fields;
  change((text) => {
    const withNodes = json.append(text, ["nodes"], [...nodes.values()].map(fieldsOf));
    return json.append(withNodes, ["edges"], edges.map(fieldsOf), true);
  }, moved);
  select(ids.values());
}
