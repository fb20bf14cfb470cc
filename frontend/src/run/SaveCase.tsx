import { call } from "../api";
import { refresh, saveAll } from "../state/disk";
import { showFile, showTests } from "../state/editor";
import { refreshTests, startTests, useTests } from "../state/tests";
import { StandingIcon } from "../tests/StandingIcon";
import { Dialog } from "../ui/Dialog";
import { plural } from "./wording";

export interface SavedCase {
  case: string;
  /** Null if no model was called. */
  tape: string | null;
  /** How many earlier turns a case could not repeat. */
  leftOut: number;
  command: string;
  /** The flow acts outside itself, so the case is not run unasked. */
  hasEffects: boolean;
}

const SENTENCES: Record<string, string> = {
  passed: "The case passes.",
  failed: "The case does not pass.",
  running: "Running the case",
};

/** Saves the files first, so that the verdict is for them as they are shown. */
export async function saveCase(): Promise<SavedCase | null> {
  if (!(await saveAll())) return null;
  const saved = await call<SavedCase>("save_case");
  await refresh();
  await refreshTests();
  const { files, busy } = useTests.getState();
  const isUsable = files.some(({ name, problem }) => name === saved.case && !problem);
  if (isUsable && !saved.hasEffects && !busy) await startTests("run", [saved.case]);
  return saved;
}

export function SavedCaseDialog({ saved, onClose }: { saved: SavedCase; onClose(): void }) {
  const test = useTests((state) => state.tests.find(({ id }) => id === saved.case));
  const problem = useTests(
    ({ files, outcome }) =>
      files.find(({ name }) => name === saved.case)?.problem ??
      (outcome?.tone === "error" && outcome.text),
  );
  const needsRun = test?.standing === "unrun" || test?.standing === "outdated";
  const link = (path: string) => (
    <button type="button" className="link" onClick={() => showFile(path).then(onClose)}>
      {path}
    </button>
  );
  const show = () => {
    useTests.setState({ selected: saved.case });
    showTests();
    onClose();
  };
  return (
    <Dialog
      title="Saved as a test"
      onClose={onClose}
      action={
        needsRun ? { label: "Run it", run: () => startTests("run", [saved.case]) } : undefined
      }
      otherButtons={
        <button type="button" onClick={show}>
          Show in Tests
        </button>
      }
    >
      <p>
        {link(saved.case)} holds your messages, and expects the same replies and path.{" "}
        {saved.tape && <>{link(saved.tape)} holds the model's side. </>}Run it anywhere, with no
        key:
      </p>
      <pre className="command">{saved.command}</pre>
      {saved.leftOut > 0 && (
        <p className="note warning">
          It starts from the context that {plural(saved.leftOut, "earlier turn")} left, and checks
          only what came after. A test cannot repeat a run whose request expired, or that began or
          was decided elsewhere.
        </p>
      )}
      {needsRun && saved.hasEffects && (
        <p className="hint">This flow acts outside itself, and running the case does that again.</p>
      )}
      {test && !needsRun && (
        <p className="row">
          <StandingIcon test={test} /> {SENTENCES[test.standing] ?? test.words}
        </p>
      )}
      {problem && <p className="note error">{problem}</p>}
    </Dialog>
  );
}
