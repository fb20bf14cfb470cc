import { useState } from "react";
import { speakAs, useRuns } from "../state/runs";
import type { Run } from "../types";
import { Dialog } from "../ui/Dialog";

function NewUser({ onClose }: { onClose(): void }) {
  const [name, setName] = useState("");
  const run = async () => {
    speakAs(name.trim());
    onClose();
  };
  return (
    <Dialog title="Talk as another user" onClose={onClose} action={{ label: "Talk", run }}>
      <label className="field">
        <span>User's id</span>
        <input
          required
          pattern=".*\S.*"
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
        <small>
          Each user has a conversation and a context of their own, as under agenarc serve.
        </small>
      </label>
    </Dialog>
  );
}

/** Chooses whose conversation the chat shows, and who sends the next message. */
export function Speaker({ runs }: { runs: Run[] }) {
  const user = useRuns((state) => state.user);
  const [isAdding, setIsAdding] = useState(false);
  const users = [...new Set(["", ...runs.map((run) => run.user), user])];
  const waits = (name: string) => runs.some((run) => run.user === name && run.status === "waiting");
  return (
    <>
      <select
        aria-label="Talking as"
        title="Who is talking"
        value={users.indexOf(user)}
        onChange={({ target }) => {
          const chosen = users[Number(target.value)];
          if (chosen === undefined) setIsAdding(true);
          else speakAs(chosen);
        }}
      >
        {users.map((name, at) => (
          <option key={name} value={at}>
            {name || "No user"}
            {waits(name) && " (waiting)"}
          </option>
        ))}
        <option value={users.length}>Another user…</option>
      </select>
      {isAdding && <NewUser onClose={() => setIsAdding(false)} />}
    </>
  );
}
