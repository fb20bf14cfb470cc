/** What the run on show did at each node of the flow on screen, up to the user's step. */

import { create } from "zustand";
import { scopeOf, useEditor } from "../state/editor";
import { shownRun, useRuns } from "../state/runs";
import type { Fault, Step } from "../types";
import type { FlowEdge } from "./model";

export interface Light {
  /** Its attempts in order. A node that no live edge reached has one that is `gated`. */
  steps: Step[];
  /** The latest that ran, if any did. */
  latest: Step;
  /** Its own, or for a SubGraph one from inside it. */
  fault: Fault | undefined;
}

export const useLights = create<{ lights: ReadonlyMap<string, Light> }>(() => ({
  lights: new Map(),
}));

let litFrom: unknown[] = [];

function relight(): void {
  const { trail } = useEditor.getState();
  const [run, { cursor }] = [shownRun(useRuns.getState()), useRuns.getState()];
  const sources = [trail, run, cursor];
  if (sources.every((source, at) => source === litFrom[at])) return;
  litFrom = sources;
  const scope = scopeOf(trail);
  const earlier = useLights.getState().lights;
  const lights = new Map<string, Light>();
  for (const step of run?.steps.slice(0, (cursor ?? Infinity) + 1) ?? []) {
    if (!scope.every((node, depth) => step.scope[depth] === node)) continue;
    const parent = step.scope[scope.length];
    const light = lights.get(parent ?? step.node) ?? { steps: [], latest: step, fault: undefined };
    light.fault ??= step.faults[0];
    if (parent !== undefined) continue;
    light.steps.push(step);
    if (step.state !== "gated") light.latest = step;
    lights.set(step.node, light);
  }
  // A node whose light is the same object is not rendered again.
  for (const [id, { steps, fault }] of lights) {
    const old = earlier.get(id);
    const same = old && old.fault === fault && old.steps.length === steps.length;
    if (same && steps.every((step, at) => step === old.steps[at])) lights.set(id, old);
  }
  useLights.setState({ lights });
}

useRuns.subscribe(relight);
useEditor.subscribe(relight);

export function wasTaken(edge: FlowEdge, routes: boolean, lights: ReadonlyMap<string, Light>) {
  const ran = (step: Step) => step.state !== "gated";
  const sent = (step: Step) =>
    ran(step) &&
    step.state !== "waiting" &&
    step.end !== null &&
    (!routes || !edge.sourcePort || edge.sourcePort in step.outputs);
  return !!lights.get(edge.source)?.steps.some(sent) && !!lights.get(edge.target)?.steps.some(ran);
}
