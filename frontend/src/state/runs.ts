/** Runs as the server's stream describes them, and the one that is on show. */

import { create } from "zustand";
import { call } from "../api";
import { parse } from "../json";
import type { Run, Session, Update } from "../types";
import { saveAll } from "./documents";
import { complain } from "./notices";

interface Runs {
  connected: boolean;
  session: Session | null;
  runs: ReadonlyMap<string, Run>;
  shown: string | null;
  /** The step that the user has stepped to. Null shows the whole run. */
  cursor: number | null;
}

export const useRuns = create<Runs>(() => ({
  connected: true,
  session: null,
  runs: new Map(),
  shown: null,
  cursor: null,
}));
const { getState, setState } = useRuns;

export const shownRun = (state: Runs) => state.runs.get(state.shown ?? "");
export const useSession = () => useRuns((state) => state.session as Session);

function apply(updates: Update[]): void {
  const next = { ...getState(), connected: true, runs: new Map(getState().runs) };
  const copied = new Set<Run>();
  const stepsOf = (id: string) => {
    let run = next.runs.get(id);
    if (run && !copied.has(run)) {
      run = { ...run, steps: [...run.steps] };
      copied.add(run);
      next.runs.set(id, run);
    }
    return run?.steps ?? [];
  };
  for (const update of updates) {
    if (update.kind === "session") {
      const { runs } = update.session;
      if (runs.join() !== next.session?.runs.join()) {
        Object.assign(next, { shown: runs.at(-1) ?? null, cursor: null });
        for (const id of next.runs.keys()) if (!runs.includes(id)) next.runs.delete(id);
      }
      next.session = update.session;
    } else if (update.kind === "run") {
      next.runs.set(update.run.id, update.run);
      if (update.run.status === "running") next.cursor = null;
    } else if (update.kind === "step") {
      stepsOf(update.run)[update.index] = update.step;
    } else if (update.kind === "text") {
      const steps = stepsOf(update.run);
      const step = steps[update.index];
      if (step) steps[update.index] = { ...step, streamed: step.streamed + update.text };
    } else {
      complain(update.text);
    }
  }
  setState(next);
}

export function listen(): void {
  const stream = new EventSource("updates");
  stream.onmessage = (message) => apply(parse(message.data) as Update[]);
  stream.onerror = () => setState({ connected: false });
}

export async function showRun(id: string): Promise<void> {
  const run = getState().runs.get(id) ?? (await call<Run>("run", { id }));
  setState({ runs: new Map(getState().runs).set(id, run), shown: id, cursor: null });
}

/** Saves, and then makes a call that starts a run from disk. False if it could not save. */
export async function saveAndCall(method: string, parameters?: object): Promise<boolean> {
  if (!(await saveAll())) return false;
  await call(method, parameters);
  return true;
}
