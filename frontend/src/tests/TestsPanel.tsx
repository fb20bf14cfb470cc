import { FlaskConical, Square, X } from "lucide-react";
import { memo } from "react";
import { call } from "../api";
import { showFile, showTests, useEditor } from "../state/editor";
import { type Standing, shortName, type Test, useTests } from "../state/tests";
import type { CaseFile } from "../types";
import { IconButton } from "../ui/IconButton";
import { Actions } from "./Actions";
import { StandingIcon } from "./StandingIcon";
import { TestDetails } from "./TestDetails";

// The gravest comes first.
const COUNTED: Record<Standing, string> = {
  running: "running",
  failed: "failing",
  error: "with an error",
  weak: "with findings",
  outdated: "out of date",
  unrun: "not run",
  passed: "passing",
};
const DOING = {
  run: "Running",
  sweep: "Sweeping",
  audit: "Auditing",
  record: "Recording, live",
  accept: "Running",
  expect: "Running",
};

/** Counts the cases of each standing that there is, the gravest first. */
function useCounts(): { standing: Standing; words: string }[] {
  const { files, tests } = useTests();
  const broken = files.flatMap((file) => (file.problem ? "error" : []));
  const groups = Map.groupBy([...tests.map((test) => test.standing), ...broken], (each) => each);
  return (Object.keys(COUNTED) as Standing[]).flatMap((standing) => {
    const count = groups.get(standing)?.length;
    return count ? { standing, words: `${count.toLocaleString("en")} ${COUNTED[standing]}` } : [];
  });
}

/** Opens the panel, and shows the gravest news of the tests wherever the user is. */
export function TestsButton() {
  const isShown = useEditor((state) => state.showsTests);
  const [gravest] = useCounts();
  return (
    <button
      type="button"
      className="tests-button"
      aria-pressed={isShown}
      onClick={() => showTests(!isShown)}
    >
      {gravest ? <StandingIcon test={gravest} /> : <FlaskConical size={14} />} Tests
      {gravest && <small>{gravest.words}</small>}
    </button>
  );
}

const Row = memo(function Row({ test, isSelected }: { test: Test; isSelected: boolean }) {
  const { id, name, title, file, words } = test;
  return (
    <button
      type="button"
      className="item"
      title={id}
      aria-current={isSelected}
      onClick={() => useTests.setState({ selected: id })}
    >
      <StandingIcon test={test} />
      <span>
        {title ?? (name || shortName(file))}
        <small>{words}</small>
      </span>
    </button>
  );
});

function Group({ file, tests, selected }: { file: CaseFile; tests: Test[]; selected?: Test }) {
  const rows = tests.map((test) => (
    <Row key={test.id} test={test} isSelected={test === selected} />
  ));
  if (file.problem) {
    return (
      <div className="note error">
        <button type="button" className="link" onClick={() => showFile(file.name)}>
          {shortName(file.name)}
        </button>
        <p>{file.problem}</p>
      </div>
    );
  }
  if (!tests[0]?.name) return rows;
  return (
    <details open>
      <summary>{shortName(file.name)}</summary>
      {rows}
    </details>
  );
}

export function TestsPanel() {
  const { files, tests, selected: id, busy, outcome } = useTests();
  const counts = useCounts();
  const selected = tests.find((test) => test.id === id) ?? tests[0];
  const byFile = Map.groupBy(tests, (test) => test.file);
  return (
    <main className="tests" aria-label="Tests">
      <header className="bar">
        <h2>Tests</h2>
        <small role="status">
          {busy ? `${DOING[busy.task]}…` : counts.map(({ words }) => words).join(" · ")}
        </small>
        {busy && (
          <button type="button" onClick={() => call("stop_tests")}>
            <Square size={14} /> Stop
          </button>
        )}
        <Actions />
        <IconButton label="Back to the flow" icon={X} onClick={() => showTests(false)} />
      </header>
      {outcome && (
        <div className={`outcome note ${outcome.tone}`}>
          {outcome.text}
          {outcome.log && (
            <details>
              <summary>The command's output</summary>
              <pre>{outcome.log}</pre>
            </details>
          )}
        </div>
      )}
      {files.length ? (
        <div className="panes">
          <nav className="test-list scroll" aria-label="Cases">
            {files.map((file) => (
              <Group
                key={file.name}
                file={file}
                tests={byFile.get(file.name) ?? []}
                selected={selected}
              />
            ))}
          </nav>
          {selected && <TestDetails key={selected.id} test={selected} />}
        </div>
      ) : (
        <div className="empty">
          <h2>No tests yet</h2>
          <p>
            Talk to the flow, and press Save as test. Every NAME.case.yaml in the bundle is listed
            here.
          </p>
        </div>
      )}
    </main>
  );
}
