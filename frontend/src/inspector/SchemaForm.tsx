/** A form for any JSON Schema of an object, which is all that a node type has to supply. */

import { CodeEditor, type Language } from "../files/CodeEditor";
import { Preview } from "../files/Preview";
import { setValue } from "../flow/edits";
import { asFields, asString, asText, isFields, type Path } from "../json";
import { useDocuments } from "../state/documents";
import { showFile, useLevel, useProject } from "../state/editor";
import type { Schema } from "../types";
import { Choice, Field, type InputProps, JsonInput, LOOSE, TextInput } from "./inputs";

const SCHEME = "agrc://";
const LANGUAGES = new Map<string | undefined, Language>([
  ["text/x-python", "python"],
  ["text/x-template", "template"],
]);

/** Follows a reference, and looks through "or null". */
export function resolve(schema: Schema, root: Schema): Schema {
  const { $ref, anyOf, ...own } = schema;
  const options = anyOf?.filter((option) => option.type !== "null");
  const target = $ref
    ? root.$defs?.[$ref.split("/").at(-1) ?? ""]
    : options?.length === 1 && options[0];
  return target ? { ...resolve(target, root), ...own } : schema;
}

export function labelOf(key: string): string {
  const words = key
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .trim()
    .toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function useBundlePrefix(): string {
  const { bundle } = useLevel();
  return bundle && `${bundle}/`;
}

function OpenLink({ address }: { address: string }) {
  const path = useBundlePrefix() + address.slice(SCHEME.length);
  const exists = useDocuments((state) => state.files.includes(path));
  const { takesFiles } = useProject();
  if (!(exists || takesFiles) || !/\.\w+$/.test(address)) return null;
  return (
    <button type="button" className="link" onClick={() => showFile(path)}>
      {exists ? "Open" : "Write"} {address.slice(SCHEME.length)}
    </button>
  );
}

function SourceInput({ language, ...props }: InputProps & { language: Language }) {
  const text = asText(props.value ?? "");
  const { readOnly } = useProject();
  const onChange = (typed: string) => props.onChange(typed || undefined);
  return (
    <>
      <CodeEditor
        label={props.label}
        language={language}
        value={text}
        onChange={onChange}
        readOnly={readOnly}
      />
      {language === "template" && /\{[{%]/.test(text) && <Preview template={text} />}
    </>
  );
}

function Input({ schema, ...props }: InputProps & { schema: Schema }) {
  const language = LANGUAGES.get(schema.contentMediaType);
  if (schema.enum) return <Choice options={schema.enum} {...props} />;
  if (language) return <SourceInput language={language} {...props} />;
  if (schema.type === "string") return <TextInput {...props} />;
  if (schema.type === "array") return <JsonInput {...props} placeholder="[ JSON ]" />;
  if (schema.type === "object") return <JsonInput {...props} placeholder="{ JSON }" />;
  return <TextInput codec={LOOSE} {...props} />;
}

interface Props {
  schema: Schema;
  root?: Schema;
  /** Where the object is in the flow, and what it holds. */
  path: Path;
  values: unknown;
  keys?: string[];
}

export function SchemaForm({ schema, root = schema, path, values, keys }: Props) {
  const properties = new Map(Object.entries(schema.properties ?? {}));
  return (keys ?? [...properties.keys()]).map((key) => {
    const field = resolve(properties.get(key) ?? {}, root);
    const [label, value] = [labelOf(key), asFields(values)[key]];
    const onChange = (changed: unknown) => setValue([...path, key], changed);
    if (field.properties && (value == null || isFields(value))) {
      return (
        <fieldset key={key} className="nested">
          <legend>{label}</legend>
          <SchemaForm schema={field} root={root} path={[...path, key]} values={value} />
        </fieldset>
      );
    }
    if (field.type === "boolean" && typeof (value ?? false) === "boolean") {
      const usual = field.default === true;
      return (
        <label key={key} className="field check">
          <input
            type="checkbox"
            checked={(value ?? usual) === true}
            onChange={({ target }) =>
              onChange(target.checked === usual ? undefined : target.checked)
            }
          />
          <span>{label}</span>
          {field.description && <small>{field.description}</small>}
        </label>
      );
    }
    const usual = asText(field.default ?? "");
    const placeholder = field.enum && usual ? `${usual} (default)` : usual;
    return (
      <Field key={key} label={label} hint={field.description}>
        <Input
          schema={field}
          label={label}
          value={value}
          onChange={onChange}
          placeholder={placeholder}
        />
        {asString(value).startsWith(SCHEME) && <OpenLink address={asString(value)} />}
      </Field>
    );
  });
}
