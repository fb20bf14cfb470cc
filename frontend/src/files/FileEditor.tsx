import { edit, useText } from "../state/documents";
import { useProject } from "../state/editor";
import { travel } from "../state/travel";
import { CodeEditor, type Language } from "./CodeEditor";
import { Preview } from "./Preview";

function languageOf(path: string): Language {
  if (/\.py$/i.test(path)) return "python";
  if (/\.json$/i.test(path)) return "json";
  if (/\.ya?ml$/i.test(path)) return "yaml";
  return /\.pt$|(^|\/)prompts\//i.test(path) ? "template" : "text";
}

export function FileEditor({ path }: { path: string }) {
  const text = useText(path) ?? "";
  const { readOnly } = useProject();
  const language = languageOf(path);
  return (
    <div className="file-editor">
      <CodeEditor
        isFile
        label={path}
        language={language}
        value={text}
        readOnly={readOnly}
        onChange={(typed) => edit({ [path]: typed }, "typing")}
        onTravel={(direction) => travel(path, direction)}
      />
      {language === "template" && <Preview template={text} />}
    </div>
  );
}
