import { Handle, type Node, type NodeProps, NodeToolbar, Position } from "@xyflow/react";
import { X } from "lucide-react";
import { memo, useState } from "react";
import { FaultView } from "../run/FaultView";
import { StateIcon } from "../run/StateIcon";
import { drillInto } from "../state/editor";
import type { Fault } from "../types";
import { IconButton } from "../ui/IconButton";
import { ANY, type Card, CONTROL, HEADER, ROW, type Row, WIDTH } from "./cards";
import { toggleSparePorts } from "./drawing";
import { KindIcon } from "./KindIcon";
import { useLights } from "./lights";

export type CardNode = Node<{ card: Card }, "card">;

export const HANDLE = 10;
const rowCentre = (at: number) => HEADER + ROW * at + ROW / 2;

/** Where the card below puts its handles, for drawing edges to a node that is out of view. */
export function handleBounds(card: Card): CardNode["handles"] {
  const side = (type: "source" | "target", rows: Row[]) =>
    [{ handle: CONTROL }, ...rows].map(({ handle }, at) => ({
      id: handle,
      type,
      position: type === "source" ? Position.Right : Position.Left,
      x: (type === "source" ? WIDTH : 0) - HANDLE / 2,
      y: (at ? rowCentre(at - 1) : HEADER / 2) - HANDLE / 2,
      width: HANDLE,
      height: HANDLE,
    }));
  return [...side("target", card.inputs), ...side("source", card.outputs)];
}

function Side({ type, rows }: { type: "source" | "target"; rows: Row[] }) {
  const position = type === "source" ? Position.Right : Position.Left;
  return (
    <div className={`ports ${type}`}>
      <Handle
        id={CONTROL}
        type={type}
        position={position}
        className="control"
        style={{ top: HEADER / 2 }}
        title="Drag to order two nodes without passing a value"
      />
      {rows.map(({ handle, label, wired }, at) => (
        <div key={handle} className="port" data-wired={wired} data-any={handle === ANY}>
          <Handle id={handle} type={type} position={position} style={{ top: rowCentre(at) }} />
          <span title={label}>{label}</span>
        </div>
      ))}
    </div>
  );
}

export const NodeCard = memo(function NodeCard({ id, data: { card } }: NodeProps<CardNode>) {
  const light = useLights((state) => state.lights.get(id));
  const [dismissed, setDismissed] = useState<Fault>();
  const { node, problems } = card;
  const worst = problems.find((problem) => problem.severity === "error") ?? problems[0];
  const visits = light?.steps.filter((step) => step.state !== "gated").length ?? 0;
  return (
    <div className="card" data-state={light?.latest.state} data-fault={light?.fault?.outcome}>
      <header>
        <KindIcon kind={card.kind} />
        <div className="names">
          <strong title={node.label}>{node.label}</strong>
          <small>
            {card.kind?.name ?? node.type}
            {visits > 1 && <b> ×{visits}</b>}
          </small>
        </div>

        {light && <StateIcon state={light.fault?.outcome ?? light.latest.state} />}
      </header>
      <div className="sides">
        <Side type="target" rows={card.inputs} />
        <Side type="source" rows={card.outputs} />
      </div>
      {card.spare > 0 && (
        <button type="button" className="fold nodrag" onClick={() => toggleSparePorts(id)}>
          {card.unfolded ? "fewer ports" : `${card.spare} more`}
        </button>
      )}
      {card.hasChild && (
        <button type="button" className="drill nodrag" onClick={() => drillInto(id)}>
          Open
        </button>
      )}
      {worst && !light?.fault && (
        <p
          className={`card-problem ${worst.severity}`}
          title={problems.map((p) => p.message).join("\n")}
        >
          <span>
            {problems.length > 1 && `(1 of ${problems.length}) `}
            {worst.message}
          </span>
        </p>
      )}
      {light?.fault && light.fault !== dismissed && (
        <NodeToolbar
          isVisible
          position={Position.Bottom}
          align="end"
          className="card-fault nowheel nopan"
        >
          <FaultView fault={light.fault} />
          <IconButton label="Hide" icon={X} onClick={() => setDismissed(light.fault)} />
        </NodeToolbar>
      )}
    </div>
  );
});
