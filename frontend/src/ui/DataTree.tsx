import { useState } from "react";
import { asText, type Fields, isFields } from "../json";

const GIST_LENGTH = 80;
// What is this short as JSON starts unfolded.
const SHORT = 600;

function Entry({ name, value }: { name: string; value: unknown }) {
  const [open, setOpen] = useState(() => asText(value).length < SHORT);
  const members = Array.isArray(value) || isFields(value) ? Object.keys(value).length : 0;
  if (!members) {
    const isText = typeof value === "string" && value !== "";
    return (
      <div className="leaf">
        <b>{name}</b> <span data-text={isText}>{isText ? value : JSON.stringify(value)}</span>
      </div>
    );
  }
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <b>{name}</b> {!open && <i>{asText(value).slice(0, GIST_LENGTH)}</i>}
      </summary>
      {open && <DataTree data={value as Fields} />}
    </details>
  );
}

export function DataTree({ data }: { data: Fields }) {
  return (
    <div className="data">
      {Object.entries(data).map(([name, value]) => (
        <Entry key={name} name={name} value={value} />
      ))}
    </div>
  );
}
