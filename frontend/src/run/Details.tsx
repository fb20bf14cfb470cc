import { CircleX, TriangleAlert } from "lucide-react";
import { useState } from "react";
import { useDrawing } from "../flow/drawing";
import { reveal, scopeOf, select, useEditor } from "../state/editor";
import { shownRun, useRuns } from "../state/runs";
import type { Problem, Run } from "../types";
import { DataTree } from "../ui/DataTree";
import { Tabs } from "../ui/Tabs";
import { Trace } from "./Trace";

function locate({ file, node, edge }: Problem): void {
  if (file !== null) return;
  if (edge !== null) select([], [edge]);
  else if (node) reveal(scopeOf(useEditor.getState().trail), node, "settings");
}

function Problems({ problems }: { problems: Problem[] }) {
  return (
    <div className="scroll problems">
      {!problems.length && <p className="hint">The flow is valid.</p>}
      {problems.map((problem, at) => (
        <button type="button" key={at} className="item" onClick={() => locate(problem)}>
          <span className={`state ${problem.severity}`} title={problem.severity}>
            {problem.severity === "error" ? <CircleX size={14} /> : <TriangleAlert size={14} />}
          </span>
          <span>
            <b>{[problem.file, problem.node].filter(Boolean).join(": ")}</b> {problem.message}
          </span>
        </button>
      ))}
    </div>
  );
}

function Context({ run }: { run: Run }) {
  if (!run.context) return <p className="hint">The context is shown once the run has ended.</p>;
  return (
    <section className="scroll form" aria-label="Context">
      <DataTree data={run.context} />
    </section>
  );
}

export function Details() {
  const [tab, setTab] = useState<"trace" | "context" | "problems">("trace");
  const run = useRuns(shownRun);
  const problems = useEditor((state) => state.analysis.problems);
  const worst = problems.some((problem) => problem.severity === "error") ? "error" : "warning";
  const isBlank = useDrawing(({ flow }) => flow.readable && !flow.nodes.size);
  const count = problems.length > 0 && !isBlank && (
    <b className={`count ${worst}`}>{problems.length}</b>
  );
  return (
    <section className="details" aria-label="Details">
      <Tabs
        tabs={{ trace: "Trace", context: "Context", problems: <>Problems {count}</> }}
        current={tab}
        onChange={setTab}
      />
      {tab === "problems" && <Problems problems={problems} />}
      {tab !== "problems" && !run && (
        <p className="hint">Send a message, or pick an earlier run under Runs.</p>
      )}
      {tab === "trace" && run && <Trace run={run} />}
      {tab === "context" && run && <Context run={run} />}
    </section>
  );
}
