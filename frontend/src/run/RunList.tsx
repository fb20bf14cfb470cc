import { useEffect, useState } from "react";
import { call } from "../api";
import { saveAndCall, shownRun, showRun, useRuns, useSession } from "../state/runs";
import type { RunSummary } from "../types";
import { Dialog } from "../ui/Dialog";
import { Approvals } from "./Approval";
import { StateIcon } from "./StateIcon";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

function NextMove({ id, status }: RunSummary) {
  const { busy, runs: conversation } = useSession();
  const run = useRuns(shownRun);
  const [isDeciding, setIsDeciding] = useState(false);
  const close = () => setIsDeciding(false);
  if (status === "waiting" && run) {
    return (
      <>
        <button type="button" disabled={busy} onClick={() => setIsDeciding(true)}>
          Decide
        </button>
        {isDeciding && (
          <Dialog title="This run waits for an approval" onClose={close}>
            <Approvals run={run} onDecided={close} />
          </Dialog>
        )}
      </>
    );
  }
  if (id === conversation.at(-1) || status === "failed" || status === "running") return null;
  return (
    <button type="button" disabled={busy} onClick={() => saveAndCall("resume", { id })}>
      {status === "interrupted" ? "Resume" : "Continue from here"}
    </button>
  );
}

/** This bundle's stored runs, wherever they were started. */
export function RunList() {
  const session = useSession();
  const shown = useRuns((state) => state.shown);
  const [runs, setRuns] = useState<RunSummary[] | null>(null);
  useEffect(() => {
    if (!session.busy) call<RunSummary[]>("runs").then(setRuns);
  }, [session]);
  return (
    <div className="run-list scroll">
      {runs?.length === 0 && (
        <p className="hint">
          Runs of this bundle are listed here, those from the command line too.
        </p>
      )}
      {runs?.map((run) => (
        <div key={run.id} className="run" aria-current={run.id === shown}>
          <button type="button" className="item" title={run.id} onClick={() => showRun(run.id)}>
            <StateIcon state={run.status} />
            <span>
              {run.input || `Run ${run.id.slice(0, 8)}`}
              <small>{TIME.format(run.started)}</small>
              <small>
                <b className={run.wasLive ? "warning" : "idle"}>{run.wasLive ? "Live" : "Tape"}</b>
                {run.session && ` · ${run.session}`}
              </small>
            </span>
          </button>
          {run.id === shown && <NextMove {...run} />}
        </div>
      ))}
    </div>
  );
}
