/** Saving, and following what other programs do to the files. */

import { call, Refusal } from "../api";
import {
  draftsOf,
  isDirty,
  relocate,
  remember,
  type Stored,
  unsaved,
  update,
  useDocuments,
} from "./documents";

const { getState, setState } = useDocuments;

const NOT_TEXT = "\0";

const noteDiskChange = () => setState({ diskChanges: getState().diskChanges + 1 });

// One at a time, or a look at the disk could take this page's own save for someone else's.
let queue: Promise<unknown> = Promise.resolve();
export function inTurn<T>(task: () => Promise<T>): Promise<T> {
  const result = queue.then(task);
  queue = result.catch(() => {});
  return result;
}

/**
 * Saves every edit. False if that would undo another program's change, and the user is asked.
 * A file that cannot be written keeps no other from being saved.
 */
export function saveAll(): Promise<boolean> {
  return inTurn(async () => {
    const failures: unknown[] = [];
    for (const [path, { text, version, era, diskEra }] of unsaved()) {
      try {
        if (era < diskEra) throw new Refusal("", true);
        update(path, { saved: text, version: await call<string>("save", { path, text, version }) });
      } catch (error) {
        if (error instanceof Refusal && error.isConflict) {
          setState({ conflict: path });
          return false;
        }
        failures.push(error);
      }
      noteDiskChange();
    }
    await listFiles();
    if (failures.length) throw failures[0];
    return true;
  });
}

let eras = 0;

/** Shows another program's text. That is a step like any other, so this page's text is not lost. */
function takeIn(path: string, { text, version }: Stored): void {
  remember({ drafts: draftsOf([path]) });
  update(path, { text, saved: text, version, diskEra: ++eras });
  noteDiskChange();
}

export async function resolveConflict(path: string, keep: "mine" | "theirs"): Promise<void> {
  const stored = await call<Stored>("read", { path }).catch(async (error) => {
    if (keep === "theirs") throw error;
    // What is no longer text cannot be loaded, but may be replaced.
    const [version = null] = await call<(string | null)[]>("versions", { paths: [path] });
    return { text: NOT_TEXT, version };
  });
  if (keep === "theirs") takeIn(path, stored);
  else update(path, { saved: stored.text, version: stored.version, diskEra: 0 });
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
      // One that is no longer text must not hold up the others. Saving it asks first.
      const stored = await call<Stored>("read", { path }).catch(() => null);
      if (stored && getState().open.get(path) === document) takeIn(path, stored);
    }
  });
}

export async function createFile(path: string, text: string): Promise<void> {
  await call("save", { path, text, version: null });
  await refresh();
}

/** Renames a file, or without `to` deletes it. */
export function moveFile(path: string, to?: string): Promise<void> {
  return inTurn(async () => {
    const folders = await (to
      ? call<[string, string][]>("rename", { path, to })
      : getState().files.includes(path)
        ? call("delete", { path })
        : undefined);
    relocate(path, to);
    for (const [from, into] of folders ?? []) {
      for (const inner of [...getState().open.keys()]) {
        if (inner.startsWith(`${from}/`)) relocate(inner, into + inner.slice(from.length));
      }
    }
    await listFiles();
  });
}
