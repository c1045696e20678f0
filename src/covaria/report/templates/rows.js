const data = JSON.parse(document.getElementById("data").textContent);
const [tip, panel] = ["tip", "chosen"].map((id) => document.getElementById(id));
const pictures = all(".picture");
const rowLines = all("tr[data-row]");
const MOST_MATCHES = 12;
const REACH = 12; // pixels from a point at which the pointer finds it

function titleOf(row) {
  const [name, role] = data.rows[row];
  return role ? `${name}: ${role}` : name;
}

// Marks lie over the picture, and so stay out of its downloads.
function mark(picture, { points, curves, x }, row) {
  picture.querySelector(".mark")?.remove();
  const point = points.find((each) => each[2] === row);
  if (point) {
    const ring = Object.assign(element("div"), { className: "mark ring" });
    Object.assign(ring.style, { left: `${point[0] / 10}%`, top: `${point[1] / 10}%` });
    picture.append(ring);
  } else if (curves?.[row]) {
    const path = curves[row].map((y, at) => (y < 0 ? "" : `${x[at]},${y}`)).join(" ");
    const frame = 'class="mark" aria-hidden="true" viewBox="0 0 1000 1000" preserveAspectRatio="none"';
    picture.insertAdjacentHTML("beforeend", `<svg ${frame}><polyline points="${path}"/></svg>`);
  }
}

function explain(row) {
  const [, , verdict, lines, omitted] = data.rows[row];
  const [words, rest] = all("div", panel);
  words.replaceChildren(element("h2", titleOf(row)), element("p", verdict));
  const table = panel.querySelector("table");
  table.replaceChildren();
  for (const [at, line] of (lines?.split("\n") ?? []).entries()) {
    const cells = line.split("\t").map((text) => element(at ? "td" : "th", text));
    for (const cell of cells.slice(1)) cell.className = "number";
    const last = cells.at(-1);
    if (last.textContent.endsWith("%")) last.style.setProperty("--share", last.textContent);
    table.insertRow().append(...cells);
  }
  rest.textContent = omitted ? `And ${omitted.toLocaleString("en")} more columns, not shown.` : "";
}

function choose(row) {
  pictures.forEach((picture, at) => mark(picture, data.figures[at], row));
  for (const line of rowLines) {
    if (Number(line.dataset.row) === row) line.setAttribute("aria-current", "true");
    else line.removeAttribute("aria-current");
  }
  panel.hidden = row === null;
  if (row !== null) explain(row);
}

panel.querySelector("button").addEventListener("click", () => choose(null));
addEventListener("keydown", (event) => event.key === "Escape" && choose(null));

// A table is one stop for the Tab key. The arrow keys then move along its rows.
for (const box of all(".scroll:has([data-row])")) {
  box.addEventListener("click", (event) => {
    const line = event.target.closest("[data-row]");
    if (line) choose(Number(line.dataset.row));
  });
  box.addEventListener("keydown", (event) => {
    const buttons = all("[data-row]:not([hidden]) button", box);
    const at = buttons.indexOf(document.activeElement);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: buttons.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    buttons[next]?.focus();
  });
}

function showTip(picture, point) {
  tip.hidden = !point;
  if (!point) return;
  // Shares of the picture keep the name inside it, and on its point when a phone is turned.
  const [x, y, row] = point;
  tip.textContent = titleOf(row);
  Object.assign(tip.style, { left: `${x / 10}%`, top: `${y / 10}%` });
  tip.style.translate = `${-x / 10}% calc(-100% - 8px)`;
  picture.append(tip);
}

pictures.forEach((picture, number) => {
  const { points, pointable } = data.figures[number];
  if (!pointable || !points.length) return;
  const nearest = (event) => {
    const box = picture.getBoundingClientRect();
    let [least, found] = [REACH, null];
    for (const point of points) {
      const gap = Math.hypot(
        box.left + (point[0] * box.width) / 1000 - event.clientX,
        box.top + (point[1] * box.height) / 1000 - event.clientY,
      );
      if (gap < least) [least, found] = [gap, point];
    }
    return found;
  };
  picture.addEventListener("pointermove", (event) => showTip(picture, nearest(event)));
  picture.addEventListener("click", (event) => {
    const point = nearest(event);
    showTip(picture, point);
    if (point) choose(point[2]);
  });
  for (const end of ["mouseleave", "blur"]) picture.addEventListener(end, () => showTip(picture));

  const fromLeft = [...points].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  let at = -1;
  picture.tabIndex = 0;
  picture.setAttribute("role", "application");
  picture.setAttribute("aria-label", `Points of figure ${number + 1}. Arrow keys move, Enter chooses.`);
  picture.addEventListener("keydown", (event) => {
    const far = Math.ceil(points.length / 20);
    const steps = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: far, PageUp: -far };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (step) {
      event.preventDefault();
      at = Math.min(Math.max(at + step, 0), points.length - 1);
      showTip(picture, fromLeft[at]);
    } else if (event.key === "Enter" && at >= 0) choose(fromLeft[at][2]);
  });
});

const search = document.querySelector("search input");
const matches = document.getElementById("matches");

function matchButton(row) {
  const [item, button] = [element("li"), element("button", titleOf(row))];
  button.addEventListener("click", () => choose(row));
  item.append(button);
  return item;
}

search?.addEventListener("input", () => {
  const wanted = search.value.trim().toLowerCase();
  const holds = (text) => text.toLowerCase().includes(wanted);
  for (const body of all("main tbody")) {
    const lines = [...body.rows];
    const found = lines.map((line) => [...line.cells].some((cell) => holds(cell.textContent)));
    // A table of something other than rows is left whole, unless it has a match.
    const isSearched = found.includes(true) || body.querySelector("[data-row]");
    lines.forEach((line, at) => (line.hidden = Boolean(isSearched) && !found[at]));
  }
  const isExact = (row) => data.rows[row][0].toLowerCase() === wanted;
  const rows = wanted ? [...data.rows.keys()].filter((row) => holds(titleOf(row))) : [];
  rows.sort((a, b) => isExact(b) - isExact(a));
  matches.replaceChildren(...rows.slice(0, MOST_MATCHES).map(matchButton));
  const count = rows.length === 1 ? "1 row matches" : `${rows.length.toLocaleString("en")} rows match`;
  const some = rows.length > MOST_MATCHES ? `; these are the first ${MOST_MATCHES}` : "";
  matches.previousElementSibling.textContent = wanted ? `${count}${some}.` : "";
});
search?.addEventListener("keydown", (event) => {
  if (event.key === "Enter") matches.querySelector("button")?.click();
});
