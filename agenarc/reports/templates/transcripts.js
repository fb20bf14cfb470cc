// A transcript alone, and two side by side. A transcript is a list of numbers of `lines`.

const SHARED_LINES_SHOWN = 3;

function transcriptOf(numbers = []) {
  const told = numbers.map((_, at) => lineAt(numbers, at));
  return told.length > 0 && element("dl", { class: "transcript" }, told);
}

function lineAt(numbers, at, content) {
  const [role, text] = lines[numbers[at]];
  const [earlierRole, earlierText] = lines[numbers[at - 1]] ?? [];
  const isEcho = role === "reply" && earlierRole === "model" && text === earlierText;
  const shown = content ?? (isEcho ? element("i", {}, "as the model said") : drawn(text));
  return entry(role, shown || element("i", {}, "empty"), className(role));
}

/** Sets two transcripts side by side. What they share at the start is told once. */
function comparisonOf(left, right) {
  const [a, b] = [left, right].map((side) => side.take.transcript ?? []);
  let first = 0;
  while (first < a.length && a[first] === b[first]) first += 1;
  if (first === a.length && first === b.length) {
    return [element("p", { class: "turning" }, "The transcripts are the same."), transcriptOf(a)];
  }
  const half = (side, content) => element("dl", { "data-side": side.name }, content);
  const rows = pairsFrom(first, a, b).map(([i, j]) => {
    const isFirst = i === first || j === first;
    const marked = isFirst && i !== undefined && j !== undefined ? differing(a[i], b[j]) : [];
    return element(
      "div",
      { class: isFirst ? "pair first-difference" : "pair" },
      half(left, i !== undefined && lineAt(a, i, marked[0])),
      half(right, j !== undefined && lineAt(b, j, marked[1])),
    );
  });
  const heading = element("p", { class: "turning" }, "First difference");
  return [sharedStart(a.slice(0, first)), heading, rows];
}

function sharedStart(numbers) {
  const hidden = numbers.length - SHARED_LINES_SHOWN;
  if (hidden < 2) return transcriptOf(numbers);
  const start = element("div", { tabindex: -1 });
  const unfold = () => {
    start.replaceChildren(transcriptOf(numbers));
    start.focus();
  };
  const label = `Show ${plural(hidden, "earlier line")}, the same in both`;
  start.append(button(label, unfold), transcriptOf(numbers.slice(hidden)));
  return start;
}

/** Pairs the places of two transcripts. A side waits at a new step until the other gets there. */
function pairsFrom(first, a, b) {
  const pairs = [];
  const isStep = (number) => number !== undefined && lines[number][0] === "step";
  const isWithinStep = (number) => number !== undefined && !isStep(number);
  for (let [i, j] = [first, first]; i < a.length || j < b.length; ) {
    const movesA = i < a.length && !(isStep(a[i]) && isWithinStep(b[j]));
    const movesB = j < b.length && !(isStep(b[j]) && isWithinStep(a[i]));
    pairs.push([movesA ? i++ : undefined, movesB ? j++ : undefined]);
  }
  return pairs;
}

/** Gives the texts of two lines, each with a mark on what lies between their common ends. */
function differing(...numbers) {
  const texts = numbers.map((number) => lines[number][1]);
  if (texts.some((text) => typeof text !== "string")) return [];
  const segmenter = new Intl.Segmenter("en", { granularity: "word" });
  const [a, b] = texts.map((text) => Array.from(segmenter.segment(text), (part) => part.segment));
  const shortest = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shortest && a[head] === b[head]) head += 1;
  while (head + tail < shortest && a.at(-1 - tail) === b.at(-1 - tail)) tail += 1;
  return [a, b].map((words) => {
    const end = words.length - tail;
    const middle = words.slice(head, end).join("");
    const mark = middle && element("mark", {}, middle);
    return [words.slice(0, head).join(""), mark, words.slice(end).join("")];
  });
}
