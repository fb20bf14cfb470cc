/** Renames that reach into other files. The user sees them first, and they are one step to undo. */

import { call, Refusal } from "../api";
import { LAYOUT_SUFFIX } from "../flow/model";
import { plural } from "../run/wording";
import type { Renaming } from "../types";
import { inTurn, saveAll } from "./disk";
import { edit, isDirty, load, textOf, useDocuments } from "./documents";
import { ask } from "./questions";
import { moveShown } from "./travel";

const MOST_LINES = 3;

function Lines({ of, notIn, side }: { of: string; notIn: string; side: "del" | "ins" }) {
  const [others, Mark] = [new Set(notIn.split("\n")), side];
  const lines = of.split("\n").filter((line) => !others.has(line));
  return (
    <>
      {lines.slice(0, MOST_LINES).map((line, at) => (
        <Mark key={at}>{line.trim()}</Mark>
      ))}
      {lines.length > MOST_LINES && (
        <small>and {plural(lines.length - MOST_LINES, "more line")}</small>
      )}
    </>
  );
}

function Reach({ changes, left, moreLeft }: Renaming) {
  return (
    <div className="reach">
      {changes.length > 0 && (
        <section aria-label="Changed with it">
          <h3>Changed with it</h3>
          {changes.map(({ path, before, after }) => (
            <div key={path}>
              <b>{path}</b>
              <Lines of={before} notIn={after} side="del" />
              <Lines of={after} notIn={before} side="ins" />
            </div>
          ))}
        </section>
      )}
      {left.length > 0 && (
        <section aria-label="Left for you to check">
          <h3>Left for you to check</h3>
          {left.map(({ path, line, text }, at) => (
            <div key={at}>
              <b>{line ? `${path}, line ${line}` : path}</b>
              <code>{text}</code>
            </div>
          ))}
          {moreLeft > 0 && <small>and {moreLeft} more</small>}
        </section>
      )}
    </div>
  );
}

interface Plan extends Renaming {
  /** The open files as they were sent. A key that was typed into one comes back hidden. */
  sent: ReadonlyMap<string, string>;
}

async function plan(method: string, parameters: object): Promise<Plan> {
  const sent = new Map<string, string>();
  for (const [path, document] of useDocuments.getState().open) {
    const exists = document.version || isDirty(document);
    if (exists && !path.endsWith(LAYOUT_SUFFIX)) sent.set(path, document.text);
  }
  const unsaved = Object.fromEntries(sent);
  const renaming = await call<Renaming>(method, { ...parameters, unsaved });
  await Promise.all(renaming.changes.map(({ path }) => load(path)));
  return { ...renaming, sent };
}

function confirm(renaming: Renaming, old: string, to: string): Promise<string> {
  return ask({
    title: `Rename ${old} to ${to}?`,
    text: "One Undo takes back all of it.",
    details: <Reach {...renaming} />,
    options: { rename: "Rename" },
  });
}

function newTexts({ changes, sent }: Plan): Record<string, string> {
  const moved = changes.find(({ path, before }) => textOf(path) !== (sent.get(path) ?? before));
  if (moved)
    throw new Refusal(`${moved.path} has just changed, so nothing was renamed. Try again.`);
  return Object.fromEntries(changes.map(({ path, after }) => [path, after]));
}

interface Name {
  file: string;
  node: string;
  /** A Router's branch, if that is renamed and not the node. */
  port: string | null;
  to: string;
}

/** Works out the references to a name. `apply` gets their files' new texts, and makes the edit. */
export async function renameInFlow(name: Name, apply: (texts: Record<string, string>) => void) {
  // In turn, so that a save that is asked for next includes a rename that needs no question.
  const open = await inTurn(async () => {
    const renaming = await plan("renaming_in_flow", name);
    const isPlain = !renaming.left.length && renaming.changes.every((c) => c.path === name.file);
    return isPlain ? apply(newTexts(renaming)) : renaming;
  });
  if (!open) return;
  await confirm(open, name.port ?? name.node, name.to);
  apply(newTexts(open));
}

export async function renameFile(path: string, to: string): Promise<void> {
  if (!(await saveAll())) return;
  const renaming = await plan("renaming_file", { path, to });
  if (renaming.changes.length || renaming.left.length) await confirm(renaming, path, to);
  const { [path]: own, ...others } = newTexts(renaming);
  await moveShown(path, to);
  edit(own === undefined ? others : { ...others, [to]: own }, undefined, { from: to, to: path });
  await saveAll();
}
