import type { Fault } from "../types";
import { STATE_WORDS } from "./StateIcon";

// The tape's own notation for a change: [-recorded-]{+sent+}.
const CHANGE = /(\[-.*?-\]|\{\+.*?\+\})/;

export function FaultView({ fault }: { fault: Fault }) {
  return (
    <div className={`fault note ${fault.outcome === "drift" ? "warning" : "error"}`}>
      <strong>{STATE_WORDS[fault.outcome]}</strong>
      <p>
        {fault.detail.split(CHANGE).map((piece, at) => {
          if (at % 2 === 0) return piece;
          const Mark = piece.startsWith("[") ? "del" : "ins";
          return <Mark key={at}>{piece.slice(2, -2)}</Mark>;
        })}
      </p>
    </div>
  );
}
