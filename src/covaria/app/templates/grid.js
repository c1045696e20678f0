// The whole table as it is read, under its columns' roles. Only the part in sight is fetched and drawn.
(() => {
  const [ROW, COLUMN, LINE, HEAD] = [26, 128, 80, 3]; // pixels, and the rows that the head covers, as app.css has them
  const TALLEST = 8e6; // Browsers lay out no more.
  const grid = $("grid");
  let [shape, shown] = [[0, 0], ""];

  function draw({ shape: whole, html }, top, left) {
    shape = whole;
    const table = grid.querySelector("table");
    update(html, () => table);
    const height = Math.min((shape[0] + HEAD) * ROW, TALLEST);
    Object.assign(table.parentElement.style, { height: `${height}px`, width: `${LINE + shape[1] * COLUMN}px` });
    table.style.width = `${LINE + (table.rows[0].cells.length - 1) * COLUMN}px`;
    table.style.left = `${left * COLUMN}px`;
    table.style.top = `${height < TALLEST ? top * ROW : grid.scrollTop}px`;
    $("grid-size").textContent = `${counted(shape[0], "row")} and ${counted(shape[1], "column")}, as they are read.`;
  }

  function show(of) {
    const choices = all("[name=shown-table]");
    const chosen = choices.find((each) => each.checked) ?? choices[0];
    grid.hidden = !chosen;
    if (!chosen) return void ($("grid-size").textContent = answered === null ? "" : "This file is no table of cells. Explore shows its points.");
    chosen.checked = true;
    const isLong = (shape[0] + HEAD) * ROW >= TALLEST;
    const first = isLong ? (grid.scrollTop / (TALLEST - grid.clientHeight)) * (shape[0] + HEAD - grid.clientHeight / ROW) : Math.floor(grid.scrollTop / ROW / 20) * 20;
    const [top, left] = [Math.ceil(first), Math.floor(grid.scrollLeft / COLUMN / 6) * 6];
    const path = `table/${chosen.value}/${top}/${left}`;
    if (shown === of + path) return;
    shown = of + path;
    return load(of, path, (part) => shown === of + path && draw(part, top, left), "json");
  }

  loaders.study = show;
  grid.addEventListener("scroll", () => loaded.study === state && show(state));
  $("resolved").addEventListener("change", ({ target }) => target.type === "radio" && (grid.scrollTo(0, 0), show(state)));
})();
