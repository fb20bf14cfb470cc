import { ReactFlowProvider } from "@xyflow/react";
import { X } from "lucide-react";
import { useLayoutEffect, useState } from "react";
import { UNREACHABLE } from "./api";
import { FileEditor } from "./files/FileEditor";
import { FileTree } from "./files/FileTree";
import { Canvas } from "./flow/Canvas";
import { Palette } from "./flow/Palette";
import { Inspector } from "./inspector/Inspector";
import { Chat } from "./run/Chat";
import { Details } from "./run/Details";
import { RunList } from "./run/RunList";
import { resolveConflict, useDocuments } from "./state/documents";
import { useEditor, useLevel } from "./state/editor";
import { useNotice } from "./state/notices";
import { useRuns } from "./state/runs";
import { TopBar } from "./TopBar";
import { Dialog } from "./ui/Dialog";
import { IconButton } from "./ui/IconButton";
import { Splitter } from "./ui/Splitter";
import { Tabs } from "./ui/Tabs";

function Sidebar() {
  const [tab, setTab] = useState<"nodes" | "files" | "runs">("nodes");
  return (
    <aside className="sidebar" aria-label="Sidebar">
      <Tabs
        tabs={{ nodes: "Nodes", files: "Files", runs: "Runs" }}
        current={tab}
        onChange={setTab}
      />
      {tab === "nodes" && <Palette />}
      {tab === "files" && <FileTree />}
      {tab === "runs" && <RunList />}
    </aside>
  );
}

function Stage() {
  const file = useEditor((state) => state.file);
  const level = useLevel();
  // The canvas chooses its first view by the size of this element.
  const [hasSize, setHasSize] = useState(false);
  useLayoutEffect(() => setHasSize(true), []);
  const close = () => useEditor.setState({ file: null });
  return (
    <main className="stage">
      {file && (
        <>
          <header className="bar">
            <h2>{file}</h2>
            <IconButton label="Back to the flow" icon={X} onClick={close} />
          </header>
          <FileEditor key={file} path={file} />
        </>
      )}
      {!file && hasSize && <Canvas key={level.file} />}
    </main>
  );
}

function Conflict() {
  const path = useDocuments((state) => state.conflict);
  if (!path) return null;
  return (
    <Dialog
      title={`${path} has changed on disk`}
      onClose={() => useDocuments.setState({ conflict: null })}
      action={{ label: "Load the disk's version", run: () => resolveConflict(path, "theirs") }}
      otherButtons={
        <button type="button" onClick={() => resolveConflict(path, "mine")}>
          Replace it with mine
        </button>
      }
    >
      <p>Something else changed the file after you opened it, so your edits have not been saved.</p>
    </Dialog>
  );
}

function Notice() {
  const connected = useRuns((state) => state.connected);
  const { text } = useNotice();
  if (connected && !text) return null;
  return (
    <div className="notice" role="alert">
      <p>{connected ? text : UNREACHABLE}</p>
      {connected && (
        <IconButton label="Dismiss" icon={X} onClick={() => useNotice.setState({ text: null })} />
      )}
    </div>
  );
}

function Workbench() {
  const [dock, setDock] = useState(() => Math.min(Math.max(260, innerHeight * 0.38), 400));
  const [inspector, setInspector] = useState(() => Math.max(290, Math.round(innerWidth * 0.19)));
  return (
    <div
      className="workbench"
      style={{ gridTemplate: `46px minmax(0, 1fr) ${dock}px / auto minmax(0, 1fr) ${inspector}px` }}
    >
      <TopBar />
      <Sidebar />
      <Stage />
      <div className="dock">
        <Chat />
        <Details />
      </div>
      <Inspector />
      <Splitter edge="bottom" size={dock} onResize={setDock} />
      <Splitter edge="right" size={inspector} onResize={setInspector} />
      <Conflict />
    </div>
  );
}

export function App() {
  const isOpen = useEditor((state) => !!state.project);
  const hasSession = useRuns((state) => !!state.session);
  return (
    <ReactFlowProvider>
      {isOpen && hasSession && <Workbench />}
      <Notice />
    </ReactFlowProvider>
  );
}
