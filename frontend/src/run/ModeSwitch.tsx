import { CassetteTape, CircleDot, Radio } from "lucide-react";
import { call } from "../api";
import { useProject } from "../state/editor";
import { useSession } from "../state/runs";
import type { Mode } from "../types";

const MODES = [
  {
    mode: "tape",
    label: "Tape",
    Icon: CassetteTape,
    hint: "A tape answers. No provider is called.",
  },
  { mode: "live", label: "Live", Icon: Radio, hint: "Your provider answers." },
  {
    mode: "record",
    label: "Record",
    Icon: CircleDot,
    hint: "Your provider answers, onto a new tape.",
  },
] as const;

const choose = (mode: Mode, tape: string | null = null) => call("choose", { mode, tape });

function Source() {
  const { mode, tape, tapes, providers, busy } = useSession();
  if (mode === "tape") {
    return (
      <select
        aria-label="Tape to play"
        value={tape ?? ""}
        disabled={busy}
        onChange={(event) => choose(mode, event.target.value)}
      >
        {tapes.map((name) => (
          <option key={name}>{name}</option>
        ))}
        <option value="">A blank tape</option>
      </select>
    );
  }
  const text = providers.length
    ? `Calls ${providers.join(", ")}${mode === "record" ? ` → ${tape}` : ""}`
    : "No provider: run agenarc init";
  return <span title={text}>{text}</span>;
}

export function ModeSwitch() {
  const session = useSession();
  const { takesFiles } = useProject();
  return (
    <div className="mode-switch">
      <fieldset aria-label="Who answers model calls" disabled={session.busy}>
        {MODES.map(({ mode, label, Icon, hint }) => (
          <button
            type="button"
            key={mode}
            title={`${hint} Switching starts a new conversation.`}
            aria-pressed={mode === session.mode}
            disabled={mode === "record" && !takesFiles}
            onClick={() => mode === session.mode || choose(mode)}
          >
            <Icon size={14} /> {label}
          </button>
        ))}
      </fieldset>
      <Source />
    </div>
  );
}
