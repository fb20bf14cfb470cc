// The grid of cases by variants and takes, in small tables that fill the page's width.

const SIGNS = { passed: "✓", failed: "✕", error: "!", skipped: "–" };
const CASES_IN_A_TABLE = 10;

/** The results of each case. First come those whose takes disagree, and last those that all pass. */
function gridRows() {
  const rank = (own) => {
    const passes = own.flatMap((result) => result.takes).map((take) => take.verdict === "passed");
    if (own.every((result) => result.verdict === "passed") && !passes.includes(false)) return 2;
    return passes.includes(true) ? 0 : 1;
  };
  const ofCases = [...cases.values()].filter(([result]) => !result.lab);
  const ranked = Object.groupBy(ofCases, rank);
  return Object.values(ranked).flat();
}

function gridTables(rows) {
  const files = new Set(rows.map(([result]) => fileOf(result)));
  const tables = [];
  for (let start = 0; start < rows.length; start += CASES_IN_A_TABLE) {
    const headers = variants.map((name) => element("th", {}, name));
    const head = variants.some(Boolean) && element("tr", {}, element("td", {}), headers);
    const body = rows.slice(start, start + CASES_IN_A_TABLE).map((own) => gridRow(own, files.size));
    tables.push(element("div", { class: "scrolls" }, element("table", {}, head, body)));
  }
  return tables;
}

function gridRow(own, fileCount) {
  const address = own[0].address ?? own[0].id;
  const row = fileCount === 1 && address.slice(fileOf(own[0]).length + "::".length);
  const name = row || address.replace(/\.case\.\w+(?=::|$)/, "");
  const cells = variants.map((variant) => {
    const result = own.find((one) => (one.variant ?? null) === variant);
    return element("td", {}, result && squaresOf(result));
  });
  return element("tr", {}, element("th", { scope: "row" }, name), cells);
}

function squaresOf(result) {
  const squares = result.takes.map(({ verdict }, number) => {
    const label = `${result.id}, take ${number + 1}: ${verdict}`;
    const href = link({ case: result.id, take: number + 1 });
    const attributes = { class: verdict, href, title: label, "aria-label": label, tabindex: -1 };
    return element("a", attributes, SIGNS[verdict]);
  });
  // Its takes passed, but the case did not, as when it broke in the sweep.
  return [squares, result.failures && badge(result.verdict)];
}

/** Makes the whole grid one stop for the Tab key, within which the arrow keys move. */
function steerGrid(grid) {
  grid.addEventListener("focusin", ({ target }) => {
    if (!target.matches("a")) return;
    grid.querySelector('a[tabindex="0"]').tabIndex = -1;
    target.tabIndex = 0;
  });
  grid.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
    if (!(event.key in move) || event.altKey || event.metaKey || !event.target.matches("a")) return;
    event.preventDefault();
    const rows = Array.from(grid.querySelectorAll("tr:has(a)"), (row) => [
      ...row.querySelectorAll("a"),
    ]);
    const from = rows.findIndex((row) => row.includes(event.target));
    const [down, right] = move[event.key];
    const row = rows[from + down];
    row?.[Math.min(rows[from].indexOf(event.target) + right, row.length - 1)]?.focus();
  });
}
