import {
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleX,
  Hourglass,
  LoaderCircle,
} from "lucide-react";
import type { Fault, RunStatus, StepState } from "../types";

type State = StepState | RunStatus | Fault["outcome"];

export const STATE_WORDS: Record<State, string> = {
  running: "Running",
  completed: "Completed",
  success: "Succeeded",
  skipped: "Failed and skipped",
  partial: "Partly succeeded",
  failed: "Failed",
  gated: "Not reached",
  stopped: "Stopped",
  interrupted: "Stopped",
  waiting: "Waiting for approval",
  miss: "Not on the tape",
  drift: "Drifted from the tape",
  refusal: "Refused by the tape",
};

// Each has a shape as well as a colour.
const LOOKS = [
  { states: ["running"], Icon: LoaderCircle, tone: "busy" },
  { states: ["completed", "success"], Icon: CircleCheck, tone: "good" },
  { states: ["skipped", "partial", "drift"], Icon: CircleAlert, tone: "warning" },
  { states: ["waiting"], Icon: Hourglass, tone: "warning" },
  { states: ["gated"], Icon: CircleDashed, tone: "idle" },
  { states: ["stopped", "interrupted"], Icon: CirclePause, tone: "idle" },
];

export function StateIcon({ state }: { state: State }) {
  const look = LOOKS.find(({ states }) => states.includes(state));
  const Icon = look?.Icon ?? CircleX;
  const words = STATE_WORDS[state];
  return (
    <span className={`state ${look?.tone ?? "error"}`} role="img" aria-label={words} title={words}>
      <Icon size={15} />
    </span>
  );
}
