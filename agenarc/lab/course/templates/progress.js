"use strict";
const COURSE = JSON.parse(document.getElementById("course").textContent);
const KEY = "agenarc-course";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

let progress = { version: 1, language: null, codes: {}, notes: {} };

// The tab's name keeps the language too, for a page whose storage is its own, or comes up empty.
function load() {
  if (window.name.startsWith(`${KEY}:`)) progress.language ??= window.name.slice(KEY.length + 1);
  try {
    const stored = JSON.parse(localStorage.getItem(KEY));
    const merged = (key) => ({ ...progress[key], ...stored[key] });
    const language = stored.language ?? progress.language;
    progress = { ...progress, ...stored, language, codes: merged("codes"), notes: merged("notes") };
  } catch {
    // Nothing is stored yet, or storage is turned off.
  }
}

function change(edit) {
  load(); // another tab may have written since
  edit(progress);
  try {
    localStorage.setItem(KEY, JSON.stringify(progress));
  } catch {
    // The links still carry it from page to page.
  }
  show();
}

function show() {
  const isChinese = (progress.language ?? navigator.language).startsWith("zh");
  document.documentElement.lang = isChinese ? "zh" : "en";
  if (progress.language) window.name = `${KEY}:${progress.language}`;
  const passed = Object.keys(COURSE).filter((id) => Object.hasOwn(progress.codes, id));
  const xp = passed.reduce((sum, id) => sum + COURSE[id].xp, 0);
  document.getElementById("xp").textContent = xp;
  for (const bar of all("#bar")) bar.value = xp;
  for (const part of all("[data-progress]")) {
    part.classList.toggle("passed", passed.includes(part.dataset.progress));
  }
}

async function tryCode(id, typed) {
  // NFKC, because a Chinese keyboard types full-width letters.
  const code = typed.normalize("NFKC").toUpperCase().replace(/^.*:|\s/g, "");
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(code));
  const hash = [...new Uint8Array(digest)].map((b) => b.toString(16).padStart(2, "0")).join("");
  const isRight = hash === COURSE[id]?.hash;
  if (isRight) change(({ codes }) => (codes[id] = code));
  return isRight;
}

// Some browsers give each file a storage of its own, so links hand the progress on.
function handOn(link) {
  if (link.pathname === location.pathname) return; // no page would load and take them out again
  const language = progress.language ? { _language: progress.language } : {};
  link.hash = new URLSearchParams({ ...progress.codes, ...language });
}

function takeOver() {
  const handed = new URLSearchParams(location.hash.slice(1));
  if (!handed.size) return;
  history.replaceState(null, "", location.href.split("#")[0]);
  for (const [key, value] of handed) {
    if (key === "_language") change((stored) => (stored.language = value));
    else tryCode(key, value);
  }
}

function refresh() {
  load();
  show();
}

for (const link of all("a[href]")) link.addEventListener("click", () => handOn(link));
document.getElementById("language").addEventListener("click", () => {
  const other = document.documentElement.lang === "zh" ? "en" : "zh";
  change((stored) => (stored.language = other));
});
addEventListener("storage", refresh);
addEventListener("pageshow", refresh);
addEventListener("hashchange", takeOver);
refresh();
takeOver();
