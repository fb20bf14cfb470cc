/** Undo and redo. A step that changed several files is undone in all of them. */

import { moveFile, saveAll } from "./disk";
import {
  draftsOf,
  endGesture,
  entangled,
  filesOf,
  touches,
  update,
  useDocuments,
} from "./documents";
import { useEditor } from "./editor";
import { ask } from "./questions";

export type Direction = "past" | "future";

const { getState, setState } = useDocuments;
let isMoving = false;

/** Renames a file, and keeps it on show if it was. */
export async function moveShown(from: string, to: string): Promise<void> {
  await moveFile(from, to);
  if (useEditor.getState().file === from) useEditor.setState({ file: to });
}

async function take(direction: Direction, index: number): Promise<void> {
  const move = getState()[direction][index]?.move;
  if (move) await moveShown(move.from, move.to);
  const other = direction === "past" ? "future" : "past";
  const drafts = getState()[direction][index]?.drafts ?? new Map();
  const back = { drafts: draftsOf(drafts.keys()), move: move && { from: move.to, to: move.from } };
  setState({
    [direction]: getState()[direction].toSpliced(index, 1),
    [other]: [...getState()[other], back],
  });
  for (const [path, draft] of drafts) update(path, draft);
}

/** Undoes or redoes a file's next step. It asks first if later edits of other files must go too. */
export async function travel(path: string, direction: Direction): Promise<void> {
  const steps = getState()[direction];
  const first = steps.findLastIndex((step) => touches(step, path));
  if (first < 0 || isMoving) return;
  const [step, ...later] = entangled(steps.slice(first), [path]);
  if (!step) return;
  if (later.length && direction === "past") {
    const others = [...new Set(later.flatMap(filesOf))].join(", ");
    const text = `This step also changed ${others}, which has changed again since. Those later changes are undone with it. Redo brings them back.`;
    await ask({ title: "Undo the later changes too?", text, options: { undo: "Undo them all" } });
    if (getState()[direction] !== steps) return;
  }
  endGesture();
  const all = [step, ...later];
  isMoving = all.some((each) => each.move);
  try {
    for (const each of all.toReversed()) {
      const taking = take(direction, steps.indexOf(each));
      if (isMoving) await taking;
    }
    // The file has its other name on disk already, so what refers to it must follow.
    if (isMoving) await saveAll();
  } finally {
    isMoving = false;
  }
}
