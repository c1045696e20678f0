// Brings the markup of result.html to life. It gives `data`, and `choose(row)`, and the root element
// hears a "choose" event whose detail is the row's place in the scene, or null.
const wireResult = (() => {
  const MOST_MATCHES = 12;
  const REACH = 12; // pixels from a point at which the pointer finds it
  const PRINT_DPI = 300;
  // PNG's pHYs chunk for 11,811 pixels a metre, with its checksum. It follows the 33 bytes of the header.
  const DPI_CHUNK = Uint8Array.of(0, 0, 0, 9, 112, 72, 89, 115, 0, 0, 46, 35, 0, 0, 46, 35, 1, 120, 165, 63, 118);
  const MOST_PRINTED = 200; // rows of a folded table that paper gets without its being opened
  const PRINTED_WIDTH = 100; // characters across a sheet of A4 or Letter
  const OVERLAY = 'aria-hidden="true" viewBox="0 0 1000 1000" preserveAspectRatio="none"';
  const collator = new Intl.Collator(undefined, { numeric: true });

  const all = (selector, within) => [...within.querySelectorAll(selector)];
  const element = (tag, text = "", more = {}) => Object.assign(document.createElement(tag), { textContent: text }, more);
  const counted = (count) => count.toLocaleString("en");
  const titleOf = ({ name, role }) => (role ? `${name}: ${role}` : name);

  function compareCells(a, b) {
    if (!("value" in a.dataset)) return collator.compare(a.textContent, b.textContent);
    const [x, y] = [a, b].map((cell) => Number(cell.dataset.value));
    return Number.isNaN(x) || Number.isNaN(y) ? Number.isNaN(x) - Number.isNaN(y) : x - y;
  }

  function sortBy(header) {
    const [body, column] = [header.closest("table").tBodies[0], header.cellIndex];
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.append(...[...body.rows].sort((a, b) => sign * compareCells(a.cells[column], b.cells[column])));
  }

  // A table is one stop for the Tab key. The arrow keys then move along its rows.
  function wireTable(box, choose) {
    box.addEventListener("click", ({ target }) => {
      if (target.closest("th")) sortBy(target.closest("th"));
      if (target.closest("[data-row]")) choose(Number(target.closest("[data-row]").dataset.row), target.closest("[data-row]"));
    });
    box.addEventListener("keydown", (event) => {
      const buttons = all("[data-row]:not([hidden]) button", box);
      const at = buttons.indexOf(document.activeElement);
      const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: buttons.length - 1 }[event.key];
      if (next === undefined || !buttons.length) return;
      event.preventDefault();
      buttons[next]?.focus();
    });
  }

  // Marks lie over the picture, and so stay out of its downloads.
  function mark(picture, { points, curves, x }, row, classmates) {
    picture.querySelector(".mark")?.remove();
    const point = points.find((each) => each[2] === row);
    if (point) {
      const ring = element("div", "", { className: "mark ring" });
      Object.assign(ring.style, { left: `${point[0] / 10}%`, top: `${point[1] / 10}%` });
      picture.append(ring);
    } else if (curves?.[row]) {
      const path = (ys) => ys.map((y, at) => (y >= 0 ? `${x[at]},${y}` : ""));
      const columns = x.map((_, at) => classmates.map((each) => curves[each]?.[at]).filter((y) => y >= 0).sort((a, b) => a - b));
      const [low, median, high] = [0.05, 0.5, 0.95].map((share) => path(columns.map((ys) => ys[Math.floor(share * ys.length)])));
      const band = `<polygon points="${[...low, ...high.reverse()].join(" ")}"/><polyline class="class-mean" points="${median.join(" ")}"/>`;
      picture.insertAdjacentHTML("beforeend", `<svg class="mark" ${OVERLAY}>${classmates.length ? band : ""}<polyline points="${path(curves[row]).join(" ")}"/></svg>`);
    }
  }

  function markFound(picture, { points }, found) {
    picture.querySelector(".found")?.remove();
    if (!found || !points.length) return;
    const dots = points.filter((point) => found.has(point[2])).map(([x, y]) => `M${x} ${y}h0`);
    picture.insertAdjacentHTML("beforeend", `<svg class="found" ${OVERLAY}><path d="${dots.join("")}"/></svg>`);
  }

  // From lines of cells that are parted by tabs.
  function tableOf([lines, omitted]) {
    const table = element("table");
    for (const [at, line] of lines.split("\n").entries()) {
      const cells = line.split("\t").map((text) => element(at ? "td" : "th", text));
      for (const cell of cells.slice(1)) cell.className = "number";
      const last = cells.at(-1);
      if (last.textContent.endsWith("%")) last.style.setProperty("--share", last.textContent);
      table.insertRow().append(...cells);
    }
    return omitted ? [table, element("div", `And ${counted(omitted)} more, not shown.`, { className: "aside" })] : [table];
  }

  // Each curve's point under the pointer, in the form of a figure's `points`.
  function curvePoints({ curves, x }, across) {
    const at = x.reduce((best, place, index) => (Math.abs(place - across) < Math.abs(x[best] - across) ? index : best), 0);
    return Object.entries(curves).map(([row, ys]) => [x[at], ys[at], Number(row)]);
  }

  function wirePicture(picture, number, figure, showTip, choose) {
    const points = figure.curves ? curvePoints(figure, 500) : figure.points;
    const nearest = (event) => {
      const box = picture.getBoundingClientRect();
      let [least, found] = [REACH, null];
      for (const point of figure.curves ? curvePoints(figure, ((event.clientX - box.left) / box.width) * 1000) : points) {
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
      if (point) choose(point[2], picture);
    });
    for (const end of ["mouseleave", "blur"]) picture.addEventListener(end, () => showTip(picture));

    const fromLeft = [...points].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    let at = -1;
    picture.tabIndex = 0;
    picture.setAttribute("role", "application");
    picture.setAttribute("aria-label", `Points of figure ${number}. Arrow keys move, Enter chooses.`);
    picture.addEventListener("keydown", (event) => {
      const far = Math.ceil(points.length / 20);
      const steps = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: far, PageUp: -far };
      const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
      if (step) {
        event.preventDefault();
        at = Math.min(Math.max(at + step, 0), points.length - 1);
        showTip(picture, fromLeft[at]);
      } else if (event.key === "Enter" && at >= 0) choose(fromLeft[at][2], picture);
    });
  }

  // One set of matching rows serves the count, every table and every picture.
  function wireSearch(root, data, choose) {
    const search = root.querySelector("search");
    const [words, verdict, group] = ["words", "verdict", "class"].map((name) => search.querySelector(`[name=${name}]`));
    const rows = data.rows.map((row) => ({ ...row, text: titleOf(row) }));
    for (const line of all("tr[data-row]", root)) {
      const row = rows[line.dataset.row];
      row.text += `\n${all("td:not(.number)", line).map((cell) => cell.textContent).join("\n")}`;
      row.verdict ??= line.querySelector("[data-verdict]")?.dataset.verdict;
      row.label ??= line.dataset.class;
      row.isListed = true;
    }
    const offer = (select, key) => {
      const values = [...new Set(rows.map((row) => row[key]).filter(Boolean))].sort(collator.compare);
      select.append(...values.map((value) => new Option(value, value)));
      select.parentElement.hidden = !values.length;
      return values;
    };
    const verdicts = offer(verdict, "verdict");
    offer(group, "label");

    function matching() {
      const typed = words.value.trim().toLowerCase();
      if (!typed && !verdict.value && !group.value) return null;
      const offered = [...rows.keys()].filter(
        (at) => (!verdict.value || rows[at].verdict === verdict.value) && (!group.value || rows[at].label === group.value),
      );
      // Else "A1" would also find A10, and the class "B" every name with a b in it.
      const isExact = ({ name, verdict, label }) => [name, verdict, label].some((text) => text?.toLowerCase() === typed);
      const exact = typed ? offered.filter((at) => isExact(rows[at])) : [];
      return exact.length ? exact : offered.filter((at) => rows[at].text.toLowerCase().includes(typed));
    }

    function show() {
      const list = matching();
      const [found, counts] = [list && new Set(list), []];
      for (const box of all(".scroll:has([data-row])", root)) {
        const lines = all("tbody tr", box);
        for (const line of lines) line.hidden = Boolean(found) && !found.has(Number(line.dataset.row));
        const shown = lines.filter((line) => !line.hidden).length;
        if (shown) counts.push(`${counted(shown)} of ${counted(lines.length)} in ${box.dataset.title}`);
      }
      all(".picture", root).forEach((picture, at) => markFound(picture, data.figures[at], found));
      for (const button of all("button.headline", root)) button.setAttribute("aria-pressed", button.value === verdict.value);
      const unlisted = (list ?? []).filter((at) => !rows[at].isListed);
      if (unlisted.length) counts.push(`${counted(unlisted.length)} in the pictures only`);
      const total = list?.length === 1 ? "1 row matches" : `${counted(list?.length ?? 0)} rows match`;
      search.querySelector("[role=status]").textContent = list ? `${[total, counts.join("; ")].filter(Boolean).join(": ")}.` : "";
      const offered = list?.length <= MOST_MATCHES ? list : unlisted.slice(0, MOST_MATCHES);
      search.querySelector("ul").replaceChildren(...offered.map((at) => {
        const item = element("li");
        item.append(element("button", titleOf(rows[at]), { type: "button", onclick: () => choose(at) }));
        return item;
      }));
    }

    for (const control of [words, verdict, group]) control.addEventListener("input", show);
    words.addEventListener("keydown", ({ key }) => key === "Enter" && matching()?.length && choose(matching()[0]));
    search.querySelector("[name=names]")?.addEventListener("input", ({ target }) => {
      for (const name of all('.row-name, svg [id*="-row-name-"]', root)) name.style.display = target.checked ? "" : "none";
    });
    for (const button of all("button.headline", root)) {
      button.disabled = !verdicts.includes(button.value);
      button.addEventListener("click", () => {
        [words.value, group.value, verdict.value] = ["", "", verdict.value === button.value ? "" : button.value];
        show();
      });
    }
  }

  const svgText = (svg) => `<?xml version="1.0" encoding="utf-8"?>\n${new XMLSerializer().serializeToString(svg)}`;
  const svgBy = (button) => button.closest("figure").querySelector("svg");

  const valueOf = ({ dataset: { value }, textContent }) => (value === undefined ? textContent : Number(value));

  function csvCell(value) {
    if (typeof value !== "string") return Number.isFinite(value) ? value : "";
    // A spreadsheet would run text that starts like a formula.
    return `"${value.replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  }

  const FILES = {
    svg: (button) => new Blob([svgText(svgBy(button))], { type: "image/svg+xml" }),
    async png(button) {
      const [svg, image, canvas] = [svgBy(button), new Image(), element("canvas")];
      image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svgText(svg))}`;
      await image.decode();
      const { width, height } = svg.viewBox.baseVal; // in points
      [canvas.width, canvas.height] = [width, height].map((size) => (size * PRINT_DPI) / 72);
      canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
      const png = await new Promise((resolve) => canvas.toBlob(resolve));
      return new Blob([png.slice(0, 33), DPI_CHUNK, png.slice(33)], { type: "image/png" });
    },
    csv(button) {
      const { rows } = button.closest("p").previousElementSibling.querySelector("table");
      // The button of a table that is cut short holds all its cells.
      const cells = button.dataset.cells ? JSON.parse(button.dataset.cells) : [...rows].map((line) => [...line.cells].map(valueOf));
      const lines = cells.map((line) => `${line.map(csvCell).join(",")}\n`);
      return new Blob(["\ufeff", ...lines], { type: "text/csv" });
    },
  };

  async function download(button) {
    const { name, kind } = button.dataset;
    element("a", "", { href: URL.createObjectURL(await FILES[kind](button)), download: `${name}.${kind}` }).click();
  }

  // The columns of each part of a table that is too wide for paper. Each part repeats the first.
  function printedParts(table) {
    const widths = [];
    for (const { cellIndex, dataset, textContent } of all("th, td", table)) {
      // Words wrap, and numbers do not.
      const pieces = "value" in dataset ? [textContent] : textContent.split(/\s/);
      const longest = Math.max(4, ...pieces.map((piece) => piece.length));
      widths[cellIndex] = Math.max(widths[cellIndex] ?? 0, Math.min(longest, 28) + 3);
    }
    const parts = [[0]];
    for (let at = 1; at < widths.length; at++) {
      const used = parts.at(-1).reduce((sum, column) => sum + widths[column], 0);
      if (parts.at(-1).length > 1 && used + widths[at] > PRINTED_WIDTH) parts.push([0]);
      parts.at(-1).push(at);
    }
    return parts;
  }

  // Paper can neither unfold nor scroll.
  addEventListener("beforeprint", () => {
    for (const folded of all("details.folded:not([open]), details.finding:not([open])", document)) {
      if (all("tr", folded).length <= MOST_PRINTED) Object.assign(folded, { open: true }).classList.add("unfolded");
    }
    for (const old of all(".printed", document)) old.remove();
    // The findings must not wait behind many sheets of samples.
    const findings = document.querySelector("#findings")?.cloneNode(true);
    findings?.removeAttribute("id");
    if (findings) document.querySelector(".opening").append(Object.assign(findings, { className: "printed" }));
    for (const box of all(".scroll", document)) {
      const table = box.querySelector("table");
      const parts = printedParts(table);
      for (const columns of parts.length > 1 ? parts : []) {
        const part = Object.assign(table.cloneNode(true), { className: "printed" });
        for (const line of part.rows) line.replaceChildren(...columns.map((at) => line.cells[at]));
        box.append(part);
      }
    }
  });
  addEventListener("afterprint", () => {
    for (const part of all(".printed", document)) part.remove();
    for (const folded of all(".unfolded", document)) Object.assign(folded, { open: false }).classList.remove("unfolded");
  });
  addEventListener("keydown", ({ key }) => key === "Escape" && document.querySelector("#chosen:not([hidden]) > button")?.click());

  return (root) => {
    const data = JSON.parse(root.querySelector("script").textContent);
    const [tip, panel] = ["#tip", "#chosen"].map((id) => root.querySelector(id));
    const pictures = all(".picture", root);
    const labels = new Set(data.rows.map((row) => row.label).filter(Boolean));
    const onlyClass = labels.size === 1 ? [...labels][0] : undefined;

    // A line that is no sample, such as a pair, opens its own cells.
    function tablesOf(line) {
      const heads = [...line.closest("table").rows[0].cells].map((cell) => cell.textContent);
      const pairs = [...line.cells].map((cell, at) => `${heads[at]}\t${cell.textContent}`);
      return [[pairs.join("\n"), 0]];
    }

    // The panel narrows the page, so whatever was `clicked` is kept where it was.
    function choose(row, clicked) {
      const [account, lines] = [data.rows[row], all(`tr[data-row="${row}"]`, root)];
      const [label, top] = [account?.label ?? lines[0]?.dataset.class ?? onlyClass, clicked?.getBoundingClientRect().top];
      const classmates = [...data.rows.keys()].filter((at) => label && data.rows[at].label === label);
      pictures.forEach((picture, at) => mark(picture, data.figures[at], row, classmates));
      for (const line of all("[aria-current]", root)) line.removeAttribute("aria-current");
      for (const line of lines) line.setAttribute("aria-current", "true");
      panel.hidden = !account;
      if (account) {
        const [words, tables] = all(":scope > div", panel);
        words.replaceChildren(element("h2", titleOf(account)), element("p", account.words));
        if (root.querySelector(".mark polygon")) {
          words.append(element("p", `Its spectrum is drawn over the median and the middle 90% of ${label}.`));
        }
        tables.replaceChildren(...(account.tables ?? lines.slice(0, 1).flatMap(tablesOf)).flatMap(tableOf));
      }
      if (clicked) {
        scrollBy(0, clicked.getBoundingClientRect().top - top);
        if (clicked.cells) clicked.scrollIntoView({ block: "nearest" });
      }
      root.dispatchEvent(new CustomEvent("choose", { detail: account?.role ? row : null }));
    }

    function showTip(picture, point) {
      tip.hidden = !point;
      if (!point) return;
      // Shares of the picture keep the name inside it, and on its point when a phone is turned.
      const [x, y, row] = point;
      tip.textContent = titleOf(data.rows[row]);
      Object.assign(tip.style, { left: `${x / 10}%`, top: `${y / 10}%`, translate: `${-x / 10}% calc(-100% - 8px)` });
      picture.append(tip);
    }

    panel.querySelector("button").addEventListener("click", () => choose(null));
    for (const box of all(".scroll", root)) wireTable(box, choose);
    data.figures.forEach((figure, at) => {
      if (figure.points.length || figure.curves) wirePicture(pictures[at], at + 1, figure, showTip, choose);
    });
    if (data.rows.length) wireSearch(root, data, choose);
    for (const button of all(".downloads button", root)) button.addEventListener("click", () => download(button));
    return { data, choose };
  };
})();
