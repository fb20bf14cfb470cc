/** Runs as the server's stream describes them, and the one that is on show. */

import { create } from "zustand";
import { call } from "../api";
import { parse } from "../json";
import type { Run, Session, Update } from "../types";
import { saveAll } from "./disk";
import { showTests } from "./editor";
import { complain } from "./notices";
import { refreshTests } from "./tests";

interface Runs {
  connected: boolean;
  session: Session | null;
  runs: ReadonlyMap<string, Run>;
  shown: string | null;
  /** The step that the user has stepped to. Null shows the whole run. */
  cursor: number | null;
  /** Whose conversation the chat shows. It is empty for messages that name no user. */
  user: string;
}

export const useRuns = create<Runs>(() => ({
  connected: true,
  session: null,
  runs: new Map(),
  shown: null,
  cursor: null,
  user: "",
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
      // While events come in, the user who is being read must not change by itself.
      if (update.run.id === next.session?.runs.at(-1) && !next.session.listening) {
        next.user = update.run.user;
      }
    } else if (update.kind === "step") {
      stepsOf(update.run)[update.index] = update.step;
    } else if (update.kind === "text") {
      const steps = stepsOf(update.run);
      const step = steps[update.index];
      if (step) steps[update.index] = { ...step, streamed: step.streamed + update.text };
    } else if (update.kind === "tests") {
      refreshTests();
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
  const known = getState().runs.get(id);
  // Another program may have decided for a run that waited.
  const run = known && known.status !== "waiting" ? known : await call<Run>("run", { id });
  setState({ runs: new Map(getState().runs).set(id, run), shown: id, cursor: null });
  showTests(false);
}

/** Turns the chat, the trace and the context to this user's conversation. */
export function speakAs(user: string): void {
  const { session, runs } = getState();
  const shown = session?.runs.findLast((id) => runs.get(id)?.user === user) ?? null;
  setState({ user, shown, cursor: null });
}

/** Saves, and then makes a call that starts a run from disk. False if it could not save. */
export async function saveAndCall(method: string, parameters?: object): Promise<boolean> {
  if (!(await saveAll())) return false;
  await call(method, parameters);
  return true;
}
