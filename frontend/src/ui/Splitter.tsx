import type { KeyboardEvent, PointerEvent } from "react";

interface Props {
  /** The panel that it sizes: the one at the bottom of the window, or the one at its right. */
  edge: "bottom" | "right";
  size: number;
  onResize(size: number): void;
}

const LEAST = 120;
const KEY_STEPS: Record<string, number> = {
  ArrowUp: 24,
  ArrowLeft: 24,
  ArrowDown: -24,
  ArrowRight: -24,
};

export function Splitter({ edge, size, onResize }: Props) {
  const room = edge === "bottom" ? innerHeight : innerWidth;
  const resize = (wanted: number) => onResize(Math.max(LEAST, Math.min(wanted, room * 0.7)));
  const onPointerMove = (event: PointerEvent) => {
    if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
    resize(room - (edge === "bottom" ? event.clientY : event.clientX));
  };
  return (
    <hr
      className={`splitter ${edge}`}
      tabIndex={0}
      aria-label={`Resize the ${edge} panel`}
      aria-orientation={edge === "bottom" ? "horizontal" : "vertical"}
      aria-valuenow={Math.round(size)}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={onPointerMove}
      onKeyDown={(event: KeyboardEvent) => resize(size + (KEY_STEPS[event.key] ?? 0))}
    />
  );
}
