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
import { resolveConflict } from "./state/disk";
import { hasUnsaved, useDocuments } from "./state/documents";
import { useEditor, useLevel } from "./state/editor";
import { useNotice } from "./state/notices";
import { moveTo } from "./state/recovery";
import { useRuns } from "./state/runs";
import { TopBar } from "./TopBar";
import { TestsPanel } from "./tests/TestsPanel";
import { Asking } from "./ui/Asking";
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
    <main className="stage" tabIndex={-1}>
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
      <p>
        Your text lacks a change that something else made to the file, so it has not been saved. If
        you load the disk's version, Undo brings yours back.
      </p>
    </Dialog>
  );
}

function Stopped() {
  const unsaved = useDocuments(hasUnsaved);
  const [address, setAddress] = useState("");
  return (
    <div className="notice stopped" role="alert">
      <p>
        {UNREACHABLE}
        {unsaved && " Then paste its new address here, to take your unsaved edits along."}
      </p>
      {unsaved && (
        <form
          className="row"
          onSubmit={(event) => {
            event.preventDefault();
            moveTo(address.trim());
          }}
        >
          <input
            required
            aria-label="The new address"
            placeholder="http://127.0.0.1:…"
            pattern="\s*http://(127\.0\.0\.1|localhost):\d+/.*"
            value={address}
            onChange={(event) => setAddress(event.target.value)}
          />
          <button type="submit">Open it</button>
        </form>
      )}
    </div>
  );
}

function Notice() {
  const connected = useRuns((state) => state.connected);
  const { text } = useNotice();
  if (!connected) return <Stopped />;
  if (!text) return null;
  return (
    <div className="notice" role="alert">
      <p>{text}</p>
      <IconButton label="Dismiss" icon={X} onClick={() => useNotice.setState({ text: null })} />
    </div>
  );
}

function Workbench() {
  const showsTests = useEditor((state) => state.showsTests);
  const [dock, setDock] = useState(() => Math.min(Math.max(260, innerHeight * 0.38), 400));
  const [inspector, setInspector] = useState(() => Math.max(290, Math.round(innerWidth * 0.19)));
  return (
    <div
      className="workbench"
      tabIndex={-1}
      style={{ gridTemplate: `46px minmax(0, 1fr) ${dock}px / auto minmax(0, 1fr) ${inspector}px` }}
    >
      <TopBar />
      <Sidebar />
      {showsTests ? <TestsPanel /> : <Stage />}
      <div className="dock">
        <Chat />
        <Details />
      </div>
      <Inspector />
      <Splitter edge="bottom" size={dock} onResize={setDock} />
      <Splitter edge="right" size={inspector} onResize={setInspector} />
      <Conflict />
      <Asking />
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
