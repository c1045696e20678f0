// Points are in thousandths of the picture, each with its row's place in the list.
let plot = { points: [], rows: [] };
let lasso = null;
const NEAR = 12; // pixels

async function drawPlot() {
  const query = new URLSearchParams({ x: sessionStorage.x ?? "", y: sessionStorage.y ?? "" });
  const [shownFor, chosen] = [version, plot.version === version ? chosenRows() : []];
  const drawn = await (await ask(`plot?${query}`)).json();
  if (shownFor !== version) return;
  plot = drawn;
  for (const axis of "xy") {
    $(axis).replaceChildren(...plot.axes.map((name) => new Option(name, name, false, name === plot[axis])));
  }
  document.body.append($("tip"));
  $("plot").innerHTML = plot.svg;
  $("caption").textContent = plot.caption;
  $("rows").replaceChildren(...plot.rows.map((text, row) => new Option(text, row)));
  choose(chosen);
}

const chosenRows = () => [...$("rows").selectedOptions].map((option) => option.index);

function choose(rows) {
  const wanted = new Set(rows);
  for (const option of $("rows").options) option.selected = wanted.has(option.index);
  showChosen();
}

function showChosen() {
  const rows = new Set(chosenRows());
  for (const old of all("#plot .mark")) old.remove();
  for (const [x, y] of plot.points.filter((point) => rows.has(point[2]))) {
    const ring = Object.assign(document.createElement("span"), { className: "mark ring" });
    Object.assign(ring.style, { left: `${x / 10}%`, top: `${y / 10}%` });
    $("plot").append(ring);
  }
  $("count").textContent = `${rows.size || "No"} ${rows.size === 1 ? "row" : "rows"} chosen`;
  for (const button of all("#leave-out, #put-in")) button.disabled = !rows.size;
  $("row").replaceChildren();
  if (rows.size !== 1) return;
  attempt(async () => {
    const { html } = await (await ask(`row/${[...rows][0]}`)).json();
    if (`${chosenRows()}` !== `${[...rows]}`) return;
    $("row").innerHTML = html;
    // After a click on the picture, the reason must not appear out of sight.
    if (document.activeElement === document.body) $("row").querySelector("p, h2").scrollIntoView({ block: "nearest" });
  });
}

function placeOf(event) {
  const box = $("plot").getBoundingClientRect();
  return [(1000 * (event.clientX - box.left)) / box.width, (1000 * (event.clientY - box.top)) / box.height];
}

function pixelsBetween([x, y], [u, v]) {
  return Math.hypot((x - u) * $("plot").clientWidth, (y - v) * $("plot").clientHeight) / 1000;
}

function nearest(place) {
  const close = plot.points.filter((point) => pixelsBetween(point, place) < NEAR);
  return close.sort((a, b) => pixelsBetween(a, place) - pixelsBetween(b, place))[0];
}

function showTip(point) {
  $("tip").hidden = !point;
  if (!point) return;
  const [x, y, row] = point;
  $("tip").textContent = plot.rows[row];
  Object.assign($("tip").style, { left: `${x / 10}%`, top: `${y / 10}%`, translate: `${-x / 10}% calc(-100% - 8px)` });
  $("plot").append($("tip"));
}

function enclosed(path) {
  const [pen, shape] = [document.createElement("canvas").getContext("2d"), new Path2D(`M${path.join("L")}Z`)];
  return plot.points.filter(([x, y]) => pen.isPointInPath(shape, x, y));
}

addEventListener("pointerdown", (event) => {
  if (event.button || !event.target.closest("#plot")) return;
  lasso = [placeOf(event)];
  $("plot").insertAdjacentHTML("beforeend", '<svg class="mark" viewBox="0 0 1000 1000" preserveAspectRatio="none"><polyline id="lasso"/></svg>');
});
addEventListener("pointermove", (event) => {
  showTip(!lasso && event.target.closest?.("#plot") && nearest(placeOf(event)));
  lasso?.push(placeOf(event));
  if (lasso) $("lasso").setAttribute("points", [...lasso, lasso[0]].join(" "));
});
addEventListener("pointerup", (event) => {
  if (!lasso) return;
  const [path, [x, y], [u, v]] = [lasso, lasso[0], placeOf(event)];
  lasso = null;
  let points = [nearest([u, v])].filter(Boolean);
  if (path.some((place) => pixelsBetween(place, [x, y]) > NEAR)) {
    // A straight drag encloses nothing, so it is taken as the diagonal of a box.
    const length = path.slice(1).reduce((sum, place, at) => sum + pixelsBetween(place, path[at]), 0);
    const isStraight = length < 1.15 * pixelsBetween([x, y], [u, v]);
    points = enclosed(isStraight ? [[x, y], [u, y], [u, v], [x, v]] : path);
  }
  choose([...(event.shiftKey ? chosenRows() : []), ...points.map((point) => point[2])]);
});
addEventListener("change", ({ target }) => {
  if (target.id === "rows") showChosen();
  if (target.id !== "x" && target.id !== "y") return;
  Object.assign(sessionStorage, { x: $("x").value, y: $("y").value });
  attempt(drawPlot);
});
addEventListener("input", ({ target }) => {
  if (target.id !== "find") return;
  for (const option of $("rows").options) option.hidden = !option.text.toLowerCase().includes(target.value.toLowerCase());
});
addEventListener("click", ({ target }) => {
  if (target.id === "leave-out") act("edit", { rows: chosenRows(), version: plot.version });
});
addEventListener("submit", (event) => {
  event.preventDefault();
  act("edit", { rows: chosenRows(), version: plot.version, name: $("group-name").value });
});
