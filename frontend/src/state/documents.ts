/** The text of every open file, and the steps that led to it. A flow is a file like any other. */

import { create } from "zustand";
import { call } from "../api";

export interface Stored {
  text: string;
  /** Null if the file does not exist. */
  version: string | null;
}

/** A text, and how many changes by other programs had been taken in when it was written. */
export interface Draft {
  text: string;
  era: number;
}

export interface Document extends Stored, Draft {
  saved: string;
  /** A text from before this era lacks another program's change, so saving it needs a yes. */
  diskEra: number;
}

/** What undoing or redoing does: puts texts in place, and perhaps gives a file another name. */
export interface Step {
  drafts: ReadonlyMap<string, Draft>;
  move?: { from: string; to: string };
}

interface Documents {
  open: ReadonlyMap<string, Document>;
  /** The steps of all files, the next to be taken last. Each file is undone apart from the others. */
  past: Step[];
  future: Step[];
  files: string[];
  /** A file with unsaved edits that has also changed on disk. */
  conflict: string | null;
  /** Goes up whenever something on disk is known to have changed. */
  diskChanges: number;
}

const MOST_UNDOS = 200;
const ONE_GESTURE_MS = 1500;
const NEW: Document = { text: "", saved: "", version: null, era: 0, diskEra: 0 };

export const useDocuments = create<Documents>(() => ({
  open: new Map(),
  past: [],
  future: [],
  files: [],
  conflict: null,
  diskChanges: 0,
}));
const { getState, setState } = useDocuments;

export const isDirty = (document?: Document) => !!document && document.text !== document.saved;
export const hasUnsaved = (state: Documents) => [...state.open.values()].some(isDirty);
export const unsaved = () => [...getState().open].filter(([, document]) => isDirty(document));
export const textOf = (path: string) => getState().open.get(path)?.text ?? "";
export const useText = (path: string) => useDocuments((state) => state.open.get(path)?.text);

export const filesOf = ({ drafts, move }: Step) => [...drafts.keys(), ...(move ? [move.from] : [])];
export const touches = (step: Step, path: string) => filesOf(step).includes(path);

/** The files that are not on the disk, but whose text or steps this page still has. */
export function strays({ open, files, past, future }: Documents): string[] {
  const hasSteps = (path: string) => [...past, ...future].some((step) => touches(step, path));
  const gone = [...open.keys()].filter((path) => !files.includes(path));
  return gone.filter((path) => isDirty(open.get(path)) || hasSteps(path));
}

export function update(path: string, change: Partial<Document>): void {
  const document = { ...(getState().open.get(path) ?? NEW), ...change };
  if (!isDirty(document)) document.era = document.diskEra;
  setState({ open: new Map(getState().open).set(path, document) });
}

/** Opens a file. `blank` is the text of one that does not exist yet. */
export async function load(path: string, blank = ""): Promise<void> {
  if (getState().open.has(path)) return;
  const stored = await call<Stored>("read", { path });
  const text = stored.version ? stored.text : blank;
  if (!getState().open.has(path)) update(path, { text, saved: text, version: stored.version });
}

export function draftsOf(paths: Iterable<string>): Map<string, Draft> {
  return new Map(
    [...paths].map((path) => {
      const { text, era } = getState().open.get(path) ?? NEW;
      return [path, { text, era }];
    }),
  );
}

/** Takes the steps that touch these files, and those that touch the other files of any of them. */
export function entangled(steps: Step[], paths: string[]): Step[] {
  const files = new Set(paths);
  return steps.filter((step) => {
    if (!filesOf(step).some((path) => files.has(path))) return false;
    for (const path of filesOf(step)) files.add(path);
    return true;
  });
}

let lastGesture = { name: "", at: 0 };

export function endGesture(): void {
  lastGesture.name = "";
}

/** Adds a step that can be undone, and leaves what could be redone. */
export function remember(step: Step): void {
  const { past } = getState();
  const own = past.filter((each) => touches(each, filesOf(step)[0] ?? ""));
  const oldest = own.length >= MOST_UNDOS ? own[0] : undefined;
  setState({ past: [...past.filter((each) => each !== oldest), step] });
  endGesture();
}

/** Changes files in one step. Quick edits with the same `gesture` are undone together. */
export function edit(texts: Record<string, string>, gesture?: string, move?: Step["move"]): void {
  const paths = Object.keys(texts);
  if (!move && paths.every((path) => texts[path] === textOf(path))) return;
  const [name, at] = [gesture ? `${paths[0]} ${gesture}` : "", performance.now()];
  const continues = name && name === lastGesture.name && at - lastGesture.at < ONE_GESTURE_MS;
  const step = { drafts: draftsOf(paths), move };
  const { past, future } = getState();
  if (continues) {
    const drafts = new Map([...step.drafts, ...(past.at(-1)?.drafts ?? [])]);
    setState({ past: past.with(-1, { drafts }) });
  } else remember(step);
  lastGesture = { name, at };
  const overtaken = entangled(future.toReversed(), filesOf(step));
  setState({ future: future.filter((each) => !overtaken.includes(each)) });
  for (const [path, text] of Object.entries(texts)) update(path, { text });
}

/** Gives a file's text and its steps a new name, or without `to` forgets them. */
export function relocate(path: string, to?: string): void {
  const renamed = <T>(entries: ReadonlyMap<string, T>) => {
    const [result, value] = [new Map(entries), entries.get(path)];
    result.delete(path);
    return to && value ? result.set(to, value) : result;
  };
  const followed = (steps: Step[]) =>
    steps
      .map(({ drafts, move }) => ({
        drafts: renamed(drafts),
        move: move?.from !== path ? move : to ? { ...move, from: to } : undefined,
      }))
      .filter((step) => filesOf(step).length);
  const { open, past, future } = getState();
  setState({ open: renamed(open), past: followed(past), future: followed(future) });
}
