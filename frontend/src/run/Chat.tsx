import { ArrowUp, FlaskConical, RadioTower, RotateCcw, Square } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import { call } from "../api";
import { useEditor } from "../state/editor";
import { saveAndCall, useRuns, useSession } from "../state/runs";
import { IconButton } from "../ui/IconButton";
import { type SavedCase, SavedCaseDialog, saveCase } from "./SaveCase";
import { Speaker } from "./Speaker";
import { Turn } from "./Turn";

const PLACEHOLDERS = {
  tape: "Message the flow, on tape",
  live: "Message the flow, live",
  record: "Message the flow, live and recording",
};

function Composer({ waits }: { waits: boolean }) {
  const user = useRuns((state) => state.user);
  const { mode, busy, expected } = useSession();
  const [text, setText] = useState("");
  const send = async (message: string) => {
    if (busy || waits || !message.trim()) return;
    setText("");
    let sent = false;
    try {
      sent = await saveAndCall("send", { text: message, user });
    } finally {
      if (!sent) setText((typed) => typed || message);
    }
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    send(text);
  };
  return (
    <footer>
      {expected.length > 0 && !busy && !waits && (
        <div className="expected">
          <small>The tape expects</small>
          {expected.map((message) => (
            <button type="button" key={message} title={message} onClick={() => send(message)}>
              {message}
            </button>
          ))}
        </div>
      )}
      <div className="composer">
        <textarea
          rows={1}
          aria-label="Message"
          placeholder={waits ? "Decide the request first" : PLACEHOLDERS[mode]}
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={onKeyDown}
        />
        {busy ? (
          <IconButton label="Stop" icon={Square} onClick={() => call("stop")} />
        ) : (
          <IconButton
            label="Send"
            icon={ArrowUp}
            disabled={waits || !text.trim()}
            onClick={() => send(text)}
          />
        )}
      </div>
    </footer>
  );
}

export function Chat() {
  const hasEventSources = useEditor(
    (state) => state.trail.length === 1 && state.analysis.hasEventSources,
  );
  const session = useSession();
  const runs = useRuns((state) => state.runs);
  const [saved, setSaved] = useState<SavedCase | null>(null);
  const [isSaving, setIsSaving] = useState(false);
  const user = useRuns((state) => state.user);
  const all = session.runs.flatMap((id) => runs.get(id) ?? []);
  const turns = all.filter((run) => run.user === user);
  const save = () => {
    setIsSaving(true);
    saveCase()
      .then(setSaved)
      .finally(() => setIsSaving(false));
  };
  return (
    <section className="chat" aria-label="Chat">
      <header className="bar">
        <h2>Chat</h2>
        <Speaker runs={all} />
        {(hasEventSources || session.listening) && (
          <button
            type="button"
            aria-pressed={session.listening}
            onClick={() => (session.listening ? call("stop_events") : saveAndCall("start_events"))}
          >
            <RadioTower size={14} /> {session.listening ? "Stop events" : "Start events"}
          </button>
        )}
        <button
          type="button"
          disabled={!!session.unsavable || session.busy || isSaving}
          title={session.unsavable ?? "Save this conversation as a tape and a case"}
          onClick={save}
        >
          <FlaskConical size={14} /> Save as test
        </button>
        <IconButton
          label="New conversation"
          icon={RotateCcw}
          disabled={session.busy}
          onClick={() => call("reset")}
        />
      </header>
      <div className="turns scroll" role="log">
        <div>
          {turns.map((run) => (
            <Turn key={run.id} run={run} isLast={run === all.at(-1)} />
          ))}
          {session.tapeProblem && <p className="note error">{session.tapeProblem}</p>}
          {!turns.length && (
            <p className="hint">
              A message runs the flow, with your text as its payload. Text that starts with {"{"} is
              sent as JSON.
            </p>
          )}
        </div>
      </div>
      <Composer waits={turns.some((run) => run.status === "waiting")} />
      {saved && <SavedCaseDialog saved={saved} onClose={() => setSaved(null)} />}
    </section>
  );
}
