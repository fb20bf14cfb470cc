// What became of each of a case's mutants. The survivors' remedies are among its failures.

function auditPanel({ audit }) {
  if (!audit) return undefined;
  const mutants = audit.map(([name, outcome, told, command]) =>
    entry(name, [
      element("span", { class: outcome }, outcome),
      ` ${told}\n`,
      element("code", { class: "command" }, command),
    ]),
  );
  const summary = element("summary", {}, `Audit: all ${audit.length} mutants`);
  return element(
    "details",
    { class: "more" },
    summary,
    element("dl", { class: "reasons" }, mutants),
  );
}
