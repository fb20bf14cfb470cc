import {
  Background,
  getViewportForBounds,
  MiniMap,
  type OnConnectEnd,
  type OnEdgesChange,
  type OnNodesChange,
  Panel,
  ReactFlow,
  useReactFlow,
  useViewportStore,
  type Viewport,
} from "@xyflow/react";
import { Maximize, Minus, Network, Plus, Redo2, Undo2 } from "lucide-react";
import { type DragEvent, useEffect, useMemo, useState } from "react";
import { touches, useDocuments } from "../state/documents";
import { drillInto, select, showFile, useEditor, useLevel, useProject } from "../state/editor";
import type { Problem } from "../types";
import { IconButton } from "../ui/IconButton";
import { CONTROL, HEADER, WIDTH } from "./cards";
import { useDrawing } from "./drawing";
import { addNode, connect, edgeFor, moveNodes, tidy, undo } from "./edits";
import { edgesOf, nodesOf } from "./elements";
import type { Positions } from "./layout";
import { type CardNode, NodeCard } from "./NodeCard";
import { DRAGGED_KIND } from "./Palette";
import { useCanvasShortcuts } from "./shortcuts";
import { Wire, type WireEdge } from "./Wire";

const NODE_TYPES = { card: NodeCard };
const EDGE_TYPES = { wire: Wire };
const ZOOM = { least: 0.05, legible: 0.3, detailed: 0.55, first: 0.8, most: 2 };
const FIT = { padding: 44, maxZoom: 1 };
const MANY_NODES = 30;
const NO_DRAG: Positions = new Map();

const viewports = new Map<string, Viewport>();

const stage = () => document.querySelector(".stage") as HTMLElement;
export const stageBox = () => stage().getBoundingClientRect();

/** The whole flow if it can be read at that size, and otherwise its start. */
function firstViewport(nodes: CardNode[], { width, height }: DOMRect): Viewport {
  const start = nodes[0]?.position;
  if (!start) return { x: 0, y: 0, zoom: ZOOM.first };
  const x = Math.min(...nodes.map((node) => node.position.x));
  const y = Math.min(...nodes.map((node) => node.position.y));
  const right = Math.max(...nodes.map((node) => node.position.x + WIDTH));
  const bottom = Math.max(...nodes.map((node) => node.position.y + node.data.card.height));
  const bounds = { x, y, width: right - x, height: bottom - y };
  const whole = getViewportForBounds(bounds, width, height, ZOOM.least, FIT.maxZoom, FIT.padding);
  if (whole.zoom >= ZOOM.legible) return whole;
  return { x: 40 - start.x * ZOOM.first, y: height / 3 - start.y * ZOOM.first, zoom: ZOOM.first };
}

function toggled<T>(members: ReadonlySet<T>, changes: [T, boolean][]): Set<T> {
  const result = new Set(members);
  for (const [member, isIn] of changes) result[isIn ? "add" : "delete"](member);
  return result;
}

const onEdgesChange: OnEdgesChange<WireEdge> = (changes) => {
  const { nodes, edges } = useEditor.getState().selection;
  const picked = [...changes].filter((change) => change.type === "select");
  const toggles = picked.map((change): [number, boolean] => [Number(change.id), change.selected]);
  if (picked.length) select(nodes, toggled(edges, toggles));
};

/** A wire that is let go over a card, and not on a port, goes to the card's first free input. */
const onConnectEnd: OnConnectEnd = (event, { fromHandle, toHandle }) => {
  if (toHandle || fromHandle?.type !== "source" || !(event.target instanceof Element)) return;
  const target = event.target.closest<HTMLElement>(".react-flow__node")?.dataset.id ?? "";
  const inputs = useDrawing.getState().cards.get(target)?.inputs ?? [];
  const free = (inputs.find((row) => !row.wired) ?? inputs[0])?.handle;
  const targetHandle = fromHandle.id === CONTROL ? CONTROL : free;
  if (!target || !targetHandle || target === fromHandle.nodeId) return;
  connect({ source: fromHandle.nodeId, sourceHandle: fromHandle.id, target, targetHandle });
};

function Tools() {
  const { zoomIn, zoomOut, fitView } = useReactFlow();
  const { file } = useLevel();
  const canUndo = useDocuments(({ past }) => past.some((step) => touches(step, file)));
  const canRedo = useDocuments(({ future }) => future.some((step) => touches(step, file)));
  const { readOnly } = useProject();
  const tidyAndFit = () => {
    tidy();
    fitView(FIT);
  };
  return (
    <Panel position="bottom-left" className="tools">
      <IconButton label="Undo" icon={Undo2} disabled={!canUndo} onClick={() => undo("past")} />
      <IconButton label="Redo" icon={Redo2} disabled={!canRedo} onClick={() => undo("future")} />
      <hr />
      <IconButton label="Zoom out" icon={Minus} onClick={() => zoomOut()} />
      <IconButton label="Zoom in" icon={Plus} onClick={() => zoomIn()} />
      <IconButton label="Show the whole flow" icon={Maximize} onClick={() => fitView(FIT)} />
      <IconButton label="Lay out again" icon={Network} disabled={readOnly} onClick={tidyAndFit} />
    </Panel>
  );
}

