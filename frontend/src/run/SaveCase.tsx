import { useCallback, useEffect, useState } from "react";
import { call } from "../api";
import { refresh } from "../state/documents";
import { showFile } from "../state/editor";
import { Dialog } from "../ui/Dialog";
import { StateIcon } from "./StateIcon";

export interface SavedCase {
  case: string;
  /** Null if no model was called. */
  tape: string | null;
  command: string;
  /** The flow acts outside itself, so the case is not run unasked. */
  hasEffects: boolean;
}

type Verdict = { passed: boolean; output: string } | "running" | null;

export async function saveCase(): Promise<SavedCase> {
  const saved = await call<SavedCase>("save_case");
  await refresh();
  return saved;
}

export function SavedCaseDialog({ saved, onClose }: { saved: SavedCase; onClose(): void }) {
  const [verdict, setVerdict] = useState<Verdict>(null);
  const run = useCallback(async () => {
    setVerdict("running");
    const failure = (error: Error) => ({ passed: false, output: error.message });
    setVerdict(await call<Verdict>("run_case", { path: saved.case }).catch(failure));
  }, [saved]);
  useEffect(() => {
    if (!saved.hasEffects) run();
  }, [saved, run]);
  const link = (path: string) => (
    <button type="button" className="link" onClick={() => showFile(path).then(onClose)}>
      {path}
    </button>
  );
  return (
    <Dialog
      title="Saved as a test"
      onClose={onClose}
      action={verdict ? undefined : { label: "Run it", run }}
    >
      <p>
        {link(saved.case)} holds your messages, and expects the same replies and path.{" "}
        {saved.tape && <>{link(saved.tape)} holds the model's side. </>}Run it anywhere, with no
        key:
      </p>
      <pre className="command">{saved.command}</pre>
      {!verdict && (
        <p className="hint">This flow acts outside itself, and running the case does that again.</p>
      )}
      {verdict === "running" && (
        <p className="row">
          <StateIcon state="running" /> Running the case
        </p>
      )}
      {verdict && verdict !== "running" && (
        <>
          <p className="row">
            <StateIcon state={verdict.passed ? "success" : "failed"} />
            {verdict.passed ? "The case passes." : "The case does not pass."}
          </p>
          {!verdict.passed && <pre className="command">{verdict.output}</pre>}
        </>
      )}
    </Dialog>
  );
}
