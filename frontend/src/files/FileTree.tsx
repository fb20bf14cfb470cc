import { FilePlus, FileText, Pencil, Trash2 } from "lucide-react";
import { useState } from "react";
import { useShallow } from "zustand/react/shallow";
import { LAYOUT_SUFFIX } from "../flow/model";
import { createFile, moveFile } from "../state/disk";
import { isDirty, strays, useDocuments } from "../state/documents";
import { showFile, useEditor, useProject } from "../state/editor";
import { renameFile } from "../state/renaming";
import { Dialog } from "../ui/Dialog";
import { IconButton } from "../ui/IconButton";

type Task = { verb: "Create" | "Rename" | "Delete"; path: string };

const starterFor = (path: string) =>
  path.endsWith(".tape.yaml") ? "version: 1\nturns:\n  - say: Hello!\n" : "";

function TaskDialog({ task: { verb, path }, onClose }: { task: Task; onClose(): void }) {
  const [typed, setTyped] = useState(path);
  const run = async () => {
    // The path is spelt as the tree will list it, or a file could be open under two names.
    const wanted = typed.trim().replace(/(?<=^|\/)\.\/+|(?<=\/)\/+/g, "");
    if (verb === "Create") await createFile(wanted, starterFor(wanted));
    else await (verb === "Rename" ? renameFile(path, wanted) : moveFile(path));
    onClose();
    if (verb === "Delete" && useEditor.getState().file === path) useEditor.setState({ file: null });
    else if (useDocuments.getState().files.includes(wanted)) await showFile(wanted);
  };
  return (
    <Dialog
      title={`${verb} a file`}
      onClose={onClose}
      action={{ label: verb, run, dangerous: verb === "Delete" }}
    >
      {verb === "Delete" ? (
        <p>
          <code>{path}</code> is deleted from the disk. This cannot be undone.
        </p>
      ) : (
        <label className="field">
          <span>Path in the bundle</span>
          <input
            required
            pattern=".*\S.*"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        </label>
      )}
    </Dialog>
  );
}

function FileRow({ path, name, start }: { path: string; name: string; start(task: Task): void }) {
  const isShown = useEditor((state) => state.file === path);
  const isFlow = useEditor((state) => state.trail.some((level) => level.file === path));
  const dirty = useDocuments((state) => isDirty(state.open.get(path)));
  const isOnDisk = useDocuments((state) => state.files.includes(path));
  const { takesFiles } = useProject();
  return (
    <div className="file-row" aria-current={isShown}>
      <button type="button" className="item" title={path} onClick={() => showFile(path)}>
        <FileText size={14} />
        <span>{name}</span>
        {!isOnDisk && <small>not on disk</small>}
        {dirty && <i className="dot" title="Not saved" />}
      </button>
      {takesFiles && !isFlow && (
        <span className="actions">
          {isOnDisk && (
            <IconButton
              label={`Rename ${name}`}
              icon={Pencil}
              onClick={() => start({ verb: "Rename", path })}
            />
          )}
          <IconButton
            label={`Delete ${name}`}
            icon={Trash2}
            onClick={() => start({ verb: "Delete", path })}
          />
        </span>
      )}
    </div>
  );
}

function Folder({
  prefix,
  paths,
  start,
}: {
  prefix: string;
  paths: string[];
  start(task: Task): void;
}) {
  const byFolder = Map.groupBy(paths, (path) => path.slice(prefix.length).match(/^[^/]*\//)?.[0]);
  return (
    <>
      {byFolder.get(undefined)?.map((path) => (
        <FileRow key={path} path={path} name={path.slice(prefix.length)} start={start} />
      ))}
      {[...byFolder].map(
        ([folder, inside]) =>
          folder && (
            <details key={folder} open>
              <summary>{folder.slice(0, -1)}</summary>
              <Folder prefix={prefix + folder} paths={inside} start={start} />
            </details>
          ),
      )}
    </>
  );
}

export function FileTree() {
  const files = useDocuments(useShallow((state) => [...state.files, ...strays(state)]));
  const { takesFiles } = useProject();
  const [task, setTask] = useState<Task | null>(null);
  return (
    <div className="file-tree scroll">
      <Folder
        prefix=""
        paths={files.filter((path) => !path.endsWith(LAYOUT_SUFFIX))}
        start={setTask}
      />
      {takesFiles && (
        <button
          type="button"
          className="item quiet"
          onClick={() => setTask({ verb: "Create", path: "prompts/" })}
        >
          <FilePlus size={14} />
          <span>New file</span>
        </button>
      )}
      {task && <TaskDialog task={task} onClose={() => setTask(null)} />}
    </div>
  );
}
