// One result: its closed row, and what opening it shows.

/** What an open result shows about the whole case. Each gives elements, or nothing. */
const PANELS = [columnsPanel, (result) => failuresOf(result), sweepPanel, auditPanel];

/**
 * Builds a result's row. `choice` says which take is open, and which other stands beside it. It is
 * undefined for a closed row. `remember` is told of each new choice.
 */
function rowOf(result, choice, remember) {
  const row = element("details", { class: "check", open: Boolean(choice) }, summaryOf(result));
  const body = element("div", { class: "body" });
  const choose = (next) => {
    const focused = body.contains(document.activeElement) && document.activeElement.name;
    choice = next;
    body.replaceChildren(contentOf(result, choice, choose));
    if (focused) body.querySelector(`[name="${focused}"]`)?.focus();
    remember(choice);
  };
  row.addEventListener("toggle", () => {
    if (row.open && !body.firstChild) choose({});
    else remember(row.open ? choice : undefined);
  });
  if (choice) body.append(contentOf(result, choice, choose));
  row.append(body);
  return row;
}

/** The take to show first: one that failed, if there is one. */
function tellingTake(result) {
  return Math.max(
    result.takes.findIndex((take) => take.verdict !== "passed"),
    0,
  );
}

function summaryOf(result) {
  const take = result.takes[tellingTake(result)];
  const failure = take.failures?.[0] ?? result.failures?.[0];
  const reply = take.transcript?.findLast((at) => ["reply", "response"].includes(lines[at][0]));
  const glance = (label, text) =>
    text && element("span", {}, element("span", { class: "quiet" }, label), " ", drawn(text));
  const columns = (result.row ?? []).filter(
    ([name, value]) => value && value !== result.input && name !== "id",
  );
  const heading = [
    element("strong", {}, result.title),
    !result.title.endsWith(`[${result.variant}]`) && result.variant && chip(result.variant),
    result.tally && element("span", { class: "quiet" }, `${result.tally} takes`),
    result.marks?.map(chip),
    element(
      "span",
      { class: "columns" },
      columns.map(([name, value]) => glance(name, value)),
    ),
  ];
  const glances = [
    glance("input", result.input),
    failure
      ? [glance("expected", failure.expected), glance("got", failure.actual)]
      : [glance("", take.evidence), glance("got", lines[reply]?.[1])],
  ];
  return element(
    "summary",
    {},
    badge(result.verdict),
    element("span", { class: "heading" }, heading),
    element("span", { class: "glance" }, glances),
  );
}

const chip = (text) => element("span", { class: "tag" }, text);

function contentOf(result, choice, choose) {
  const sides = variantsOf(result).flatMap((owner) =>
    owner.takes.map((take, number) => ({ owner, take, number, name: takeName(owner, number) })),
  );
  const own = sides.filter((side) => side.owner === result);
  const shown = own[choice.take] ?? own[tellingTake(result)];
  const other = sides[choice.beside] === shown ? undefined : sides[choice.beside];
  const takes = other
    ? [
        element("div", { class: "pair heads" }, headOf(shown), headOf(other)),
        comparisonOf(shown, other),
      ]
    : [headOf(shown, false), transcriptOf(shown.take.transcript)];
  return element(
    "div",
    {},
    result.id !== result.title && element("p", { class: "quiet" }, element("code", {}, result.id)),
    PANELS.map((panel) => panel(result)),
    sides.length > 1 && chooserOf(sides, shown, other, choose),
    element("div", { class: other ? "comparison" : "take" }, takes),
  );
}

function takeName(result, number) {
  const take = (result.takes.length > 1 || !result.variant) && `take ${number + 1}`;
  return [result.variant, take].filter(Boolean).join(", ");
}

/** The buttons for a case's takes, and the menu of what may stand beside the open one. */
function chooserOf(sides, shown, other, choose) {
  const beside = other && sides.indexOf(other);
  const own = sides.filter((side) => side.owner === shown.owner);
  const takes = own.map(({ take, number }) =>
    element(
      "button",
      {
        type: "button",
        name: `take-${number}`,
        class: take.verdict,
        "aria-pressed": String(number === shown.number),
        "aria-label": `Take ${number + 1}: ${take.verdict}`,
        onclick: () => choose({ take: number, beside }),
      },
      `${SIGNS[take.verdict]} ${number + 1}`,
    ),
  );
  const options = sides.map(
    (side, at) =>
      side !== shown &&
      element(
        "option",
        { value: at, selected: side === other },
        `${side.name}: ${side.take.verdict}`,
      ),
  );
  const onchange = ({ target }) =>
    choose({ take: shown.number, beside: target.value ? Number(target.value) : undefined });
  const nothing = element("option", { value: "" }, "nothing");
  const menu = element("select", { name: "beside", onchange }, nothing, options);
  return element(
    "div",
    { class: "chooser" },
    own.length > 1 && element("span", {}, "Take", takes),
    element("label", {}, "Compare with", menu),
  );
}

function headOf({ name, take }, isNamed = true) {
  return element(
    "div",
    {},
    isNamed && element("h3", {}, name, " ", badge(take.verdict)),
    take.facts && element("p", { class: "quiet" }, take.facts),
    take.evidence && element("p", { class: "text" }, take.evidence),
    failuresOf(take),
  );
}

function failuresOf({ failures = [] }) {
  return failures.map(({ expected, actual, cause, traceback }) =>
    element(
      "dl",
      { class: "failure" },
      entry("expected", expected),
      entry("actual", drawn(actual)),
      entry("cause", cause),
      entry("traceback", traceback),
    ),
  );
}

function columnsPanel({ row = [], tags = [] }) {
  const to = (filters, text) => element("a", { href: link(filters) }, text);
  const cells = row.map(([column, value]) => [column, to({ column, value }, value || "(empty)")]);
  const pairs = [...cells, ...tags.map((tag) => ["tag", to({ tag }, tag)])];
  const entries = pairs.map((pair) => element("div", {}, entry(...pair)));
  return entries.length > 0 && element("dl", { class: "row" }, entries);
}
