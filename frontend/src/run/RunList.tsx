import { useEffect, useState } from "react";
import { call } from "../api";
import { saveAndCall, showRun, useRuns, useSession } from "../state/runs";
import type { RunSummary } from "../types";
import { StateIcon } from "./StateIcon";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** This bundle's stored runs, wherever they were started. */
export function RunList() {
  const { busy, runs: conversation } = useSession();
  const shown = useRuns((state) => state.shown);
  const [runs, setRuns] = useState<RunSummary[] | null>(null);
  useEffect(() => {
    if (!busy) call<RunSummary[]>("runs").then(setRuns);
  }, [busy]);
  return (
    <div className="run-list scroll">
      {runs?.length === 0 && (
        <p className="hint">
          Runs of this bundle are listed here, those from the command line too.
        </p>
      )}
      {runs?.map(({ id, status, input, started }) => (
        <div key={id} className="run" aria-current={id === shown}>
          <button type="button" className="item" title={id} onClick={() => showRun(id)}>
            <StateIcon state={status} />
            <span>
              {input || `Run ${id.slice(0, 8)}`}
              <small>{TIME.format(started)}</small>
            </span>
          </button>
          {id === shown &&
            id !== conversation.at(-1) &&
            status !== "failed" &&
            status !== "running" && (
              <button type="button" disabled={busy} onClick={() => saveAndCall("resume", { id })}>
                {status === "interrupted" ? "Resume" : "Continue from here"}
              </button>
            )}
        </div>
      ))}
    </div>
  );
}
