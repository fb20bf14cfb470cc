/** A flow's text as something to draw. The text may be anything that a person could have typed. */

import { asFields, asList, asString, type Fields, isFields, tryParse } from "../json";
import type { NodeKind } from "../types";

export const BLANK_FLOW = '{\n  "version": "1.0.0",\n  "nodes": [],\n  "edges": []\n}\n';
export const LAYOUT_SUFFIX = ".layout.json";
export const layoutFileOf = (flowFile: string) => flowFile.replace(/\.json$/i, "") + LAYOUT_SUFFIX;

export interface FlowNode {
  /** Its position in the file's list. */
  index: number;
  id: string;
  type: string;
  label: string;
  fields: Fields;
}

export interface FlowEdge {
  index: number;
  source: string;
  target: string;
  /** Both are empty on a control edge. */
  sourcePort: string;
  targetPort: string;
  fields: Fields;
}

export interface Flow {
  readable: boolean;
  fields: Fields;
  nodes: Map<string, FlowNode>;
  edges: FlowEdge[];
}

function read(text: string): Flow {
  const data = tryParse(text);
  const fields = asFields(data);
  const nodes = new Map<string, FlowNode>();
  asList(fields.nodes).forEach((item, index) => {
    const node = asFields(item);
    const id = asString(node.id);
    if (!id || nodes.has(id)) return;
    const label = asString(node.label) || id;
    nodes.set(id, { index, id, type: asString(node.type), label, fields: node });
  });
  const edges = asList(fields.edges).map((item, index) => {
    const edge = asFields(item);
    const [source, target] = [asString(edge.source), asString(edge.target)];
    const sourcePort = asString(edge.sourcePort);
    const targetPort = sourcePort && (asString(edge.targetPort) || sourcePort);
    return { index, source, target, sourcePort, targetPort, fields: edge };
  });
  const lists = [fields.nodes, fields.edges];
  const readable = isFields(data) && lists.every((list) => !list || Array.isArray(list));
  return { readable, fields, nodes, edges };
}

let latest = { text: "", flow: read("") };

/** Reads a flow. The same text gives the same object, so that a hook can depend on it. */
export function flowOf(text: string): Flow {
  if (text !== latest.text) latest = { text, flow: read(text) };
  return latest.flow;
}

/** Of the palette's entries for a node's type, the one whose preset config the node has. */
export function kindOf(node: FlowNode, kinds: NodeKind[]): NodeKind | undefined {
  const config = asFields(node.fields.config);
  const matching = kinds.filter(
    (kind) =>
      kind.type === node.type &&
      Object.entries(kind.config).every(([key, value]) => config[key] === value),
  );
  return matching.at(-1) ?? kinds.find((kind) => kind.type === node.type);
}
