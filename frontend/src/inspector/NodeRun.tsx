import { useState } from "react";
import { useLights } from "../flow/lights";
import { FaultView } from "../run/FaultView";
import { STATE_WORDS, StateIcon } from "../run/StateIcon";
import { duration, tokens } from "../run/wording";
import { shownRun, useRuns } from "../state/runs";
import { DataTree } from "../ui/DataTree";

/** What a node was given and what it gave, in the run on show. */
export function NodeRun({ id }: { id: string }) {
  const light = useLights((state) => state.lights.get(id));
  const timed = useRuns((state) => shownRun(state)?.timed);
  const [picked, setPicked] = useState<{ of: unknown; at: number } | null>(null);
  if (!light) return <p className="hint">This node has no part in the run on show.</p>;
  const step = (picked?.of === light && light.steps[picked.at]) || light.latest;
  const sections = { Inputs: step.inputs, Outputs: step.outputs };
  return (
    <>
      <div className="row">
        <StateIcon state={step.faults[0]?.outcome ?? step.state} />
        <strong>{step.faults.length ? "Left the tape" : STATE_WORDS[step.state]}</strong>
        {timed && step.end !== null && step.state !== "gated" && (
          <small>{duration(step.end - step.start)}</small>
        )}
        {light.steps.length > 1 && (
          <select
            aria-label="Visit"
            value={light.steps.indexOf(step)}
            onChange={(event) => setPicked({ of: light, at: Number(event.target.value) })}
          >
            {light.steps.map(({ item }, at) => (
              <option key={at} value={at}>
                Visit {at + 1} of {light.steps.length} {item && `(item ${item})`}
              </option>
            ))}
          </select>
        )}
      </div>
      {step.faults.map((fault, at) => (
        <FaultView key={at} fault={fault} />
      ))}
      {step.error && !step.faults.length && <p className="note error">{step.error}</p>}
      {step.calls.map((call, at) => (
        <small key={at}>
          {[`${call.provider} / ${call.model}`, tokens([call])].filter(Boolean).join(" · ")}
        </small>
      ))}
      {Object.entries(sections).map(
        ([title, data]) =>
          Object.keys(data).length > 0 && (
            <section key={title} aria-label={title}>
              <h3>{title}</h3>
              <DataTree data={data} />
            </section>
          ),
      )}
      {step.printed && (
        <section aria-label="Printed">
          <h3>Printed</h3>
          <pre>{step.printed}</pre>
        </section>
      )}
    </>
  );
}
