/** The flow on screen, worked out once for the canvas, the inspector and the edits. */

import { create } from "zustand";
import { textOf, useDocuments } from "../state/documents";
import { useEditor } from "../state/editor";
import { type Card, cardsOf } from "./cards";
import { type Positions, place, readPositions } from "./layout";
import { type Flow, flowOf, layoutFileOf } from "./model";

export interface Drawing {
  flow: Flow;
  cards: Map<string, Card>;
  positions: Positions;
}

export const useDrawing = create<Drawing>(() => ({
  flow: flowOf(""),
  cards: new Map(),
  positions: new Map(),
}));

let unfolded: ReadonlySet<string> = new Set();
let drawnFrom: unknown[] = [];
// Automatic positions are kept for each file, so that an edit does not shuffle the other nodes.
const automatic = new Map<string, Positions>();

function redraw(): void {
  const { trail, analysis } = useEditor.getState();
  const level = trail.at(-1);
  if (!level) return;
  const [text, layout] = [textOf(level.file), textOf(layoutFileOf(level.file))];
  const sources = [level, text, layout, analysis, unfolded];
  if (sources.every((source, at) => source === drawnFrom[at])) return;
  drawnFrom = sources;
  const flow = flowOf(text);
  const cards = cardsOf(flow, analysis, level.kinds, unfolded);
  const [earlier, stored] = [automatic.get(level.file) ?? [], readPositions(layout)];
  const positions = place([...cards.values()], flow.edges, new Map([...earlier, ...stored]));
  automatic.set(
    level.file,
    new Map([...earlier, ...[...positions].filter(([id]) => !stored.has(id))]),
  );
  useDrawing.setState({ flow, cards, positions });
}

useEditor.subscribe(redraw);
useDocuments.subscribe(redraw);

export function toggleSparePorts(id: string): void {
  unfolded = unfolded.symmetricDifference(new Set([id]));
  redraw();
}
