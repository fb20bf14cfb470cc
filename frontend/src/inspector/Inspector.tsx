import { Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import type { Card } from "../flow/cards";
import { useDrawing } from "../flow/drawing";
import { removeSelection, setValue } from "../flow/edits";
import { KindIcon } from "../flow/KindIcon";
import type { FlowEdge } from "../flow/model";
import { plural } from "../run/wording";
import { useEditor, useProject } from "../state/editor";
import type { Problem } from "../types";
import { IconButton } from "../ui/IconButton";
import { Tabs } from "../ui/Tabs";
import { Choice, Field, TextInput } from "./inputs";
import { NodeRun } from "./NodeRun";
import { NodeSettings } from "./NodeSettings";

const CONTROL_KEY = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl";
const SHORTCUTS = {
  Save: [CONTROL_KEY, "S"],
  Undo: [CONTROL_KEY, "Z"],
  Redo: [CONTROL_KEY, "Shift", "Z"],
  Copy: [CONTROL_KEY, "C"],
  Paste: [CONTROL_KEY, "V"],
  Duplicate: [CONTROL_KEY, "D"],
  Delete: ["Del"],
  "Select several": ["Shift", "drag"],
};

function Heading({ children, deletes = true }: { children: ReactNode; deletes?: boolean }) {
  const { readOnly } = useProject();
  return (
    <header className="bar">
      {children}
      {deletes && !readOnly && (
        <IconButton label="Delete" icon={Trash2} onClick={removeSelection} />
      )}
    </header>
  );
}

function Form({ problems = [], children }: { problems?: Problem[]; children: ReactNode }) {
  const { readOnly } = useProject();
  return (
    <>
      <div className="scroll">
        <fieldset className="form" disabled={readOnly}>
          {children}
        </fieldset>
      </div>
      {problems.length > 0 && (
        <footer className="form">
          {problems.map(({ severity, message }, at) => (
            <p key={at} className={`note ${severity}`}>
              {message}
            </p>
          ))}
        </footer>
      )}
    </>
  );
}

function NodePanel({ card }: { card: Card }) {
  const tab = useEditor((state) => state.inspectorTab);
  return (
    <>
      <Heading>
        <KindIcon kind={card.kind} />
        <h2>{card.kind?.name ?? card.node.type}</h2>
      </Heading>
      <Tabs
        tabs={{ settings: "Settings", run: "Inputs and outputs" }}
        current={tab}
        onChange={(inspectorTab) => useEditor.setState({ inspectorTab })}
      />
      {tab === "run" ? (
        <div className="scroll form">
          <NodeRun id={card.node.id} />
        </div>
      ) : (
        <Form problems={card.problems}>
          <small>{card.kind?.description}</small>
          <NodeSettings card={card} />
        </Form>
      )}
    </>
  );
}

function EdgePanel({ edge }: { edge: FlowEdge }) {
  const { problems } = useEditor((state) => state.analysis);
  const field = (key: string, label: string, placeholder = "") => (
    <Field label={label}>
      <TextInput
        label={label}
        placeholder={placeholder}
        value={edge.fields[key]}
        onChange={(value) => setValue(["edges", edge.index, key], value)}
      />
    </Field>
  );
  return (
    <>
      <Heading>
        <h2>{edge.sourcePort ? "Data edge" : "Control edge"}</h2>
      </Heading>
      <Form problems={problems.filter((each) => each.file === null && each.edge === edge.index)}>
        {field("sourcePort", `Output of ${edge.source}`, "none: it only orders the nodes")}
        {field("targetPort", `Input of ${edge.target}`, edge.sourcePort)}
        {field("label", "Label")}
      </Form>
    </>
  );
}

function FlowPanel() {
  const { flow } = useDrawing();
  return (
    <>
      <Heading deletes={false}>
        <h2>Flow</h2>
        <small>
          {plural(flow.nodes.size, "node")}, {plural(flow.edges.length, "edge")}
        </small>
      </Heading>
      <Form>
        <p className="hint">Select a node to set it up, or to see what it did in a run.</p>
        <Field label="Error node" hint="Runs when a failure is about to end the run.">
          <Choice
            label="Error node"
            options={[...flow.nodes.keys()]}
            value={flow.fields.errorNode}
            onChange={(id) => setValue(["errorNode"], id)}
          />
        </Field>
        <h3>Edges</h3>
        <p className="legend">
          <i /> Carries a value, port to port
        </p>
        <p className="legend">
          <i className="dashed" /> Sets the order, header to header
        </p>
        <h3>Keys</h3>
        <dl className="keys">
          {Object.entries(SHORTCUTS).map(([action, keys]) => (
            <div key={action}>
              <dt>{action}</dt>
              <dd>
                {keys.map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </dd>
            </div>
          ))}
        </dl>
      </Form>
    </>
  );
}

export function Inspector() {
  const selection = useEditor((state) => state.selection);
  const { flow, cards } = useDrawing();
  const picked = [...selection.nodes].flatMap((id) => cards.get(id) ?? []);
  const edges = [...selection.edges].flatMap((index) => flow.edges[index] ?? []);
  const [card, edge] = [picked[0], edges[0]];
  let panel = <FlowPanel />;
  if (card && picked.length === 1) panel = <NodePanel key={card.node.index} card={card} />;
  else if (!card && edge && edges.length === 1) panel = <EdgePanel key={edge.index} edge={edge} />;
  else if (card || edge) {
    panel = (
      <Heading>
        <h2>{card ? plural(picked.length, "node") : plural(edges.length, "edge")} selected</h2>
      </Heading>
    );
  }
  return (
    <aside className="inspector" aria-label="Inspector">
      {panel}
    </aside>
  );
}
