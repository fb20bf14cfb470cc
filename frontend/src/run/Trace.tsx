import { ChevronLeft, ChevronRight, ChevronsRight, Download } from "lucide-react";
import { type CSSProperties, memo } from "react";
import { asText } from "../json";
import { reveal } from "../state/editor";
import { useRuns } from "../state/runs";
import type { Run, Step } from "../types";
import { IconButton } from "../ui/IconButton";
import { StateIcon } from "./StateIcon";
import { duration, plural, tokens } from "./wording";

function stepTo(step: Step | undefined, cursor: number): void {
  if (!step) return;
  useRuns.setState({ cursor });
  reveal(step.scope, step.node, "run");
}

function download(run: Run): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([asText({ version: 1, ...run }, 2)]));
  link.download = `run-${run.id.slice(0, 8)}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}

const scrollTo = (row: HTMLElement | null) => {
  row?.scrollIntoView({ block: "nearest" });
};

interface RowProps {
  step: Step;
  index: number;
  timed: boolean;
  when: "past" | "now" | "future";
}

const Row = memo(function Row({ step, index, timed, when }: RowProps) {
  // The scale is a CSS variable, so that a run that grows does not render its rows again.
  const percent = (time: number) => `calc(100% * ${time} / var(--run-length))`;
  const length = (step.end ?? step.start) - step.start;
  const hasBar = timed && step.state !== "gated";
  return (
    <button
      type="button"
      className="step"
      data-when={when}
      data-state={step.state}
      ref={when === "now" ? scrollTo : undefined}
      onClick={() => stepTo(step, index)}
    >
      <span className="name" style={{ paddingLeft: step.scope.length * 14 }}>
        <StateIcon state={step.faults[0]?.outcome ?? step.state} />
        {step.item && <small title="The Map's item">{step.item}</small>}
        <span>{step.label}</span>
      </span>
      <span className="track">
        {hasBar && (
          <i
            data-model={step.calls.length > 0}
            style={{ left: `min(${percent(step.start)}, 100% - 3px)`, width: percent(length) }}
          />
        )}
      </span>
      <small title={tokens(step.calls)}>{tokens(step.calls).replace(" tokens", "")}</small>
      <small>
        {hasBar && step.end !== null && duration(length)}
        {step.state === "gated" && "not run"}
      </small>
    </button>
  );
});

export function Trace({ run }: { run: Run }) {
  const cursor = useRuns((state) => state.cursor);
  const { steps } = run;
  const total = run.timed
    ? steps.reduce((most, step) => Math.max(most, step.end ?? step.start), 0)
    : null;
  const go = (index: number) => stepTo(steps[index], index);
  const facts = [
    cursor === null ? plural(steps.length, "step") : `Step ${cursor + 1} of ${steps.length}`,
    total === null ? "read from checkpoints" : duration(total),
    tokens(steps.flatMap((step) => step.calls)),
  ];
  return (
    <>
      <div className="stepper">
        <IconButton
          label="Previous step"
          icon={ChevronLeft}
          disabled={cursor === 0}
          onClick={() => go((cursor ?? steps.length) - 1)}
        />
        <IconButton
          label="Next step"
          icon={ChevronRight}
          disabled={cursor === steps.length - 1}
          onClick={() => go((cursor ?? -1) + 1)}
        />
        <IconButton
          label="Show the whole run"
          icon={ChevronsRight}
          disabled={cursor === null}
          onClick={() => useRuns.setState({ cursor: null })}
        />
        <small>{facts.filter(Boolean).join(" · ")}</small>
        <IconButton label="Export the trace" icon={Download} onClick={() => download(run)} />
      </div>
      <div className="scroll steps" style={{ "--run-length": total || 1 } as CSSProperties}>
        {steps.map((step, index) => (
          <Row
            key={index}
            step={step}
            index={index}
            timed={run.timed}
            when={index === cursor ? "now" : index > (cursor ?? Infinity) ? "future" : "past"}
          />
        ))}
        {run.omittedSteps > 0 && (
          <p className="hint">{plural(run.omittedSteps, "later step")} not kept.</p>
        )}
      </div>
    </>
  );
}
