/** What is on screen: the flow, the file, the selection, and what the server says of the flow. */

import { create } from "zustand";
import { call } from "../api";
import { BLANK_FLOW, flowOf, layoutFileOf } from "../flow/model";
import { asText } from "../json";
import type { Analysis, FlowRef, NodeKind, Project } from "../types";
import { refresh } from "./disk";
import { hasUnsaved, load, textOf, useDocuments } from "./documents";
import { complain } from "./notices";

/** One flow on the way down through SubGraphs. `node` is the one that led to it. */
export interface Level extends FlowRef {
  node: string;
  label: string;
  kinds: NodeKind[];
}

export interface Selection {
  nodes: ReadonlySet<string>;
  /** Positions in the flow's list of edges. */
  edges: ReadonlySet<number>;
}

interface Editor {
  project: Project | null;
  trail: Level[];
  analysis: Analysis;
  selection: Selection;
  /** The file that is shown in place of the canvas. */
  file: string | null;
  showsTests: boolean;
  /** A node for the canvas to scroll to. A new object asks again. */
  revealed: { node: string } | null;
  inspectorTab: "settings" | "run";
}

const ANALYSE_AFTER_MS = 120;
const WATCH_MS = 2000;
export const NOTHING: Selection = { nodes: new Set(), edges: new Set() };

export const useEditor = create<Editor>(() => ({
  project: null,
  trail: [],
  analysis: { problems: [], nodes: [], hasEventSources: false },
  selection: NOTHING,
  file: null,
  showsTests: false,
  revealed: null,
  inspectorTab: "settings",
}));
const { getState, setState } = useEditor;

// Nothing that uses these is rendered before the project is open.
export const currentLevel = () => getState().trail.at(-1) as Level;
export const useLevel = () => useEditor((state) => state.trail.at(-1) as Level);
export const useProject = () => useEditor((state) => state.project as Project);

export const scopeOf = (trail: Level[]) => trail.slice(1).map((level) => level.node);

export function select(nodes: Iterable<string>, edges: Iterable<number> = []): void {
  setState({ selection: { nodes: new Set(nodes), edges: new Set(edges) } });
}

const analyse = ({ bundle, file }: FlowRef) =>
  call<Analysis>("analyse", { bundle, text: textOf(file) });

async function enter(above: Level[], level: Omit<Level, "kinds">): Promise<void> {
  const [kinds, analysis] = await Promise.all([
    call<NodeKind[]>("catalog", { bundle: level.bundle }),
    load(level.file, BLANK_FLOW).then(() => analyse(level)),
    load(layoutFileOf(level.file)),
  ]);
  const trail = [...above, { ...level, kinds }];
  setState({ trail, analysis, selection: NOTHING, file: null, revealed: null });
}

export async function drillInto(node: string): Promise<void> {
  const label = flowOf(textOf(currentLevel().file)).nodes.get(node)?.label ?? node;
  const child = getState().analysis.nodes.find((facts) => facts.id === node)?.child;
  if (typeof child === "string") complain(child);
  else if (child) await enter(getState().trail, { ...child, node, label });
}

export async function climbTo(depth: number): Promise<void> {
  const { trail } = getState();
  const level = trail[depth];
  if (level && depth < trail.length - 1) await enter(trail.slice(0, depth), level);
  setState({ file: null, showsTests: false });
}

/** Selects a node and brings it into view, going up or down through SubGraphs to reach it. */
export async function reveal(scope: string[], node: string, tab: Editor["inspectorTab"]) {
  const here = scopeOf(getState().trail);
  const parting = here.findIndex((each, depth) => each !== scope[depth]);
  const shared = parting < 0 ? here.length : parting;
  await climbTo(shared);
  for (const parent of scope.slice(shared)) {
    const depth = getState().trail.length;
    await drillInto(parent);
    if (getState().trail.length === depth) return;
  }
  select([node]);
  setState({ revealed: { node }, inspectorTab: tab });
}

export async function showFile(path: string): Promise<void> {
  await load(path);
  setState({ file: path, showsTests: false });
}

export function showTests(showsTests = true): void {
  setState({ showsTests });
}

function analyseOnChange(): void {
  let timer: number | undefined;
  let latest = 0;
  useDocuments.subscribe((now, before) => {
    const level = currentLevel();
    const edited = now.open.get(level.file)?.text !== before.open.get(level.file)?.text;
    if (!edited && now.diskChanges === before.diskChanges) return;
    const request = ++latest;
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const analysis = await analyse(level);
      if (request === latest && currentLevel().file === level.file) setState({ analysis });
    }, ANALYSE_AFTER_MS);
  });
}

/** Fetches the palette again, since a plugin may have been added or changed. */
async function refreshPalette(): Promise<void> {
  const level = currentLevel();
  const kinds = await call<NodeKind[]>("catalog", { bundle: level.bundle });
  if (currentLevel() !== level || asText(kinds) === asText(level.kinds)) return;
  setState({ trail: getState().trail.with(-1, { ...level, kinds }) });
}

export async function openProject(): Promise<Project> {
  const [project] = await Promise.all([call<Project>("project"), refresh()]);
  await enter([], { ...project.flow, node: "", label: project.name });
  setState({ project });
  document.title = `${project.name} · AgenArc`;
  analyseOnChange();
  useDocuments.subscribe(
    (now, before) => now.diskChanges === before.diskChanges || refreshPalette(),
  );
  // A stopped server has a banner of its own.
  const watch = () => document.hidden || refresh().catch(() => {});
  setInterval(watch, WATCH_MS);
  addEventListener("focus", watch);
  addEventListener("beforeunload", (event) => {
    if (hasUnsaved(useDocuments.getState())) event.preventDefault();
  });
  return project;
}
