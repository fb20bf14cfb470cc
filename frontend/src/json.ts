/** Reads JSON without rounding it, and edits its text in place so that the rest stays as typed. */

import { applyEdits, findNodeAtLocation, type JSONPath, type Node, parseTree } from "jsonc-parser";

export type Path = JSONPath;
export type Fields = Record<string, unknown>;

/** Parses JSON so that `1.0` and a 19-digit id are written back as they were read. */
export function parse(text: string): unknown {
  return JSON.parse(text, (_key, value, context?: { source?: string }) => {
    const source = typeof value === "number" && context?.source;
    return source && source !== String(value) ? (JSON.rawJSON?.(source) ?? value) : value;
  });
}

/** Parses the text, or gives undefined if it is not JSON. */
export function tryParse(text: string): unknown {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && !!value && !Array.isArray(value) && !JSON.isRawJSON?.(value);
}

export const asFields = (value: unknown): Fields => (isFields(value) ? value : {});
export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const asString = (value: unknown): string => (typeof value === "string" ? value : "");

export function asText(value: unknown, indent?: number): string {
  return typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");
}

const end = (node: Node) => node.offset + node.length;

function splice(text: string, from: number, to: number, insert: string): string {
  return text.slice(0, from) + insert + text.slice(to);
}

function find(text: string, path: Path): Node | undefined {
  const root = parseTree(text);
  return root && findNodeAtLocation(root, path);
}

function marginAt(text: string, offset: number): string {
  return text.slice(text.lastIndexOf("\n", offset - 1) + 1, offset).match(/^[ \t]*/)?.[0] ?? "";
}

const indentOf = (text: string) => text.match(/\n([ \t]+)\S/)?.[1] ?? "  ";
const spansLines = (text: string, node: Node) => text.slice(node.offset, end(node)).includes("\n");

function oneLine(value: unknown): string {
  return JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => (comma ? ", " : ""));
}

/** Writes a value under the `margin` of the line that it starts on, or for null on that line. */
function written(text: string, value: unknown, margin: string | null): string {
  if (margin === null) return oneLine(value);
  return JSON.stringify(value, null, indentOf(text)).replaceAll("\n", `\n${margin}`);
}

/** Adds members to the end of an object or a list, laid out like those that it has. */
function extend(text: string, parent: Node, members: [string, unknown][], flat: boolean): string {
  const last = parent.children?.at(-1);
  const outer = marginAt(text, parent.offset);
  const ownLines = spansLines(text, last ? parent : (parent.parent?.parent ?? parent));
  const margin = last ? marginAt(text, last.offset) : outer + indentOf(text);
  const gap = ownLines ? `\n${margin}` : " ";
  const body = members
    .map(([label, value]) => label + written(text, value, ownLines && !flat ? margin : null))
    .join(`,${gap}`);
  if (last) return splice(text, end(last), end(last), `,${gap}${body}`);
  const inside = ownLines ? `${gap}${body}\n${outer}` : body;
  return splice(text, parent.offset + 1, end(parent) - 1, inside);
}

/** Adds items to a list, which is made if it is missing. `flat` puts each on one line. */
export function append(text: string, path: Path, items: unknown[], flat = false): string {
  if (!items.length) return text;
  const list = find(text, path);
  if (list?.type !== "array") return set(text, path, items);
  const members = items.map((item): [string, unknown] => ["", item]);
  return extend(text, list, members, flat);
}

/** Removes the members at these positions of an object or a list. */
export function removeAt(text: string, path: Path, positions: ReadonlySet<number>): string {
  const parent = find(text, path);
  const members = parent?.children ?? [];
  const [first, last] = [members[0], members.at(-1)];
  if (!parent || !first || !last) return text;
  let kept = "";
  members.forEach((member, at) => {
    const from = kept ? end(members[at - 1] ?? member) : member.offset;
    if (!positions.has(at)) kept += text.slice(from, end(member));
  });
  if (kept) return splice(text, first.offset, end(last), kept);
  return splice(text, parent.offset + 1, end(parent) - 1, "");
}

/** Sets the value at `path`, making any objects on the way. Undefined removes it. */
export function set(text: string, path: Path, value: unknown): string {
  const node = find(text, path);
  const [above, key] = [path.slice(0, -1), path.at(-1) ?? ""];
  if (value === undefined) {
    const member = node?.parent?.type === "property" ? node.parent : node;
    const position = member?.parent?.children?.indexOf(member);
    return position === undefined ? text : removeAt(text, above, new Set([position]));
  }
  if (node) {
    const margin = spansLines(text, node.parent?.parent ?? node)
      ? marginAt(text, node.offset)
      : null;
    return splice(text, node.offset, end(node), written(text, value, margin));
  }
  const parent = find(text, above);
  if (parent?.type !== "object") return set(text, above, { [key]: value });
  return extend(text, parent, [[`${JSON.stringify(key)}: `, value]], false);
}

/** Replaces the strings at these paths, and parses the text only once. */
export function replaceStrings(text: string, changes: [Path, string][]): string {
  const root = parseTree(text);
  const edits = changes.flatMap(([path, value]) => {
    const node = root && findNodeAtLocation(root, path);
    return node ? { offset: node.offset, length: node.length, content: JSON.stringify(value) } : [];
  });
  return applyEdits(text, edits);
}
