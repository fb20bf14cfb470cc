import { CheckCheck, CircleDot, MessageSquareText, Play, ScanSearch, Zap } from "lucide-react";
import { startTests, type Test, useTests } from "../state/tests";

const canAccept = (test: Test) => test.standing === "failed" && !!test.replay?.canAccept;
const canExpect = (test: Test) => test.standing === "failed" && !!test.replay?.canExpect;

const TASKS = [
  { task: "run", label: "Run", Icon: Play, hint: "Replay on tape. No provider is called." },
  {
    task: "sweep",
    label: "Sweep",
    Icon: Zap,
    hint: "Replay under provider errors and crashes, to see whether the flow survives them.",
  },
  {
    task: "audit",
    label: "Audit",
    Icon: ScanSearch,
    hint: "Replay with worse models, to see whether the expectations would notice.",
  },
  {
    task: "record",
    label: "Record",
    Icon: CircleDot,
    hint: "Call your provider, and keep its replies as the tape. You are asked first.",
  },
  {
    task: "accept",
    label: "Accept",
    Icon: CheckCheck,
    hint: "Keep the recorded replies for the prompts that the flow now sends.",
    fits: canAccept,
  },
  {
    task: "expect",
    label: "Expect the new replies",
    Icon: MessageSquareText,
    hint: "Write the replies that the flow now gives into the case.",
    fits: canExpect,
    isForOne: true,
  },
] as const;

/** The buttons for one case, or without one for all. */
export function Actions({ test }: { test?: Test }) {
  const { tests, busy } = useTests();
  return (
    <fieldset className="actions" disabled={!!busy || !tests.length}>
      {TASKS.map(({ task, label, Icon, hint, ...more }) => {
        const fitting = "fits" in more ? (test ? [test] : tests).filter(more.fits) : null;
        if (fitting?.length === 0 || ("isForOne" in more && !test)) return null;
        const ids = (fitting ?? (test && [test]))?.map(({ id }) => id) ?? null;
        return (
          <button
            type="button"
            key={task}
            className={task === "run" && !test ? "primary" : undefined}
            title={hint}
            onClick={() => startTests(task, ids)}
          >
            <Icon size={14} /> {test ? label : `${label} all`}
          </button>
        );
      })}
    </fieldset>
  );
}
