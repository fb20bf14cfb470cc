/** Leads an edge round the cards that it would otherwise pass behind. */

import { WIDTH } from "./cards";
import type { Point } from "./layout";

export interface Box extends Point {
  height: number;
}

/** A level stretch of an edge, from `left` to `right`. */
export interface Lane {
  y: number;
  left: number;
  right: number;
}

const CLEARANCE = 16;
const TURN = 18;

/** The height nearest to both ends at which a line passes all these boxes. */
function freeHeight(boxes: Box[], from: Point, to: Point, margin: number): number {
  const cost = (y: number) => Math.abs(y - from.y) + Math.abs(y - to.y);
  const sides = boxes.flatMap((box) => [box.y - margin, box.y + box.height + margin]);
  const isFree = (y: number) =>
    boxes.every((box) => y <= box.y - margin / 2 || y >= box.y + box.height + margin / 2);
  return [from.y, to.y, ...sides].sort((a, b) => cost(a) - cost(b)).find(isFree) ?? from.y;
}

/** Finds an edge's lane, or undefined if a curve will do. `shift` keeps neighbours apart. */
export function laneBetween(from: Point, to: Point, all: Box[], shift: number): Lane | undefined {
  const margin = CLEARANCE + shift;
  if (to.x < from.x) {
    const passed = all.filter((box) => box.x <= from.x && box.x + WIDTH >= to.x);
    const y = freeHeight(passed, from, to, margin + CLEARANCE / 2);
    return { y, left: to.x, right: from.x };
  }
  const between = all.filter((box) => box.x > from.x && box.x + WIDTH < to.x);
  const [top, bottom] = [Math.min(from.y, to.y), Math.max(from.y, to.y)];
  const inTheWay = between.filter((box) => box.y < bottom && box.y + box.height > top);
  if (!inTheWay.length) return undefined;
  const lefts = between.map((box) => box.x);
  const y = freeHeight(between, from, to, margin);
  return { y, left: Math.min(...lefts), right: Math.max(...lefts) + WIDTH };
}

export function pathThrough(from: Point, { y, left, right }: Lane, to: Point): string {
  const bend = (a: Point, b: Point) => {
    const reach = Math.max((b.x - a.x) / 2, TURN);
    return `C${a.x + reach},${a.y} ${b.x - reach},${b.y} ${b.x},${b.y}`;
  };
  const [entry, exit] = [
    { x: left, y },
    { x: right, y },
  ];
  return `M${from.x},${from.y} ${bend(from, entry)} H${right} ${bend(exit, to)}`;
}
