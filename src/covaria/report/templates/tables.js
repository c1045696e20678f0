const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const collator = new Intl.Collator(undefined, { numeric: true });

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function compareCells(a, b) {
  if (!("value" in a.dataset)) return collator.compare(a.textContent, b.textContent);
  const [x, y] = [a, b].map((cell) => Number(cell.dataset.value));
  return Number.isNaN(x) || Number.isNaN(y) ? Number.isNaN(x) - Number.isNaN(y) : x - y;
}

for (const header of all("main th")) {
  header.addEventListener("click", () => {
    const body = header.closest("table").tBodies[0];
    const column = header.cellIndex;
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.append(...[...body.rows].sort((a, b) => sign * compareCells(a.cells[column], b.cells[column])));
  });
}

// Paper cannot scroll, so a wide table is printed in parts, each with its first column.
addEventListener("beforeprint", () => {
  for (const old of all(".printed")) old.remove();
  for (const wide of all("[data-printed]")) {
    const parts = JSON.parse(wide.dataset.printed).map((columns) => {
      const part = wide.querySelector("table").cloneNode(true);
      for (const line of part.rows) line.replaceChildren(...columns.map((at) => line.cells[at]));
      part.className = "printed";
      return part;
    });
    wide.append(...parts);
  }
});
addEventListener("afterprint", () => all(".printed").forEach((part) => part.remove()));
