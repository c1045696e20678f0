const collator = new Intl.Collator(undefined, { numeric: true });

function compareCells(a, b) {
  if (!("value" in a.dataset)) return collator.compare(a.textContent, b.textContent);
  const [x, y] = [a, b].map((cell) => Number(cell.dataset.value));
  return Number.isNaN(x) || Number.isNaN(y) ? Number.isNaN(x) - Number.isNaN(y) : x - y;
}

for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => {
    const body = header.closest("table").tBodies[0];
    const column = header.cellIndex;
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.append(...[...body.rows].sort((a, b) => sign * compareCells(a.cells[column], b.cells[column])));
  });
}

const tip = document.getElementById("tip");
for (const figure of document.querySelectorAll("figure")) {
  const points = JSON.parse(figure.dataset.points);
  const picture = figure.querySelector("svg");
  const showNearest = (event) => {
    const box = picture.getBoundingClientRect();
    let [least, found] = [12, null];
    for (const [x, y, id] of points) {
      const gap = Math.hypot(
        box.left + (x * box.width) / 1000 - event.clientX,
        box.top + (y * box.height) / 1000 - event.clientY,
      );
      if (gap < least) [least, found] = [gap, id];
    }
    tip.hidden = found === null;
    tip.textContent = found;
    tip.style.left = `${Math.min(event.pageX + 12, innerWidth - tip.offsetWidth)}px`;
    tip.style.top = `${event.pageY - 28}px`;
  };
  picture.addEventListener("pointermove", showNearest);
  picture.addEventListener("pointerdown", showNearest);
  picture.addEventListener("mouseleave", () => (tip.hidden = true));
}
