import type { Fault, Span } from "../types";
import { STATE_WORDS } from "./StateIcon";

/** A message, in which the words that differ are marked. */
export function Marked({ spans }: { spans: Span[] }) {
  return spans.map(({ side, text }, at) => {
    if (side === "same") return text;
    const Mark = side === "old" ? "del" : "ins";
    return <Mark key={at}>{text}</Mark>;
  });
}

export function FaultView({ fault }: { fault: Fault }) {
  return (
    <div className={`fault note ${fault.outcome === "drift" ? "warning" : "error"}`}>
      <strong>{STATE_WORDS[fault.outcome]}</strong>
      <p>
        <Marked spans={fault.spans} />
      </p>
    </div>
  );
}
