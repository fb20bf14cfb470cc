/** The bundle's cases, and how far their verdicts hold for the files as they are shown. */

import { create } from "zustand";
import { call } from "../api";
import { LAYOUT_SUFFIX } from "../flow/model";
import type { CaseFile, CaseSummary, Tests, TestTask } from "../types";
import { saveAll } from "./disk";
import { unsaved, useDocuments } from "./documents";

export type Standing = "passed" | "failed" | "error" | "weak" | "outdated" | "unrun" | "running";

export interface Test extends CaseSummary {
  file: string;
  standing: Standing;
  /** What its standing is, in a few words. */
  words: string;
  /** A file that it depends on has been edited here since the server was last asked. */
  isEdited: boolean;
}

interface Panel extends Tests {
  tests: Test[];
  selected: string | null;
}

const WATCH_MS = 2000;
const CASE_FILE = /\.case\.ya?ml$/;

export const useTests = create<Panel>(() => ({
  files: [],
  busy: null,
  outcome: null,
  tests: [],
  selected: null,
}));
const { getState, setState } = useTests;

export const shortName = (file: string) => file.replace(/^tests\/|\.case\.ya?ml$/g, "");

function judged({ replay, sweep, audit }: CaseSummary, isEdited: boolean): [Standing, string] {
  if (!replay) return ["unrun", "Not run yet"];
  if (isEdited || !replay.isCurrent) {
    return ["outdated", `Out of date (it ${replay.verdict === "passed" ? "passed" : "failed"})`];
  }
  if (replay.verdict === "failed") return ["failed", "Fails"];
  if (replay.verdict !== "passed") return ["error", "Cannot be checked"];
  if (sweep?.isCurrent && sweep.verdict !== "passed") return ["weak", "Breaks under a fault"];
  if (audit?.isCurrent && audit.verdict !== "passed") return ["weak", "Would pass a worse model"];
  return ["passed", "Passes"];
}

let askedAt = { diskChanges: -1, request: 0 };
let judgedFrom: unknown[] = [];

function judge(): void {
  const { files, busy } = getState();
  const edited = unsaved().flatMap(([path]) => (path.endsWith(LAYOUT_SUFFIX) ? [] : path));
  const isBehind = askedAt.diskChanges !== useDocuments.getState().diskChanges;
  const sources = [files, busy, edited.join("\n"), isBehind];
  if (sources.every((source, at) => source === judgedFrom[at])) return;
  judgedFrom = sources;
  const running = new Set(busy?.ids);
  const testsOf = ({ name, cases }: CaseFile) => {
    const isEdited = isBehind || edited.some((path) => path === name || !CASE_FILE.test(path));
    return cases.map((each): Test => {
      const [standing, words] = running.has(each.id)
        ? (["running", "Running"] as const)
        : judged(each, isEdited);
      return { ...each, file: name, standing, words, isEdited };
    });
  };
  setState({ tests: files.flatMap(testsOf) });
}

let requests = 0;
let latest = "";

export async function refreshTests(): Promise<void> {
  const asked = { diskChanges: useDocuments.getState().diskChanges, request: ++requests };
  const tests = await call<Tests>("tests").catch((error) => {
    // Nobody can tell now whether the files have changed, so no verdict holds.
    askedAt = { ...askedAt, diskChanges: -1 };
    judge();
    throw error;
  });
  if (asked.request < askedAt.request) return;
  askedAt = asked;
  const text = JSON.stringify(tests);
  if (text !== latest) setState(tests);
  latest = text;
  judge();
}

export function watchTests(): void {
  // A stopped server has a banner of its own.
  const look = () => refreshTests().catch(() => {});
  useDocuments.subscribe((now, before) => {
    judge();
    if (now.diskChanges !== before.diskChanges) look();
  });
  const hasVerdicts = () => getState().busy || getState().tests.some((test) => test.replay);
  setInterval(() => !document.hidden && hasVerdicts() && look(), WATCH_MS);
  addEventListener("focus", look);
  look();
}

/** Saves, so that the verdict is for the files as shown, and starts a task. Null is every case. */
export async function startTests(task: TestTask, ids: string[] | null): Promise<void> {
  if (!(await saveAll())) return;
  await call("start_tests", { task, ids });
  await refreshTests();
}
