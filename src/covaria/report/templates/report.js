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
  const picture = figure.querySelector(".picture");
  const showNearest = (event) => {
    const box = picture.getBoundingClientRect();
    let [least, found] = [12, null];
    for (const point of points) {
      const gap = Math.hypot(
        box.left + (point[0] * box.width) / 1000 - event.clientX,
        box.top + (point[1] * box.height) / 1000 - event.clientY,
      );
      if (gap < least) [least, found] = [gap, point];
    }
    tip.hidden = found === null;
    if (tip.hidden) return;
    // Shares of the picture keep the name inside it, and on its point when a phone is turned.
    const [x, y, id] = found;
    tip.textContent = id;
    tip.style.left = `${x / 10}%`;
    tip.style.top = `${y / 10}%`;
    tip.style.translate = `${-x / 10}% calc(-100% - 8px)`;
    picture.append(tip);
  };
  picture.addEventListener("pointermove", showNearest);
  picture.addEventListener("pointerdown", showNearest);
  picture.addEventListener("mouseleave", () => (tip.hidden = true));
}
