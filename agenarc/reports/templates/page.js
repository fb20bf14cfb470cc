// Shows what the address asks for. The filters are in its fragment, so a link, a reload and Back
// all restore them. What was opened or unfolded is in the history entry's state.

const RESULTS_AT_ONCE = 50;
const GRID_ROWS_AT_ONCE = 60;
const OPEN_AT_FIRST = 5;

const form = byId("filters");
const gridded = byId("grid") ? gridRows() : [];
let filters;
let matching;
/** How many results and rows of the grid are built, and the choice in each open result, by id. */
let view = { gridRows: GRID_ROWS_AT_ONCE };

function save(address) {
  try {
    history.replaceState(view, "", address);
  } catch (error) {
    // Safari refuses many changes in a row. The next one saves the same.
    if (error.name !== "SecurityError") throw error;
  }
}

/** Opens the case that was asked for. With only a few failures, there is room to open them all. */
function firstView() {
  const open = new Map();
  const failing = matching.filter((result) => ["failed", "error"].includes(result.verdict));
  if (failing.length <= OPEN_AT_FIRST) for (const result of failing) open.set(result.id, {});
  if (filters.has("case")) open.set(filters.get("case"), { take: filters.get("take") - 1 });
  return { gridRows: view.gridRows, results: RESULTS_AT_ONCE, open };
}

function showResults(savedView) {
  matching = resultsFor(filters);
  view = savedView ?? firstView();
  const some = matching.length < results.length ? `${counted(matching.length)} of ` : "";
  const count = `${some}${plural(results.length, "result")}`;
  byId("count").textContent = matching.length ? count : `Nothing matches: ${count}`;
  const set = Object.keys(NARROWINGS).filter((name) => filters.has(name));
  byId("narrowed").replaceChildren(...set.map(removerOf));
  byId("list").replaceChildren();
  extendList();
}

function removerOf(name) {
  const rest = [...filters].filter(
    ([key]) => ![name, { column: "value", case: "take" }[name]].includes(key),
  );
  const label = NARROWINGS[name].label(filters.get(name), filters);
  const href = link(rest.length ? rest : { show: "" });
  return element("a", { class: "tag", href, "aria-label": `Remove: ${label}` }, `${label} ✕`);
}

function extendList() {
  const list = byId("list");
  const rows = matching.slice(list.childElementCount, view.results).map((result) =>
    rowOf(result, view.open.get(result.id), (choice) => {
      if (choice) view.open.set(result.id, choice);
      else view.open.delete(result.id);
      save();
    }),
  );
  list.append(...rows);
  offerMore(byId("more-results"), matching.length - view.results);
  return rows[0]?.querySelector("summary");
}

function showGrid() {
  const grid = byId("squares");
  if (!grid || grid.dataset.rows === String(view.gridRows)) return;
  grid.dataset.rows = view.gridRows;
  grid.replaceChildren(...gridTables(gridded.slice(0, view.gridRows)));
  grid.querySelector("a").tabIndex = 0;
  offerMore(byId("more-squares"), gridded.length - view.gridRows);
}

function offerMore(control, left) {
  control.hidden = left <= 0;
  control.textContent = `Show more (${counted(left)} left)`;
}

function goTo(section) {
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

function followAddress() {
  const savedView = history.state?.open ? history.state : undefined;
  filters = new URLSearchParams(location.hash.slice(1));
  form.elements.search.value = filters.get("search") ?? "";
  const radios = [...form.querySelectorAll("[name=show]")];
  const chosen = radios.find((radio) => radio.value === filters.get("show"));
  if (!chosen) filters.delete("show");
  (chosen ?? radios[0]).checked = true;
  showResults(savedView);
  showGrid();
  // On the way back, the browser itself restores the place on the page.
  if (!savedView && location.hash.includes("=")) goTo(byId("results"));
  save();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  for (const [name, value] of new FormData(form)) {
    if (value) filters.set(name, value);
    else filters.delete(name);
  }
  showResults();
  save(link(filters));
});

byId("more-results").addEventListener("click", () => {
  view.results += Math.min(view.results, 10 * RESULTS_AT_ONCE);
  extendList().focus({ preventScroll: true });
  save();
});

byId("more-squares")?.addEventListener("click", () => {
  const before = view.gridRows;
  view.gridRows += Math.min(before, 10 * GRID_ROWS_AT_ONCE);
  showGrid();
  byId("squares").querySelectorAll("tr:has(a)")[before].querySelector("a").focus();
  save();
});

// A section's link would replace the filters, and a link to the present address would do nothing.
document.addEventListener("click", (event) => {
  const target = event.target.closest("a");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const isOfSection = Boolean(target.closest("nav"));
  if (!isOfSection && target.hash !== location.hash) return;
  event.preventDefault();
  if (!isOfSection) showResults();
  goTo(byId(isOfSection ? target.hash.slice(1) : "results"));
});

if (byId("squares")) steerGrid(byId("squares"));
addEventListener("hashchange", followAddress);
followAddress();
