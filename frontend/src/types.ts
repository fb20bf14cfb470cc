/** What the server sends. */

import type { Fields } from "./json";

export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  contentMediaType?: string;
}

/** A bundle and its flow's file, both relative to the bundle that was opened. */
export interface FlowRef {
  bundle: string;
  file: string;
}

export interface Project {
  name: string;
  /** The same for this bundle at every start. */
  identity: string;
  readOnly: boolean;
  /** False for a zip or a bare flow. */
  takesFiles: boolean;
  flow: FlowRef;
  nodeSchema: Schema;
  /** The config keys that every type of node has. */
  commonSettings: string[];
}

export interface Ports {
  inputs: string[];
  outputs: string[];
  anyInput: boolean;
  anyOutput: boolean;
  joins: boolean;
  routes: boolean;
}

export interface NodeKind {
  name: string;
  type: string;
  group: string;
  description: string;
  config: Fields;
  schema: Schema;
  ports: Ports;
}

export interface Problem {
  severity: "error" | "warning";
  message: string;
  /** Null for the flow that was analysed. */
  file: string | null;
  node: string | null;
  edge: number | null;
}

export interface NodeFacts {
  id: string;
  type: string;
  ports: Ports;
  /** A SubGraph's child, or why it cannot be shown. */
  child: FlowRef | string | null;
}

export interface Analysis {
  problems: Problem[];
  nodes: NodeFacts[];
  hasEventSources: boolean;
}

export interface Span {
  side: "same" | "old" | "new";
  text: string;
}

export interface Fault {
  outcome: "miss" | "drift" | "refusal";
  detail: string;
  spans: Span[];
}

export interface ModelCall {
  provider: string;
  model: string;
  tokensIn: number | null;
  tokensOut: number | null;
}

export type StepState =
  "running" | "completed" | "skipped" | "failed" | "gated" | "stopped" | "waiting";

/** One attempt at one node. Times are milliseconds into the run. */
export interface Step {
  scope: string[];
  /** Inside a Map, the index of the item, as in `[2]`. */
  item: string;
  node: string;
  label: string;
  state: StepState;
  start: number;
  end: number | null;
  inputs: Fields;
  outputs: Fields;
  error: string | null;
  printed: string;
  streamed: string;
  calls: ModelCall[];
  faults: Fault[];
}

export type Mode = "tape" | "live" | "record";
export type RunStatus = "running" | "success" | "partial" | "failed" | "interrupted" | "waiting";

interface RunFacts {
  id: string;
  started: number;
  status: RunStatus;
  input: string | null;
}

export interface RunSummary extends RunFacts {
  session: string;
  wasLive: boolean;
}

export interface Approval {
  id: string;
  message: string;
  request: unknown;
  /** False if part of the request is hidden or shortened. */
  isEditable: boolean;
  expires: number;
}

export interface Run extends RunFacts {
  user: string;
  approvals: Approval[];
  /** False if it was read back from checkpoints, which keep no times. */
  timed: boolean;
  answer: string | null;
  error: string | null;
  context: Fields | null;
  omittedSteps: number;
  steps: Step[];
}

export interface Session {
  mode: Mode;
  /** The tape that is played or recorded. */
  tape: string | null;
  tapeIsWritable: boolean;
  tapeProblem: string | null;
  tapes: string[];
  /** Messages that the tape's unused turns wait for. */
  expected: string[];
  providers: string[];
  /** The runs of the conversation, in order. */
  runs: string[];
  busy: boolean;
  /** Why the conversation cannot become a case, if it cannot. */
  unsavable: string | null;
  listening: boolean;
}

export type Update =
  | { kind: "session"; session: Session }
  | { kind: "run"; run: Run }
  | { kind: "step"; run: string; index: number; step: Step }
  | { kind: "text"; run: string; index: number; text: string }
  | { kind: "tests" }
  | { kind: "notice"; text: string };

export interface Renaming {
  changes: { path: string; before: string; after: string }[];
  /** Places that may still mean the old name. */
  left: { path: string; line: number | null; text: string }[];
  moreLeft: number;
}

export type TestTask = "run" | "sweep" | "audit" | "record" | "accept" | "expect";

export interface Verdict {
  verdict: "passed" | "failed" | "error";
  /** False if a file on disk has changed since. */
  isCurrent: boolean;
}

export interface CaseSummary {
  id: string;
  /** Its row and variant, if it has any. */
  name: string;
  title: string | null;
  replay: (Verdict & { text: string; canAccept: boolean; canExpect: boolean }) | null;
  sweep: Verdict | null;
  audit: Verdict | null;
}

export interface CaseFile {
  name: string;
  /** Why it cannot be read. */
  problem: string | null;
  cases: CaseSummary[];
}

export interface Tests {
  files: CaseFile[];
  busy: { task: TestTask; ids: string[] } | null;
  /** What the last task has to say besides its verdicts. */
  outcome: { tone: "good" | "warning" | "error"; text: string; log?: string } | null;
}

export interface Replay {
  failures: { expected: string; spans: Span[]; cause: string }[];
  moreFailures: number;
  takes: { title: string; verdict: Verdict["verdict"] }[];
  notes: string[];
  row: Fields;
  transcript: { role: string; text: string }[];
}

export interface FindingGroup {
  tone: "passed" | "failed" | "unknown";
  title: string;
  items: { text: string; detail: string; code: string }[];
}

export interface CaseDetails {
  command: string;
  replay: Replay | null;
  sweep: FindingGroup[] | null;
  audit: FindingGroup[] | null;
}
