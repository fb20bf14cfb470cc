import { useEffect, useState } from "react";
import { Refusal } from "../api";
import { asText, isFields, tryParse } from "../json";
import { saveAndCall, useSession } from "../state/runs";
import type { Approval, Run } from "../types";
import { DataTree } from "../ui/DataTree";

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function Request({ approval, onDecided }: { approval: Approval; onDecided?(): void }) {
  const { busy } = useSession();
  const { id, message, request, isEditable, expires } = approval;
  const [typed, setTyped] = useState<string | null>(null);
  const [reason, setReason] = useState("");
  const edited = typed === null || typeof request === "string" ? typed : tryParse(typed);
  const isUnfinished = typed !== null && edited == null;
  const decide = async (allow: boolean) => {
    if (allow && isUnfinished) throw new Refusal("The edited request is not JSON yet.");
    const isChanged = allow && typed !== null && asText(edited) !== asText(request);
    const decision = { id, allow, reason, request: isChanged ? edited : null };
    if (await saveAndCall("decide", decision)) onDecided?.();
  };
  return (
    <section className="approval note warning" aria-label="Approval">
      <strong>{message}</strong>
      {typed === null ? (
        request !== null && <DataTree data={isFields(request) ? request : { request }} />
      ) : (
        <textarea
          aria-label="Edited request"
          spellCheck={false}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      )}
      {isUnfinished && <small className="error">Not JSON yet.</small>}
      <input
        aria-label="Reason"
        placeholder="A reason, if you like"
        value={reason}
        onChange={(event) => setReason(event.target.value)}
      />
      <fieldset className="row" disabled={busy}>
        <button
          type="button"
          className="primary"
          disabled={isUnfinished}
          onClick={() => decide(true)}
        >
          {typed === null ? "Allow" : "Allow as edited"}
        </button>
        <button type="button" onClick={() => decide(false)}>
          Deny
        </button>
        {isEditable && typed === null && (
          <button type="button" onClick={() => setTyped(asText(request, 2))}>
            Edit
          </button>
        )}
        <small title="Then it counts as denied">until {TIME.format(expires)}</small>
      </fieldset>
    </section>
  );
}

/** What a waiting run asks. Once a request has expired, the run can go on without a decision. */
export function Approvals({ run, onDecided }: { run: Run; onDecided?(): void }) {
  const { busy } = useSession();
  const [now, setNow] = useState(Date.now);
  const open = run.approvals.filter(({ expires }) => expires > now);
  const next = Math.min(...open.map(({ expires }) => expires));
  useEffect(() => {
    const wait = Math.min(next - Math.max(now, Date.now()) + 1, LONGEST_TIMER_MS);
    const timer = setTimeout(() => setNow(Date.now()), wait);
    return () => clearTimeout(timer);
  }, [next, now]);
  const resume = async () => (await saveAndCall("resume", { id: run.id })) && onDecided?.();
  return (
    <>
      {open.map((approval) => (
        <Request key={approval.id} approval={approval} onDecided={onDecided} />
      ))}
      {open.length < Math.max(run.approvals.length, 1) && (
        <button type="button" disabled={busy} onClick={resume}>
          Nobody decided in time. Go on as denied
        </button>
      )}
    </>
  );
}
