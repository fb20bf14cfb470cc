import { memo, useState } from "react";
import { reveal, useProject } from "../state/editor";
import { saveAndCall, showRun, useRuns, useSession } from "../state/runs";
import type { Run, Step } from "../types";
import { Approvals } from "./Approval";
import { STATE_WORDS, StateIcon } from "./StateIcon";
import { tokens } from "./wording";

/** After a miss, the user can speak for the model, which writes the tape a turn at a time. */
function WriteReply() {
  const [text, setText] = useState("");
  return (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        saveAndCall("add_reply", { text });
      }}
    >
      <input
        required
        aria-label="The model's reply"
        placeholder="What should the model say?"
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <button type="submit">Add to tape</button>
    </form>
  );
}

function Remedy({ run, faulty }: { run: Run; faulty: Step | undefined }) {
  const { tapeIsWritable, busy } = useSession();
  const { takesFiles } = useProject();
  const outcome = faulty?.faults[0]?.outcome;
  if (busy) return null;
  if (run.status === "interrupted") {
    return (
      <button type="button" onClick={() => saveAndCall("resume", { id: run.id })}>
        Resume
      </button>
    );
  }
  if (outcome === "miss" && takesFiles) return <WriteReply />;
  if (outcome && !tapeIsWritable) {
    return <small>Only a tape inside the bundle's folder can be changed from here.</small>;
  }
  if (outcome !== "drift") return null;
  return (
    <button type="button" onClick={() => saveAndCall("accept_drift")}>
      Keep the recorded reply for this prompt
    </button>
  );
}

export const Turn = memo(function Turn({ run, isLast }: { run: Run; isLast: boolean }) {
  const isShown = useRuns((state) => state.shown === run.id);
  const faulty = run.steps.find((step) => step.faults.length);
  const fault = faulty?.faults[0];
  const text = run.answer ?? run.steps.findLast((step) => step.streamed)?.streamed;
  const ran = run.steps.filter((step) => step.state !== "gated");
  const culprit = faulty ?? (run.error ? ran.findLast((step) => step.error) : undefined);
  const facts = [
    fault ? `${STATE_WORDS[fault.outcome]} at ${faulty.label}` : STATE_WORDS[run.status],
    run.status === "success" && tokens(ran.flatMap((step) => step.calls)),
  ];
  const show = async () => {
    await showRun(run.id);
    if (culprit) await reveal(culprit.scope, culprit.node, "run");
  };
  return (
    <article className="turn" data-status={run.status}>
      {run.input !== null && <p className="said">{run.input}</p>}
      {text && <p className="answer">{text}</p>}
      {run.error && !fault && <p className="note error">{run.error}</p>}
      <button
        type="button"
        className="facts"
        aria-current={isShown}
        title="Show this run"
        onClick={show}
      >
        <StateIcon state={fault?.outcome ?? run.status} />
        {facts.filter(Boolean).join(" · ")}
      </button>
      {run.status === "waiting" && <Approvals run={run} />}
      {isLast && <Remedy run={run} faulty={faulty} />}
    </article>
  );
});
