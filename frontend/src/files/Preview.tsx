import { useEffect, useState } from "react";
import { call } from "../api";
import { shownRun, useRuns } from "../state/runs";

interface Rendered {
  text: string;
  error: string | null;
  /** What the template reads, each with the value that the run gives it. */
  keys: { name: string; value: string }[];
}

const RENDER_AFTER_MS = 100;

/** A template as the engine renders it, from the run on show and any values typed here. */
export function Preview({ template }: { template: string }) {
  const run = useRuns((state) => (shownRun(state)?.context ? state.shown : null));
  const [samples, setSamples] = useState<ReadonlyMap<string, string>>(new Map());
  const [rendered, setRendered] = useState<Rendered>({ text: "", error: null, keys: [] });

  useEffect(() => {
    let wanted = true;
    const timer = setTimeout(async () => {
      const given = Object.fromEntries([...samples].filter(([, value]) => value));
      const result = await call<Rendered>("preview", { template, samples: given, run });
      if (wanted) setRendered(result);
    }, RENDER_AFTER_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [template, samples, run]);

  return (
    <section className="preview" aria-label="Preview">
      <h3>As the model gets it</h3>
      {rendered.error ? <p className="note error">{rendered.error}</p> : <pre>{rendered.text}</pre>}
      {rendered.keys.length > 0 && <h3>Try values</h3>}
      {rendered.keys.map(({ name, value }) => (
        <label key={name} className="sample">
          <code>{name}</code>
          <input
            placeholder={value || "empty"}
            value={samples.get(name) ?? ""}
            onChange={(event) => setSamples(new Map(samples).set(name, event.target.value))}
          />
        </label>
      ))}
    </section>
  );
}
