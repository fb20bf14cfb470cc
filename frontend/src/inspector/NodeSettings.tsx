import { useState } from "react";
import { ANY, type Card } from "../flow/cards";
import { useDrawing } from "../flow/drawing";
import { renameNode, setValue } from "../flow/edits";
import { asFields, asList } from "../json";
import { useProject } from "../state/editor";
import type { Schema } from "../types";
import { Conditions } from "./Conditions";
import { Choice, Field, LOOSE, NameInput, TextInput } from "./inputs";
import { resolve, SchemaForm } from "./SchemaForm";

/** Values for the inputs that no edge feeds. */
function PortDefaults({ card: { node, ports, inputs } }: { card: Card }) {
  const declared = asList(node.fields.inputs).map(asFields);
  const [startsOpen] = useState(declared.some((port) => port.default != null));
  const shown = inputs.filter((row) => row.handle !== ANY);
  const names = [...new Set([...ports.inputs, ...shown.map((row) => row.label)])];
  const unfed = names.filter((name) => !shown.some((row) => row.wired && row.label === name));
  const path = ["nodes", node.index, "inputs"];
  const setDefault = (name: string, value: unknown) => {
    const at = declared.findIndex((port) => port.name === name);
    if (at >= 0) return setValue([...path, at, "default"], value);
    // A node that lists any port may use only those that it lists.
    const added = (declared.length ? [name] : names).map((each) => ({
      name: each,
      type: "any",
      default: each === name ? value : undefined,
    }));
    setValue(path, [...declared, ...added]);
  };
  if (!unfed.length) return null;
  return (
    <details open={startsOpen}>
      <summary>Values for unwired inputs</summary>
      {unfed.map((name) => (
        <Field key={name} label={name}>
          <TextInput
            label={`Value of ${name}`}
            codec={LOOSE}
            value={declared.find((port) => port.name === name)?.default}
            onChange={(value) => setDefault(name, value)}
          />
        </Field>
      ))}
    </details>
  );
}

function OnFailure({ card: { node } }: { card: Card }) {
  const { nodeSchema } = useProject();
  const ids = [...useDrawing((state) => state.cards).keys()].filter((id) => id !== node.id);
  const handling = asFields(node.fields.errorHandling);
  const schema = resolve(nodeSchema.properties?.errorHandling ?? {}, nodeSchema);
  const path = ["nodes", node.index, "errorHandling"];
  const bind = (key: string) => ({
    value: handling[key],
    onChange: (value: unknown) => setValue([...path, key], value),
  });
  return (
    <details>
      <summary>If it fails</summary>
      <Field label="Strategy">
        <Choice
          label="Strategy"
          options={schema.properties?.strategy?.enum ?? []}
          {...bind("strategy")}
        />
      </Field>
      {handling.strategy === "retry" && (
        <SchemaForm schema={schema} path={path} values={handling} keys={["maxRetries"]} />
      )}
      {(handling.strategy === "retry" || handling.strategy === "fallback") && (
        <Field label="Fallback node">
          <Choice label="Fallback node" options={ids} {...bind("fallbackNode")} />
        </Field>
      )}
    </details>
  );
}

export function NodeSettings({ card }: { card: Card }) {
  const { nodeSchema, commonSettings } = useProject();
  const { node, kind } = card;
  const schema: Schema = kind?.schema ?? {};
  const path = ["nodes", node.index];
  const config = { schema, path: [...path, "config"], values: node.fields.config };
  const operators = schema.$defs?.Condition?.properties?.operator?.enum;
  const elsewhere = [...commonSettings, ...(operators ? ["conditions", "default"] : [])];
  // Keys that the schema lacks are shown too, so that a misspelt one can be cleared.
  const keys = Object.keys({ ...schema.properties, ...asFields(node.fields.config) });
  return (
    <>
      <div className="pair">
        <Field label="Label">
          <TextInput
            label="Label"
            value={node.fields.label}
            onChange={(label) => setValue([...path, "label"], label ?? "")}
          />
        </Field>
        <Field label="Id">
          <NameInput label="Id" value={node.id} onChange={(id) => renameNode(node.id, id)} />
        </Field>
      </div>
      {operators && <Conditions node={node} operators={operators} />}
      <SchemaForm {...config} keys={keys.filter((key) => !elsewhere.includes(key))} />
      <PortDefaults card={card} />
      <OnFailure card={card} />
      <details>
        <summary>Advanced</summary>
        <SchemaForm {...config} keys={commonSettings} />
        <SchemaForm
          schema={nodeSchema}
          path={path}
          values={node.fields}
          keys={["checkpoint", "idempotent", "description", "inputs", "outputs"]}
        />
      </details>
    </>
  );
}
