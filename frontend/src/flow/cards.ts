/** Each node's ports and size. They are worked out, not measured, so that a large flow opens fast. */

import { asFields, asList, asString } from "../json";
import type { Analysis, NodeKind, Ports, Problem } from "../types";
import { type Flow, type FlowEdge, type FlowNode, kindOf } from "./model";

export const WIDTH = 184;
export const HEADER = 46;
export const ROW = 20;
const PADDING = 6;
const ALWAYS_SHOWN = 2;

// A port's handle is its name behind a prefix, so that no name can be taken for one of these two.
export const CONTROL = "control";
export const ANY = "any";
const PREFIX = "port:";
export const portOf = (handle: string) =>
  handle.startsWith(PREFIX) ? handle.slice(PREFIX.length) : "";

export interface Row {
  handle: string;
  label: string;
  wired: boolean;
}

export interface Card {
  node: FlowNode;
  kind: NodeKind | undefined;
  ports: Ports;
  inputs: Row[];
  outputs: Row[];
  /** How many unused ports can be folded away. */
  spare: number;
  unfolded: boolean;
  hasChild: boolean;
  problems: Problem[];
  height: number;
}

const UNKNOWN: Ports = {
  inputs: [],
  outputs: [],
  anyInput: true,
  anyOutput: true,
  joins: false,
  routes: false,
};

export function handlesOf(edge: FlowEdge, target: Card): [string, string] {
  if (!edge.sourcePort) return [CONTROL, CONTROL];
  return [PREFIX + edge.sourcePort, target.ports.joins ? ANY : PREFIX + edge.targetPort];
}

function rows(known: string[], wired: string[], folded: boolean): Row[] {
  const names = [...new Set([...known, ...wired])];
  const isMain = (name: string, at: number) =>
    !name.startsWith("_") && (at < ALWAYS_SHOWN || names.length <= ALWAYS_SHOWN + 1);
  return names
    .filter((name, at) => !folded || wired.includes(name) || isMain(name, at))
    .map((name) => ({ handle: PREFIX + name, label: name, wired: wired.includes(name) }));
}

function sides(node: FlowNode, ports: Ports, into: string[], out: string[], folded: boolean) {
  const declared = (key: string, otherwise: string[]) => {
    const names = asList(node.fields[key]).map((port) => asString(asFields(port).name));
    return names.length ? names : otherwise;
  };
  const branches = ports.routes ? ports.outputs.filter((name) => !name.startsWith("_")) : [];
  const inputs = ports.joins ? [] : rows(declared("inputs", ports.inputs), into, folded);
  const outputs = rows(declared("outputs", ports.outputs), [...out, ...branches], folded);
  for (const row of outputs) row.wired = out.includes(row.label);
  if (ports.joins) inputs.push({ handle: ANY, label: "branches", wired: into.length > 0 });
  else if (ports.anyInput) inputs.push({ handle: ANY, label: "new input", wired: false });
  if (ports.anyOutput) outputs.push({ handle: ANY, label: "new output", wired: false });
  return { inputs, outputs };
}

export function cardsOf(
  flow: Flow,
  analysis: Analysis,
  kinds: NodeKind[],
  unfoldedIds: ReadonlySet<string>,
): Map<string, Card> {
  const facts = new Map(analysis.nodes.map((each) => [each.id, each]));
  const own = analysis.problems.filter((problem) => problem.file === null);
  const problems = Map.groupBy(own, (problem) => problem.node);
  const data = flow.edges.filter((edge) => edge.sourcePort);
  const incoming = Map.groupBy(data, (edge) => edge.target);
  const outgoing = Map.groupBy(data, (edge) => edge.source);
  const cards = new Map<string, Card>();
  for (const node of flow.nodes.values()) {
    const kind = kindOf(node, kinds);
    const known = facts.get(node.id)?.type === node.type ? facts.get(node.id) : undefined;
    const ports = known?.ports ?? kind?.ports ?? UNKNOWN;
    const into = incoming.get(node.id)?.map((edge) => edge.targetPort) ?? [];
    const out = outgoing.get(node.id)?.map((edge) => edge.sourcePort) ?? [];
    const [all, main] = [sides(node, ports, into, out, false), sides(node, ports, into, out, true)];
    const spare = all.inputs.length + all.outputs.length - main.inputs.length - main.outputs.length;
    const unfolded = unfoldedIds.has(node.id);
    const { inputs, outputs } = unfolded ? all : main;
    cards.set(node.id, {
      node,
      kind,
      ports,
      inputs,
      outputs,
      spare,
      unfolded,
      hasChild: !!known?.child,
      problems: problems.get(node.id) ?? [],
      height: HEADER + ROW * (Math.max(inputs.length, outputs.length) + (spare ? 1 : 0)) + PADDING,
    });
  }
  return cards;
}
