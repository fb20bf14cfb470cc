// How a case took each fault of a sweep: a table, and under it the reason for each cell.

function sweepCells(result) {
  const rows = (result.sweep ?? []).flatMap((matrix) => matrix.rows);
  return rows.flatMap(([, cells]) => cells).filter(Boolean);
}

function sweepPanel(result) {
  if (!result.sweep) return undefined;
  const { broken = [], rest = [] } = Object.groupBy(sweepCells(result), (cell) =>
    cell.outcome === "broken" ? "broken" : "rest",
  );
  const reasons = [...broken, ...rest].map((cell) =>
    entry(`${cell.site}:${cell.fault}`, [
      element("span", { class: className(cell.outcome) }, cell.outcome),
      ` ${cell.reason}\n`,
      element("code", { class: "command" }, cell.command),
    ]),
  );
  return [result.sweep.map(sweepTable), element("dl", { class: "reasons scrolls" }, reasons)];
}

function sweepTable({ faults, rows }) {
  const outcome = (cell) =>
    element("td", { class: cell ? className(cell.outcome) : undefined }, cell?.outcome ?? "–");
  const headers = ["Sweep", ...faults].map((name) => element("th", {}, name));
  const body = rows.map(([site, cells]) =>
    element("tr", {}, element("th", { scope: "row" }, site), cells.map(outcome)),
  );
  const table = element("table", { class: "sweep" }, element("tr", {}, headers), body);
  return element("div", { class: "scrolls" }, table);
}