function useRevealing(): void {
  const revealed = useEditor((state) => state.revealed);
  const { flowToScreenPosition, setCenter, getZoom } = useReactFlow();
  useEffect(() => {
    const point = revealed && useDrawing.getState().positions.get(revealed.node);
    if (!point) return;
    const box = stageBox();
    const inView = [point, { x: point.x + WIDTH, y: point.y + HEADER }]
      .map((corner) => flowToScreenPosition(corner))
      .every(({ x, y }) => x > box.left && x < box.right && y > box.top && y < box.bottom);
    const zoom = Math.max(getZoom(), ZOOM.first);
    if (!inView) setCenter(point.x + WIDTH / 2, point.y + HEADER, { zoom });
  }, [revealed, flowToScreenPosition, setCenter, getZoom]);
}

function whyUnreadable(file: string, problems: Problem[]): string {
  const stored = useDocuments.getState().open.get(file);
  if (!stored?.version && !stored?.text) return "It is no longer on the disk.";
  const error = problems.find((problem) => problem.severity === "error");
  // The engine accepts NaN and Infinity, so it reports no problem for them.
  const isLoose = /NaN|Infinity/.test(stored.text);
  return error?.message ?? (isLoose ? "JSON has no NaN or Infinity." : "");
}

export function Canvas() {
  const level = useLevel();
  const { readOnly } = useProject();
  const drawing = useDrawing();
  const selection = useEditor((state) => state.selection);
  const problems = useEditor((state) => state.analysis.problems);
  const { screenToFlowPosition } = useReactFlow();
  const isFar = useViewportStore((state) => state.transform[2] < ZOOM.legible);
  const isSmall = useViewportStore((state) => state.transform[2] < ZOOM.detailed);
  const [dragged, setDragged] = useState(NO_DRAG);
  useCanvasShortcuts();
  useRevealing();

  const plainNodes = useMemo(() => nodesOf(drawing), [drawing]);
  const plainEdges = useMemo(
    () => edgesOf(plainNodes, drawing.flow.edges, problems),
    [plainNodes, drawing, problems],
  );
  const [viewport] = useState(
    () => viewports.get(level.file) ?? firstViewport(plainNodes, stageBox()),
  );
  const nodes = useMemo(
    () =>
      plainNodes.map((node) => {
        const [selected, position] = [selection.nodes.has(node.id), dragged.get(node.id)];
        return selected || position
          ? { ...node, selected, position: position ?? node.position }
          : node;
      }),
    [plainNodes, selection, dragged],
  );
  const edges = useMemo(
    () =>
      plainEdges.map((edge) =>
        selection.edges.has(Number(edge.id)) ? { ...edge, selected: true } : edge,
      ),
    [plainEdges, selection],
  );

  const onNodesChange: OnNodesChange<CardNode> = (changes) => {
    const toggles: [string, boolean][] = [];
    const moved: Positions = new Map();
    let dragging = false;
    for (const change of changes) {
      if (change.type === "select") toggles.push([change.id, change.selected]);
      if (change.type !== "position" || !change.position) continue;
      moved.set(change.id, change.position);
      dragging = !!change.dragging;
    }
    const now = useEditor.getState().selection;
    if (toggles.length) select(toggled(now.nodes, toggles), now.edges);
    if (!moved.size) return;
    // A run of arrow keys is one move to undo; each drag is one of its own.
    if (!dragging) moveNodes(moved, dragged.size ? undefined : "nudge");
    setDragged(dragging ? moved : NO_DRAG);
  };

  const onDrop = (event: DragEvent) => {
    event.preventDefault();
    const kind = level.kinds.find((each) => each.name === event.dataTransfer.getData(DRAGGED_KIND));
    const { x, y } = screenToFlowPosition({ x: event.clientX, y: event.clientY });
    if (kind) addNode(kind, { x: x - WIDTH / 2, y: y - HEADER / 2 });
    stage().focus();
  };

  if (!drawing.flow.readable) {
    return (
      <div className="empty">
        <h2>{level.file} cannot be drawn</h2>
        <p>{whyUnreadable(level.file, problems)}</p>
        <button type="button" className="primary" onClick={() => showFile(level.file)}>
          Edit it as text
        </button>
      </div>
    );
  }
  return (
    <ReactFlow
      data-small={isSmall}
      data-far={isFar}
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      onNodesChange={onNodesChange}
      onEdgesChange={onEdgesChange}
      onConnect={connect}
      onConnectEnd={onConnectEnd}
      isValidConnection={(link) => !!edgeFor(link)}
      onNodeDoubleClick={(_, node) => drillInto(node.id)}
      onMoveEnd={(_, moved) => viewports.set(level.file, moved)}
      onDragOver={(event) => event.preventDefault()}
      onDrop={onDrop}
      defaultViewport={viewport}
      minZoom={ZOOM.least}
      maxZoom={ZOOM.most}
      nodesDraggable={!readOnly}
      nodesConnectable={!readOnly}
      deleteKeyCode={null}
      zoomOnDoubleClick={false}
      onlyRenderVisibleElements={nodes.length > MANY_NODES && !isFar}
    >
      {nodes.length <= MANY_NODES && !isSmall && <Background gap={20} size={1.5} />}
      <Tools />
      {nodes.length > MANY_NODES && <MiniMap pannable zoomable width={160} height={100} />}
      {!nodes.length && (
        <div className="empty">
          <h2>Draw a flow</h2>
          <p>
            Drag nodes here from the left, then drag from port to port. A chat needs a Trigger, an
            LLM_Task and a Log.
          </p>
        </div>
      )}
    </ReactFlow>
  );
}
