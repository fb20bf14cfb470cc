// Builds elements. A string always becomes a text node, so no result can become markup.

/** Makes an element. An attribute named `on...` is a listener. What is absent or false is left out. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${counted(number)} ${noun}${number === 1 ? "" : "s"}`;
const className = (words) => words.replace(/\W+/g, "-");
const link = (filters) => `#${new URLSearchParams(filters)}`;
const badge = (verdict) => element("span", { class: `badge ${verdict}` }, verdict);
const button = (label, onclick) => element("button", { type: "button", onclick }, label);

/** A text is a string, or spans if it holds diffs. Marks in a string are only characters. */
function drawn(text) {
  if (typeof text === "string") return text;
  const tags = { old: "del", new: "ins" };
  return text.map(([side, words]) => (side in tags ? element(tags[side], {}, words) : words));
}

function plain(text = "") {
  return typeof text === "string" ? text : text.map(([, words]) => words).join("");
}

/** Gives a term and its description, or nothing if there is no description. */
function entry(term, description, kind) {
  const attributes = { class: kind };
  return description && [element("dt", attributes, term), element("dd", attributes, description)];
}
