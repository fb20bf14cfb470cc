/** Keeps unsaved edits when the server or the tab goes away. */

import { asFields, tryParse } from "../json";
import { edit, load, type Stored, textOf, unsaved, update, useDocuments } from "./documents";
import { complain } from "./notices";
import { ask } from "./questions";

/** Each file's unsaved text, and the version on disk that it was made from. */
type Edits = [string, Stored][];

const READY = "agenarc: ready for edits";
const STORE_AFTER_MS = 200;
const NO_VERSION = "older than the disk's";

let prefix = "";

const edits = (): Edits =>
  unsaved().map(([path, { text, version, era, diskEra }]) => [
    path,
    { text, version: era < diskEra ? NO_VERSION : version },
  ]);

async function offer(found: Edits): Promise<void> {
  await Promise.all(found.map(([path]) => load(path)));
  const fresh = found.filter(([path, { text }]) => text !== textOf(path));
  if (!fresh.length) return;
  const answer = await ask({
    title: "Restore your unsaved edits?",
    text: `An earlier page had edits that were never saved: ${fresh.map(([path]) => path).join(", ")}.`,
    options: { discard: "Discard them", restore: "Restore them" },
  });
  if (answer === "discard") return;
  edit(Object.fromEntries(fresh.map(([path, { text }]) => [path, text])));
  // If a file has changed on disk since, saving it then asks which version to keep.
  for (const [path, { version }] of fresh) update(path, { version });
}

/** Offers what pages at this port have left, unless they are still open on this very server. */
async function offerStored(): Promise<void> {
  const { held = [] } = await navigator.locks.query();
  for (const key of Object.keys(localStorage).filter((each) => each.startsWith(prefix))) {
    if (held.some(({ name }) => name === location.pathname + key)) continue;
    const found = tryParse(localStorage.getItem(key) ?? "");
    if (Array.isArray(found)) await offer(found);
    localStorage.removeItem(key);
  }
}

function keepStoring(): void {
  const key = prefix + crypto.randomUUID();
  navigator.locks.request(location.pathname + key, () => new Promise(() => {}));
  const store = () => {
    const now = edits();
    if (!now.length) return localStorage.removeItem(key);
    try {
      localStorage.setItem(key, JSON.stringify(now));
    } catch {
      // They are too large for the browser's storage. `moveTo` still carries them.
      localStorage.removeItem(key);
    }
  };
  let timer: number | undefined;
  useDocuments.subscribe(() => {
    clearTimeout(timer);
    timer = setTimeout(store, STORE_AFTER_MS);
  });
  addEventListener("pagehide", store);
}

/** Starts keeping this page's edits, and offers those of earlier pages of the same bundle. */
export async function recover(identity: string): Promise<void> {
  prefix = `unsaved ${JSON.stringify(identity)} `;
  keepStoring();
  addEventListener("message", ({ source, data }) => {
    // Only a page that was given this server's token may send edits.
    const { path, bundle, found } = asFields(data);
    if (source !== opener || path !== location.pathname || !Array.isArray(found)) return;
    if (bundle === prefix) offer(found);
    else complain("Those edits are of another bundle. They are still in the old tab.");
  });
  try {
    await offerStored();
  } finally {
    opener?.postMessage(READY, "*");
  }
}

/** Opens a restarted server's page, at any port, and hands it the unsaved edits. */
export function moveTo(address: string): void {
  const { origin, pathname } = new URL(address);
  const page = open(address);
  // At the same port, it finds them in the browser's storage.
  const isStored =
    origin === location.origin && Object.keys(localStorage).some((key) => key.startsWith(prefix));
  addEventListener("message", ({ source, data }) => {
    if (source !== page || data !== READY || isStored) return;
    page?.postMessage({ path: pathname, bundle: prefix, found: edits() }, origin);
  });
}
