/** Inputs that turn typing into JSON values. An empty one means that the key is absent. */

import { type ReactNode, useState } from "react";
import { CodeEditor } from "../files/CodeEditor";
import { asText, tryParse } from "../json";
import { useProject } from "../state/editor";

export interface InputProps {
  label: string;
  value: unknown;
  onChange(value: unknown): void;
  placeholder?: string;
}

export interface Codec {
  show(value: unknown): string;
  read(text: string): unknown;
}

export const TEXT: Codec = { show: (value) => asText(value ?? ""), read: (text) => text };

/** JSON if it parses, else text. So `1` is a number, and the text "1" shows its quotes. */
export const LOOSE: Codec = {
  show: (value) =>
    typeof value === "string" && value && tryParse(value) === undefined
      ? value
      : (JSON.stringify(value) ?? ""),
  read: (text) => {
    const value = tryParse(text);
    return value === undefined ? text : value;
  },
};

/** JSON, or the address or template that stands for it. Unfinished JSON is kept as text. */
const STRUCTURE: Codec = {
  show: (value) => asText(value, 2),
  read: (text) => tryParse(text) ?? text,
};

const isUnfinished = (text: string) =>
  text !== "" && !/^agrc:\/\/|\{\{\s*\w|\{%/.test(text) && tryParse(text) === undefined;

/** Keeps the text as typed, for as long as the value is the one that it gave. */
function useDraft({ value, onChange }: InputProps, codec: Codec) {
  const [draft, setDraft] = useState<{ text: string; gave?: string } | null>(null);
  const current = draft && draft.gave === JSON.stringify(value) ? draft : null;
  const type = (text: string) => {
    const read = text === "" ? undefined : codec.read(text);
    setDraft({ text, gave: JSON.stringify(read) });
    onChange(read);
  };
  return { text: current?.text ?? codec.show(value), type };
}

export function TextInput({ codec = TEXT, ...props }: InputProps & { codec?: Codec }) {
  const { text, type } = useDraft(props, codec);
  return (
    <textarea
      rows={1}
      spellCheck={false}
      aria-label={props.label}
      placeholder={props.placeholder}
      value={text}
      onChange={(event) => type(event.target.value)}
      onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && event.preventDefault()}
    />
  );
}

export function JsonInput(props: InputProps) {
  const { text, type } = useDraft(props, STRUCTURE);
  const { readOnly } = useProject();
  return (
    <>
      <CodeEditor
        label={props.label}
        language="json"
        placeholder={props.placeholder}
        value={text}
        onChange={type}
        readOnly={readOnly}
      />
      {isUnfinished(text) && (
        <small className="error">Not JSON yet. It is kept as you typed it.</small>
      )}
    </>
  );
}

/** For names that other things refer to: the change is made on Enter or on leaving. */
export function NameInput({ label, value, onChange, placeholder }: NameProps) {
  const [draft, setDraft] = useState<string | null>(null);
  return (
    <input
      spellCheck={false}
      aria-label={label}
      placeholder={placeholder}
      value={draft ?? value}
      onChange={(event) => setDraft(event.target.value)}
      onKeyDown={(event) => event.key === "Enter" && event.currentTarget.blur()}
      onBlur={() => {
        if (draft !== null && draft.trim() !== value) onChange(draft.trim());
        setDraft(null);
      }}
    />
  );
}

interface NameProps extends InputProps {
  value: string;
  onChange(name: string): void;
}

interface ChoiceProps extends InputProps {
  options: unknown[];
  wording?: ReadonlyMap<unknown, string>;
}

export function Choice({ options, wording, ...props }: ChoiceProps) {
  const all = [undefined, ...new Set([...options, props.value].filter((each) => each != null))];
  return (
    <select
      aria-label={props.label}
      value={all.indexOf(props.value ?? undefined)}
      onChange={(event) => props.onChange(all[Number(event.target.value)])}
    >
      {all.map((option, at) => (
        <option key={at} value={at}>
          {at ? (wording?.get(option) ?? asText(option)) : props.placeholder || "not set"}
        </option>
      ))}
    </select>
  );
}

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string;
  children: ReactNode;
}) {
  return (
    <div className="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </div>
  );
}
