import {
  BaseEdge,
  type Edge,
  type EdgeProps,
  getBezierPath,
  getSmoothStepPath,
} from "@xyflow/react";
import { memo } from "react";
import { useLights, wasTaken } from "./lights";
import type { FlowEdge } from "./model";
import { HANDLE } from "./NodeCard";
import { type Lane, pathThrough } from "./routes";

interface WireData extends Record<string, unknown> {
  edge: FlowEdge;
  routes: boolean;
  /** A control edge into a Trigger has no part in a run. */
  onlyWaits: boolean;
  lane: Lane | undefined;
  problem: string | undefined;
}

export type WireEdge = Edge<WireData, "wire">;

function shape(props: EdgeProps<WireEdge>, lane: Lane | undefined): [string, ...number[]] {
  const from = { x: props.sourceX, y: props.sourceY };
  const to = { x: props.targetX, y: props.targetY };
  if (to.x < from.x - 2 * HANDLE) {
    return getSmoothStepPath({ ...props, centerY: lane?.y, borderRadius: 12, offset: 14 });
  }
  // While a node is dragged, the lane is still the one for where it was.
  if (!lane || lane.left < from.x || lane.right > to.x) return getBezierPath(props);
  return [pathThrough(from, lane, to), (lane.left + lane.right) / 2, lane.y];
}

export const Wire = memo(function Wire(props: EdgeProps<WireEdge>) {
  const { edge, routes, onlyWaits, lane, problem } = props.data as WireData;
  const taken = useLights((state) => !onlyWaits && wasTaken(edge, routes, state.lights));
  const [path, labelX, labelY] = shape(props, lane);
  return (
    <g className="wire" data-control={!edge.sourcePort} data-taken={taken} data-problem={problem}>
      <BaseEdge path={path} label={props.label} labelX={labelX} labelY={labelY} />
    </g>
  );
});
