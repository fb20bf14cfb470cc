
const LAB = document.body.dataset.lab;

const notes = document.getElementById("notes");
notes.value = Object.hasOwn(progress.notes, LAB) ? progress.notes[LAB] : "";
notes.addEventListener("input", () => change((stored) => (stored.notes[LAB] = notes.value)));

document.getElementById("unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  const isRight = await tryCode(LAB, document.getElementById("code").value);
  document.getElementById("refused").hidden = isRight;
});

const blocks = all("[data-block]");
const slots = all("[data-slot]");
let held = null;

function hold(block) {
  held = block;
  for (const other of blocks) other.setAttribute("aria-pressed", other === block);
}

function put(slot, block) {
  const name = block?.dataset.block ?? "";
  const shown = all("[data-shows]").filter((mark) => mark.dataset.shows === slot.dataset.slot);
  for (const place of [slot.querySelector(".content"), ...shown]) {
    place.textContent = block?.textContent ?? "…";
  }
  for (const verdict of all("[data-for]", slot)) {
    verdict.hidden = verdict.dataset.for !== name;
    if (!verdict.hidden) slot.dataset.state = verdict.className;
  }
  document.getElementById("wired").hidden = slots.some((s) => s.dataset.state !== "right");
  hold(null);
}

for (const block of blocks) {
  block.addEventListener("click", (event) => {
    hold(held === block && event.detail < 2 ? null : block); // a double click chooses it too
  });
  block.addEventListener("dragstart", (event) => {
    event.dataTransfer.setData("text/plain", block.textContent);
    hold(block);
  });
  block.addEventListener("dragend", () => hold(null));
}
for (const slot of slots) {
  slot.querySelector("button").addEventListener("click", () => held && put(slot, held));
  slot.addEventListener("keydown", (event) => {
    if (["Delete", "Backspace"].includes(event.key)) put(slot, null);
  });
  slot.addEventListener("dragover", (event) => held && event.preventDefault());
  slot.addEventListener("drop", (event) => {
    event.preventDefault();
    put(slot, held);
  });
}
addEventListener("keydown", (event) => event.key === "Escape" && hold(null));
