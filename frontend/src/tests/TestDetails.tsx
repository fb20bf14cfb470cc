import { useEffect, useState } from "react";
import { call } from "../api";
import { Marked } from "../run/FaultView";
import { plural } from "../run/wording";
import { showFile } from "../state/editor";
import { shortName, type Test, useTests } from "../state/tests";
import type { CaseDetails, FindingGroup, Replay, Verdict } from "../types";
import { DataTree } from "../ui/DataTree";
import { Actions } from "./Actions";
import { LOOKS, StandingIcon } from "./StandingIcon";

const STANDINGS = { passed: "passed", failed: "weak", unknown: "unrun" } as const;
const TRIALS = {
  sweep: ["Sweep: does the flow survive faults?", "fault"],
  audit: ["Audit: would the case notice a worse model?", "worse model"],
} as const;

/** Sets what stands between backticks as code. It is not for text that may quote a model. */
function WithCode({ text }: { text: string }) {
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part));
}

function Failures({ replay }: { replay: Replay }) {
  return (
    <>
      {replay.failures.map(({ expected, spans, cause }, at) => (
        <dl key={at} className="failure fault note error">
          <dt>Expected</dt>
          <dd>{expected}</dd>
          <dt>Got</dt>
          <dd>
            <Marked spans={spans} />
          </dd>
          {cause && <dt>Hint</dt>}
          {cause && <dd>{cause}</dd>}
        </dl>
      ))}
      {replay.moreFailures > 0 && <small>and {plural(replay.moreFailures, "more failure")}</small>}
      {replay.takes.length > 0 && (
        <p className="takes">
          {replay.takes.map(({ title, verdict }) => (
            <span key={title} className="row">
              <StandingIcon test={{ standing: verdict, words: verdict }} /> {title}
            </span>
          ))}
        </p>
      )}
      {replay.notes.map((note) => (
        <p key={note} className="hint">
          {note}
        </p>
      ))}
    </>
  );
}

interface TrialProps {
  kind: keyof typeof TRIALS;
  groups: FindingGroup[];
  isCurrent: boolean;
}

function Trial({ kind, groups, isCurrent }: TrialProps) {
  const [heading, noun] = TRIALS[kind];
  return (
    <section aria-label={heading} data-current={isCurrent}>
      <h3>
        {heading}
        {!isCurrent && " (out of date)"}
      </h3>
      {!groups.length && <p className="hint">This case has no {noun} to try.</p>}
      {groups.map(({ tone, title, items }) => (
        <details key={title} open={tone === "failed"}>
          <summary>
            <StandingIcon test={{ standing: STANDINGS[tone], words: title }} /> {title}{" "}
            <small>{plural(items.length, noun)}</small>
          </summary>
          <ul>
            {items.map(({ text, detail, code }, at) => (
              <li key={at}>
                <WithCode text={text} /> <span className="hint">{detail}</span>
                {code && <pre className="command">{code}</pre>}
              </li>
            ))}
          </ul>
        </details>
      ))}
    </section>
  );
}

export function TestDetails({ test }: { test: Test }) {
  const { files, busy } = useTests();
  const [details, setDetails] = useState<CaseDetails | null>(null);
  const { id, file, title, standing, words, isEdited } = test;
  useEffect(() => {
    let wanted = files.length > 0 && !busy;
    // The case may have just been removed, and then the list changes next.
    const asking = wanted ? call<CaseDetails>("test_details", { id }).catch(() => null) : null;
    asking?.then((found) => wanted && setDetails(found));
    return () => {
      wanted = false;
    };
  }, [id, files, busy]);
  const holds = (verdict: Verdict | null) => !!verdict?.isCurrent && !isEdited;
  const { replay = null, command } = details ?? {};
  const sentence = {
    unrun: "",
    running: "",
    outdated: "A file has changed since it ran. Run it again.",
  };
  return (
    <section className="test-details scroll form" aria-label="Test">
      <header>
        <h2>{title ?? [shortName(file), test.name].filter(Boolean).join(": ")}</h2>
        <button type="button" className="link" title={file} onClick={() => showFile(file)}>
          Open the case
        </button>
      </header>
      <Actions test={test} />
      <p className={`verdict note ${LOOKS[standing].tone}`}>
        <StandingIcon test={test} />
        <span>
          <strong>{words}.</strong>{" "}
          {standing in sentence ? sentence[standing as keyof typeof sentence] : test.replay?.text}
        </span>
      </p>
      {standing !== "running" && (
        <>
          {replay && (
            <section aria-label="Replay" data-current={holds(test.replay)}>
              <Failures replay={replay} />
            </section>
          )}
          {(["sweep", "audit"] as const).map((kind) => {
            const groups = details?.[kind];
            const isCurrent = holds(test[kind]);
            return groups && <Trial key={kind} {...{ kind, groups, isCurrent }} />;
          })}
          {replay && Object.keys(replay.row).length > 0 && (
            <section>
              <h3>Row</h3>
              <DataTree data={replay.row} />
            </section>
          )}
          {!!replay?.transcript.length && (
            <details data-current={holds(test.replay)}>
              <summary>Transcript</summary>
              <dl className="transcript">
                {replay.transcript.map(({ role, text }, at) => (
                  <div key={at} data-role={role}>
                    <dt>{role}</dt>
                    <dd>{text}</dd>
                  </div>
                ))}
              </dl>
            </details>
          )}
        </>
      )}
      {command && (
        <section>
          <h3>From the command line</h3>
          <pre className="command">{command}</pre>
        </section>
      )}
    </section>
  );
}
