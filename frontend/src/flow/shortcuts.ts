import { useEffect } from "react";
import { select } from "../state/editor";
import { useDrawing } from "./drawing";
import { copySelection, paste, removeSelection, undo } from "./edits";

function isForText(event: Event): boolean {
  const editing = "input, textarea, select, .cm-editor, dialog";
  return event.target instanceof Element && !!event.target.closest(editing);
}

/** Keys that remove nodes count only on the canvas, or if nothing at all has the focus. */
function isCanvasFocused(): boolean {
  const focused = document.activeElement;
  return focused === document.body || !!focused?.closest(".stage");
}

const WITH_CONTROL: Record<string, (event: KeyboardEvent) => void> = {
  z: (event) => undo(event.shiftKey ? "future" : "past"),
  y: () => undo("future"),
  a: () => select(useDrawing.getState().cards.keys()),
  d: () => paste(copySelection() ?? ""),
};
const PLAIN: typeof WITH_CONTROL = {
  delete: removeSelection,
  backspace: removeSelection,
  escape: () => select([]),
};

function onKey(event: KeyboardEvent): void {
  const action = (event.ctrlKey || event.metaKey ? WITH_CONTROL : PLAIN)[event.key.toLowerCase()];
  if (!action || isForText(event)) return;
  if (action === removeSelection && !isCanvasFocused()) return;
  event.preventDefault();
  action(event);
}

function onCopy(event: ClipboardEvent): void {
  const clip = !isForText(event) && !getSelection()?.toString() && copySelection();
  if (!clip) return;
  event.preventDefault();
  event.clipboardData?.setData("text/plain", clip);
  if (event.type === "cut" && isCanvasFocused()) removeSelection();
}

function onPaste(event: ClipboardEvent): void {
  if (!isForText(event)) paste(event.clipboardData?.getData("text/plain") ?? "");
}

export function useCanvasShortcuts(): void {
  useEffect(() => {
    const listening = new AbortController();
    const options = { signal: listening.signal };
    document.addEventListener("keydown", onKey, options);
    document.addEventListener("copy", onCopy, options);
    document.addEventListener("cut", onCopy, options);
    document.addEventListener("paste", onPaste, options);
    return () => listening.abort();
  }, []);
}
