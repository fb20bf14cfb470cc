// The results, and which of them the filters leave. html_data.py writes them.

const { results, variants, lines } = JSON.parse(byId("data").textContent);

/** The results of each case, one for each of its variants. */
const cases = Map.groupBy(results, (result) => result.address ?? result.id);

const variantsOf = (result) => cases.get(result.address ?? result.id);
const fileOf = (result) => (result.address ?? result.id).split("::")[0];

/** For each filter that a link may set: whether a result passes it, and how it is named. */
const NARROWINGS = {
  case: { keeps: (result, id) => result.id === id, label: (id) => id },
  cause: {
    keeps: (result, number) => result.causes?.includes(Number(number)),
    label: () => "the same cause",
  },
  column: {
    keeps: (result, name, filters) =>
      result.row?.some(([column, value]) => column === name && value === filters.get("value")),
    label: (name, filters) => `${name} = ${filters.get("value")}`,
  },
  file: { keeps: (result, name) => fileOf(result) === name, label: (name) => name },
  lab: { keeps: (result, id) => result.lab === id, label: (id) => `lab ${id}` },
  tag: { keeps: (result, tag) => result.tags?.includes(tag), label: (tag) => `tag ${tag}` },
  variant: { keeps: (result, name) => result.variant === name, label: (name) => `variant ${name}` },
};

function resultsFor(filters) {
  let left = results;
  for (const [name, { keeps }] of Object.entries(NARROWINGS)) {
    const wanted = filters.get(name);
    if (wanted !== null) left = left.filter((result) => keeps(result, wanted, filters));
  }
  const show = filters.get("show");
  if (show) left = left.filter((result) => result.verdict === show || result.marks?.includes(show));
  const sought = folded(filters.get("search") ?? "").trim();
  return sought ? left.filter(mentions(sought)) : left;
}

const folded = (text) => text.normalize().toLowerCase();
const foldedLines = [];

/** Makes a test of whether a result's own text holds some words. The page's labels are no part. */
function mentions(sought) {
  const isInLine = (number) => {
    foldedLines[number] ??= folded(plain(lines[number][1]));
    return foldedLines[number].includes(sought);
  };
  return (result) => {
    result.text ??= folded(textsOf(result).flat(Infinity).filter(Boolean).join("\n"));
    return (
      result.text.includes(sought) || result.takes.some((take) => take.transcript?.some(isInLine))
    );
  };
}

function textsOf(result) {
  const failures = [result, ...result.takes].flatMap((part) => part.failures ?? []);
  return [
    [result.id, result.title, result.tags],
    result.row?.map(([name, value]) => `${name} = ${value}`),
    result.takes.map((take) => take.evidence),
    failures.map((one) => [one.expected, plain(one.actual), one.cause, one.traceback]),
    sweepCells(result).map((cell) => cell.reason),
  ];
}
