import { ChevronRight, Contrast, Lock } from "lucide-react";
import { Fragment, useEffect } from "react";
import { ModeSwitch } from "./run/ModeSwitch";
import { saveAll } from "./state/disk";
import { hasUnsaved, useDocuments } from "./state/documents";
import { climbTo, useEditor, useProject } from "./state/editor";
import { useSession } from "./state/runs";
import { TestsButton } from "./tests/TestsPanel";
import { IconButton } from "./ui/IconButton";

// The port differs from one start to the next. Cookies are shared between ports; storage is not.
const THEME_COOKIE = "agenarc-theme";

function setTheme(theme: string | undefined): void {
  if (theme) document.documentElement.dataset.theme = theme;
}

function toggleTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const value = (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark";
  setTheme(value);
  cookieStore.set({ name: THEME_COOKIE, value, expires: Date.now() + 365 * 86_400_000 });
}

setTheme(document.cookie.match(`${THEME_COOKIE}=(dark|light)`)?.[1]);

function onKey(event: KeyboardEvent): void {
  if (event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  // A name that is being typed takes effect when its input is left.
  const focused = document.activeElement;
  if (focused instanceof HTMLInputElement) focused.blur();
  saveAll();
}

function Breadcrumbs() {
  const trail = useEditor((state) => state.trail);
  const file = useEditor((state) => state.file);
  return (
    <nav aria-label="Breadcrumbs">
      {trail.map((level, depth) => (
        <Fragment key={depth}>
          {depth > 0 && <ChevronRight size={14} />}
          <button
            type="button"
            aria-current={!file && depth === trail.length - 1}
            onClick={() => climbTo(depth)}
          >
            {level.label}
          </button>
        </Fragment>
      ))}
      {file && <ChevronRight size={14} />}
      {file && <span aria-current>{file}</span>}
    </nav>
  );
}

export function TopBar() {
  const { readOnly, takesFiles } = useProject();
  const { mode } = useSession();
  const unsaved = useDocuments(hasUnsaved);
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <header className="top-bar" data-mode={mode}>
      <img src="icon.svg" alt="AgenArc" width={22} height={22} />
      <Breadcrumbs />
      <ModeSwitch />
      <div className="end">
        {takesFiles && <TestsButton />}
        <IconButton label="Switch between light and dark" icon={Contrast} onClick={toggleTheme} />
        {readOnly ? (
          <span className="row" title="A zipped bundle cannot be changed. Unzip it to edit it.">
            <Lock size={14} /> Read-only
          </span>
        ) : (
          <button
            type="button"
            className={unsaved ? "save primary" : "save"}
            disabled={!unsaved}
            onClick={saveAll}
          >
            {unsaved ? "Save" : "Saved"}
          </button>
        )}
      </div>
    </header>
  );
}
