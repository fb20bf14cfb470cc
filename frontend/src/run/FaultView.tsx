import type { Fault } from "../types";
import { STATE_WORDS } from "./StateIcon";

export function FaultView({ fault }: { fault: Fault }) {
  return (
    <div className={`fault note ${fault.outcome === "drift" ? "warning" : "error"}`}>
      <strong>{STATE_WORDS[fault.outcome]}</strong>
      <p>
        {fault.spans.map(({ side, text }, at) => {
          if (side === "same") return text;
          const Mark = side === "old" ? "del" : "ins";
          return <Mark key={at}>{text}</Mark>;
        })}
      </p>
    </div>
  );
}
