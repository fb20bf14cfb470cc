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

export type WireEdge = Edge<
  {
    edge: FlowEdge;
    routes: boolean;
    /** For an edge that leads backwards, the height at which it passes the nodes between. */
    lane: number | undefined;
    problem: string | undefined;
  },
  "wire"
>;

export const Wire = memo(function Wire(props: EdgeProps<WireEdge>) {
  const { edge, routes, lane, problem } = props.data as NonNullable<WireEdge["data"]>;
  const taken = useLights((state) => wasTaken(edge, routes, state.lights));
  const [path, labelX, labelY] =
    lane === undefined
      ? getBezierPath(props)
      : getSmoothStepPath({ ...props, centerY: lane, borderRadius: 12, offset: 16 });
  return (
    <g className="wire" data-control={!edge.sourcePort} data-taken={taken} data-problem={problem}>
      <BaseEdge path={path} label={props.label} labelX={labelX} labelY={labelY} />
    </g>
  );
});
