import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { python } from "@codemirror/lang-python";
import { yaml } from "@codemirror/lang-yaml";
import {
  bracketMatching,
  indentUnit,
  StreamLanguage,
  syntaxHighlighting,
} from "@codemirror/language";
import { Annotation, Compartment, EditorState, type Extension } from "@codemirror/state";
import {
  EditorView,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  placeholder,
} from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef } from "react";
import type { Direction } from "../state/travel";

export type Language = "python" | "json" | "yaml" | "template" | "text";

const template = StreamLanguage.define({
  token(stream) {
    if (stream.match(/^\{\{\s*[^\s"{}]+\s*\}\}/)) return "typeName";
    if (stream.match(/^\{%.*?%\}/)) return "keyword";
    stream.next();
    stream.eatWhile(/[^{]/);
    return null;
  },
});

const LANGUAGES: Record<Language, () => Extension> = {
  python: () => [python(), indentUnit.of("    ")],
  json,
  yaml,
  template: () => template,
  text: () => [],
};

const fromOutside = Annotation.define<true>();
const undoable = new Compartment();

interface Props {
  label: string;
  language: Language;
  value: string;
  onChange(text: string): void;
  readOnly?: boolean;
  placeholder?: string;
  /** A whole file has line numbers, and takes the Tab key. */
  isFile?: boolean;
  /** Undoes and redoes, in place of a history of the editor's own, which would end with it. */
  onTravel?(direction: Direction): void;
}

/** The smallest one change that makes `old` into `text`. */
function changeBetween(old: string, text: string) {
  const shortest = Math.min(old.length, text.length);
  let [from, tail] = [0, 0];
  while (from < shortest && old[from] === text[from]) from++;
  while (from + tail < shortest && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  return { from, to: old.length - tail, insert: text.slice(from, text.length - tail) };
}

export function CodeEditor(props: Props) {
  const { label, language, value, onChange, readOnly = false, isFile, placeholder: hint } = props;
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const changed = useEffectEvent(onChange);
  const current = useEffectEvent(() => value);
  const hasOwnHistory = !props.onTravel;
  const travel = useEffectEvent(({ key, ctrlKey, metaKey, altKey, shiftKey }: KeyboardEvent) => {
    if (!(ctrlKey || metaKey) || altKey || !/^[zy]$/i.test(key)) return false;
    props.onTravel?.(shiftKey || /y/i.test(key) ? "future" : "past");
    return true;
  });

  useEffect(() => {
    const editor = new EditorView({
      parent: host.current ?? undefined,
      doc: current(),
      extensions: [
        LANGUAGES[language](),
        syntaxHighlighting(classHighlighter),
        highlightSpecialChars(),
        language === "template" ? [] : bracketMatching(),
        hasOwnHistory
          ? [undoable.of(history()), keymap.of(historyKeymap)]
          : EditorView.domEventHandlers({ keydown: (event) => travel(event) }),
        hint ? placeholder(hint) : [],
        keymap.of(defaultKeymap),
        isFile ? [lineNumbers(), keymap.of([indentWithTab])] : [],
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": label }),
        EditorState.readOnly.of(readOnly),
        // Only \n ends a line, or the first key would change any stray carriage return.
        current().includes("\r") ? EditorState.lineSeparator.of("\n") : [],
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          const typed = !transactions.some((each) => each.annotation(fromOutside));
          if (docChanged && typed) changed(state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [label, language, readOnly, isFile, hint, hasOwnHistory]);

  useEffect(() => {
    const doc = view.current?.state.doc;
    if (!doc || doc.toString() === value) return;
    const changes = changeBetween(doc.toString(), value);
    // A field's text is in the flow's history. Its own would quietly undo another program's change.
    const forget = undoable.reconfigure([]);
    view.current?.dispatch({ changes, effects: forget, annotations: fromOutside.of(true) });
    const anchor = Math.min(
      changes.from + changes.insert.length,
      view.current?.state.doc.length ?? 0,
    );
    view.current?.dispatch({ selection: { anchor }, scrollIntoView: view.current.hasFocus });
    view.current?.dispatch({ effects: undoable.reconfigure(history()) });
  }, [value]);

  return <div ref={host} className={isFile ? "code file" : "code field"} />;
}
