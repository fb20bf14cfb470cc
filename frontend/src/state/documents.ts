/** The text of every open file, its undo history, and saving. A flow is a file like any other. */

import { create } from "zustand";
import { call, Refusal } from "../api";

interface Stored {
  text: string;
  /** Null if the file does not exist. */
  version: string | null;
}

export interface Document extends Stored {
  saved: string;
}

type Texts = Record<string, string>;

interface History {
  past: Texts[];
  future: Texts[];
}

interface Documents {
  open: ReadonlyMap<string, Document>;
  histories: ReadonlyMap<string, History>;
  files: string[];
  /** A file with unsaved edits that has also changed on disk. */
  conflict: string | null;
  /** Goes up whenever something on disk is known to have changed. */
  diskChanges: number;
}

const MOST_UNDOS = 200;
const ONE_GESTURE_MS = 1500;
const NO_HISTORY: History = { past: [], future: [] };

export const useDocuments = create<Documents>(() => ({
  open: new Map(),
  histories: new Map(),
  files: [],
  conflict: null,
  diskChanges: 0,
}));
const { getState, setState } = useDocuments;

export const isDirty = (document?: Document) => !!document && document.text !== document.saved;
export const hasUnsaved = (state: Documents) => [...state.open.values()].some(isDirty);
export const textOf = (path: string) => getState().open.get(path)?.text ?? "";
export const useText = (path: string) => useDocuments((state) => state.open.get(path)?.text);

function update(path: string, change: Partial<Document>): void {
  const old = getState().open.get(path) ?? { text: "", saved: "", version: null };
  setState({ open: new Map(getState().open).set(path, { ...old, ...change }) });
}

const noteDiskChange = () => setState({ diskChanges: getState().diskChanges + 1 });

/** Opens a file. `blank` is the text of one that does not exist yet. */
export async function load(path: string, blank = ""): Promise<void> {
  if (getState().open.has(path)) return;
  const stored = await call<Stored>("read", { path });
  const text = stored.version ? stored.text : blank;
  if (!getState().open.has(path)) update(path, { text, saved: text, version: stored.version });
}

/** Puts these texts in place, and returns those that they replace. */
function swap(texts: Texts): Texts {
  const before = Object.fromEntries(Object.keys(texts).map((path) => [path, textOf(path)]));
  for (const [path, text] of Object.entries(texts)) update(path, { text });
  return before;
}

function setHistory(owner: string, history: History): void {
  setState({ histories: new Map(getState().histories).set(owner, history) });
}

let lastGesture = { name: "", at: 0 };

/** One step in `owner`'s history. Quick edits with the same `gesture` are undone together. */
export function edit(owner: string, texts: Texts, gesture?: string): void {
  if (Object.entries(texts).every(([path, text]) => text === textOf(path))) return;
  const { past } = getState().histories.get(owner) ?? NO_HISTORY;
  const [name, at] = [gesture ? `${owner} ${gesture}` : "", performance.now()];
  const continues = name && name === lastGesture.name && at - lastGesture.at < ONE_GESTURE_MS;
  const before = swap(texts);
  lastGesture = { name, at };
  const steps = continues
    ? [...past.slice(0, -1), { ...before, ...past.at(-1) }]
    : [...past, before];
  setHistory(owner, { past: steps.slice(-MOST_UNDOS), future: [] });
}

export function travel(owner: string, to: keyof History): void {
  const history = getState().histories.get(owner) ?? NO_HISTORY;
  const from = to === "past" ? "future" : "past";
  const texts = history[to].at(-1);
  if (!texts) return;
  lastGesture.name = "";
  const moved = { [to]: history[to].slice(0, -1), [from]: [...history[from], swap(texts)] };
  setHistory(owner, { ...history, ...moved });
}

// One at a time, or a look at the disk could take this page's own save for someone else's.
let queue: Promise<unknown> = Promise.resolve();
function inTurn<T>(task: () => Promise<T>): Promise<T> {
  const result = queue.then(task);
  queue = result.catch(() => {});
  return result;
}

/** Saves every edit. False if a file has changed on disk, and then the user is asked. */
export function saveAll(): Promise<boolean> {
  return inTurn(async () => {
    for (const [path, document] of getState().open) {
      if (!isDirty(document)) continue;
      const { text, version } = document;
      try {
        update(path, { saved: text, version: await call<string>("save", { path, text, version }) });
      } catch (error) {
        if (!(error instanceof Refusal && error.isConflict)) throw error;
        setState({ conflict: path });
        return false;
      }
      noteDiskChange();
    }
    await listFiles();
    return true;
  });
}

export async function resolveConflict(path: string, keep: "mine" | "theirs"): Promise<void> {
  const { text, version } = await call<Stored>("read", { path });
  update(path, { saved: text, version });
  if (keep === "theirs") edit(path, { [path]: text });
  setState({ conflict: null });
  await saveAll();
}

async function listFiles(): Promise<void> {
  const files = await call<string[]>("files");
  if (files.join("\n") === getState().files.join("\n")) return;
  setState({ files });
  noteDiskChange();
}

/** Follows what other programs have done to files that have no unsaved edits here. */
export function refresh(): Promise<void> {
  return inTurn(async () => {
    await listFiles();
    const paths = [...getState().open.keys()];
    const versions = await call<(string | null)[]>("versions", { paths });
    for (const [at, path] of paths.entries()) {
      const document = getState().open.get(path);
      if (!document || isDirty(document) || document.version === versions[at]) continue;
      const { text, version } = await call<Stored>("read", { path });
      if (getState().open.get(path) !== document) continue;
      update(path, { text, saved: text, version });
      // Undoing from here would quietly put back the text from before the other program's change.
      setHistory(path, NO_HISTORY);
      noteDiskChange();
    }
  });
}

export async function createFile(path: string, text: string): Promise<void> {
  await call("save", { path, text, version: null });
  await refresh();
}

/** Renames a file, or without `to` deletes it. */
export async function moveFile(path: string, to?: string): Promise<void> {
  if (to && !(await saveAll())) return;
  await inTurn(async () => {
    await (to ? call("rename", { path, to }) : call("delete", { path }));
    const open = new Map(getState().open);
    open.delete(path);
    setState({ open });
  });
  await refresh();
}
