// Explore: the plots, the list of rows, and what is done with the chosen ones.
const plots = all("#plots canvas").map((canvas) => new Plot(canvas));
window.plot = plots[0];
(() => {
  const MOST_LISTED = 500;
  const scene = Plot.scene;
  // What the user has chosen to see. It outlives a reload, and a result that lacks it.
  const wanted = JSON.parse(sessionStorage.explore ?? "{}");
  let rows = null; // Its `state` is the one that its row numbers belong to.
  let drawing = 0; // Only the newest request may draw.
  let drag = null;

  // A row's role may name another group than the one that it was given.
  function titleOf(row) {
    const [role, group] = [rows.roles[row], rows.groups[rows.codes[row]]];
    const words = [group && !role.includes(group) && `given ${group}`, role !== "row" && role].filter(Boolean).join(", ");
    return words ? `${rows.ids[row]}: ${words}` : rows.ids[row];
  }
  const nameOf = (code) => scene.colouring.groups[code] ?? scene.colouring.rest;
  const shown = () => plots.filter((each) => each.canvas.checkVisibility() && each.box);

  loaders.explore = async (of) => {
    const isShown = await load(of, "rows", (fresh) => draw({ ...fresh, state: of, fetched: new Map() }), "json");
    if (of === state) document.querySelector(".explore").hidden = !isShown && rows?.state !== of;
  };

  function want(changes) {
    sessionStorage.explore = JSON.stringify(Object.assign(wanted, changes));
    draw(rows);
  }

  function part(of, path, form, convert = (content) => content) {
    if (!of.fetched.has(path)) of.fetched.set(path, load(of.state, path, convert, form));
    return of.fetched.get(path);
  }

  // Gives whether they were drawn.
  async function draw(of) {
    const mine = of === rows ? ++drawing : null;
    const axes = wanted.axes?.every((name) => of.axes.includes(name)) ? wanted.axes : [of.first[0], of.first[1] ?? of.first[0]];
    const arePairs = Boolean(wanted.arePairs) && of.deciding.length > 2;
    const pairs = arePairs ? of.deciding.flatMap((x, at) => of.deciding.slice(at + 1).map((y) => [x, y])) : [axes];
    const names = [...new Set(pairs.flat())];
    const answer = of.groups.length ? -1 : of.colourings.Answer.indexOf("answer");
    const usual = of.compares ? "compared/0" : answer < 0 ? "" : `Answer/${answer}`;
    const [kind, title] = wanted.colour ?? [];
    const path = of.colourings[kind]?.includes(title) ? `${kind}/${of.colourings[kind].indexOf(title)}` : usual;
    const [colouring, ...values] = await Promise.all([
      path ? part(of, `colouring/${path}`, "json") : of,
      ...names.map((name) => part(of, `axis/${of.axes.indexOf(name)}`, "arrayBuffer", (bytes) => new Float64Array(bytes))),
    ]);
    if ([colouring, ...values].includes(undefined) || (mine && (mine !== drawing || of !== rows))) return false;
    const isNew = of !== rows;
    const hidden = [...scene.hidden].map(nameOf);
    const rest = path ? (path.startsWith("Columns") ? "empty" : of.compares ? "background" : "others") : of.map ? "off the lines" : of.unknowns.length ? "unknowns" : of.groups.length ? "no group" : "rows";
    rows = of;
    Object.assign(scene, { rows, unknowns: new Set(rows.unknowns), misfits: new Set(rows.misfits), colouring: { ...colouring, rest, isOfClasses: !path } });
    scene.hidden = new Set([-1, ...colouring.groups.keys()].filter((code) => hidden.includes(nameOf(code))));
    const valuesOf = (name) => values[names.indexOf(name)];
    const positive = names.filter((name) => !valuesOf(name).some((value) => value <= 0));
    const logs = positive.filter((name) => wanted.isLog ?? rows.logarithmic.includes(name));
    const hasArrows = !arePairs && axes[0] !== axes[1] && axes.every((name) => name in rows.loadings);
    document.querySelector(".explore").hidden = false;
    showTools({ axes, arePairs, path, hasArrows });
    Object.assign($("log"), { disabled: !positive.length, checked: logs.length > 0 });
    plots.slice(1).forEach((each, at) => (each.canvas.parentElement.hidden = at >= pairs.length));
    pairs.forEach((pair, at) => plots[at + arePairs].show(pair, pair.map(valuesOf), pair.map((name) => logs.includes(name)), hasArrows && $("arrows").checked));
    const lacking = arePairs ? 0 : plot.x.reduce((count, x, row) => count + Number.isNaN(x + plot.y[row]), 0);
    $("plot-caption").textContent = [
      lacking && `${counted(lacking, "row")} without a value cannot be drawn.`,
      rows.corrections[1] && `${rows.corrections[0] ? "Values" : "The unknowns"} are corrected by ${rows.corrections[1]}.`,
      shown().some((each) => each.isMap) && "Both axes have one scale.",
      shown().some((each) => each.ellipses.flat().length) && "Ellipses: 95% of a normal class.",
      hasArrows && $("arrows").checked && "Arrows: correlations with the axes.",
      rows.misfits.length && "Red rings: misfits.",
      "Click or drag to choose.",
    ].filter(Boolean).join(" ");
    showLegend();
    list();
    if (isNew) choose([]);
    return true;
  }

  function showTools({ axes, arePairs, path, hasArrows }) {
    for (const [at, id] of ["x", "y"].entries()) $(id).replaceChildren(...rows.axes.map((name) => new Option(name, name, false, name === axes[at])));
    $("colour").replaceChildren(new Option(rows.compares ? "Item" : rows.map ? "Line" : "Class", ""));
    for (const [label, titles] of Object.entries(rows.colourings)) {
      const options = titles.map((title, at) => new Option(title.replaceAll("_", label === "Answer" ? " " : "_"), JSON.stringify([label, title]), false, `${label}/${at}` === path));
      if (options.length) $("colour").appendChild(make("optgroup", { label })).append(...options);
    }
    $("group-names").replaceChildren(...[...rows.groups, "unknown"].map((name) => new Option(name)));
    Object.assign($("as-pairs"), { ariaPressed: arePairs, disabled: rows.deciding.length < 3 });
    $("reasons").classList.toggle("of-spectrum", !rows.columns.length);
    $("one-plot").ariaPressed = !arePairs;
    $("arrows").checked = wanted.hasArrows ?? true;
    $("arrows").parentElement.hidden = !hasArrows;
  }

  function showLegend() {
    const [counts, shapes] = [new Map(), new Map()];
    scene.colouring.codes.forEach((code, row) => {
      counts.set(code, (counts.get(code) ?? 0) + 1);
      if (shapes.get(code) !== code) shapes.set(code, Plot.shapeOf(row));
    });
    const codes = [...scene.colouring.groups.keys(), -1].filter((code) => counts.has(code));
    $("legend").replaceChildren(...codes.map((code) => {
      const button = make("button", { type: "button", value: code, title: "Hide or show", ariaPressed: !scene.hidden.has(code) });
      const [steps, pen, colour] = [[], {}, plot.colourOf(code)];
      for (const [name, letter] of [["moveTo", "M"], ["lineTo", "L"]]) pen[name] = (x, y) => steps.push(`${letter}${x} ${y}`);
      Plot.marker(pen, shapes.get(code), 7, 7, 4.5);
      const paint = shapes.get(code) === Plot.CROSS ? `stroke="${colour}" stroke-width="1.5"` : `fill="${colour}"`;
      button.innerHTML = `<svg width="14" height="14" aria-hidden="true"><path d="${steps.join("")}" ${paint}/></svg>`;
      button.append(`${nameOf(code)} (${counts.get(code).toLocaleString("en")})`);
      return button;
    }));
  }

  function found() {
    const typed = $("find").value.trim().toLowerCase();
    const { codes, groups } = scene.colouring;
    return [...rows.ids.keys()].filter((row) => !scene.hidden.has(codes[row]) && (!typed || `${titleOf(row)} ${groups[codes[row]] ?? ""}`.toLowerCase().includes(typed)));
  }

  function list() {
    const matches = found();
    $("rows").replaceChildren(...matches.slice(0, MOST_LISTED).map((row) => new Option(titleOf(row), row, false, scene.chosen.has(row))));
    if (matches.length > MOST_LISTED) $("rows").append(make("option", { disabled: true, text: `and ${counted(matches.length - MOST_LISTED, "more row")}` }));
    $("choose-found").textContent = `Add all ${matches.length.toLocaleString("en")}`;
  }

  // `row` is the one whose reasons are shown.
  function choose(chosen, row = chosen.length === 1 ? chosen[0] : null) {
    const { size } = (scene.chosen = new Set(chosen));
    for (const each of shown()) each.mark();
    for (const option of $("rows").options) if (option.selected !== scene.chosen.has(Number(option.value))) option.selected = !option.selected;
    $("count").textContent = `${size ? counted(size, "row") : "No row"} chosen`;
    $("put").firstElementChild.disabled = !size;
    $("profile").replaceChildren();
    if (row === null) $("row").replaceChildren();
    explain(row);
  }

  // Pictures are slow to draw, so they are asked for only once the choice has rested.
  async function explain(row) {
    const [chosen, of] = [scene.chosen, rows.state];
    const fill = (id) => (html) => chosen === scene.chosen && ($(id).innerHTML = html);
    if (row !== null) await load(of, `row/${row}`, fill("row"));
    if (chosen === scene.chosen) $("rows").querySelector(`[value="${row}"]`)?.scrollIntoView({ block: "nearest" });
    setTimeout(() => {
      if (chosen !== scene.chosen || of !== state || waiting || !$("rows").checkVisibility()) return;
      if (row !== null) load(of, `profile/${row}`, fill("profile"));
      else if (!rows.columns.length) part(rows, "overview", "text").then((html) => fill("profile")(html ?? ""));
    }, 400);
  }

  function actOnChosen(action, values) {
    act(action, { rows: [...scene.chosen], ...values }, rows.state);
    shown()[0].canvas.focus({ preventScroll: true });
    choose([]);
  }

  function showName(each, row) {
    const name = $("point-name");
    name.hidden = row === null;
    if (row === null) return;
    const [[x, y], { left, top }] = [each.placeOf(row), each.canvas.getBoundingClientRect()];
    name.textContent = titleOf(row);
    Object.assign(name.style, { left: `${left + x}px`, top: `${top + y}px`, translate: `${(-100 * (left + x)) / innerWidth}% calc(-100% - 10px)` });
  }

  const apart = ([x, y], [u, v]) => Math.hypot(x - u, y - v);

  // A straight drag encloses nothing, so it is taken as the diagonal of a box.
  function outlineOf(path) {
    const [[x, y], [u, v]] = [path[0], path.at(-1)];
    const length = path.slice(1).reduce((sum, place, at) => sum + apart(place, path[at]), 0);
    return length < 1.15 * apart([x, y], [u, v]) ? [[x, y], [u, y], [u, v], [x, v]] : path;
  }

  const placeOf = (event) => [event.offsetX, event.offsetY];
  const on = (target, name, handle, options) => target.addEventListener(name, (event) => rows && handle(event), options);

  for (const plot of plots) {
    const { canvas } = plot;
    on(canvas, "pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      drag = { path: [placeOf(event)], pans: event.button > 0 || $("pan").ariaPressed === "true", hasMoved: false };
    });
    on(canvas, "pointermove", (event) => {
      const place = placeOf(event);
      showName(plot, drag ? null : plot.nearest(place));
      if (!drag || apart(place, drag.path.at(-1)) < 4) return;
      const [x, y] = drag.path.at(-1);
      drag.path.push(place);
      drag.hasMoved ||= apart(place, drag.path[0]) > Plot.REACH / 2;
      plot.lasso = drag.pans ? null : outlineOf(drag.path);
      drag.pans ? plot.pan(place[0] - x, place[1] - y) : plot.mark();
    });
    on(canvas, "pointerup", (event) => {
      if (!drag) return;
      const { path, pans, hasMoved } = drag;
      drag = plot.lasso = null;
      if (pans && (hasMoved || event.button)) return;
      const picked = hasMoved ? plot.enclosed(outlineOf([...path, placeOf(event)])) : [plot.nearest(placeOf(event))].filter((row) => row !== null);
      choose([...(event.shiftKey ? scene.chosen : []), ...picked]);
    });
    on(canvas, "pointerleave", () => showName(plot, null));
    on(canvas, "contextmenu", (event) => event.preventDefault());
    on(canvas, "wheel", (event) => {
      event.preventDefault();
      showName(plot, null);
      plot.zoom(Math.exp(-Math.max(-150, Math.min(150, event.deltaY * (event.deltaMode ? 30 : 1))) / 400), placeOf(event));
    }, { passive: false });
    on(canvas, "keydown", (event) => {
      const step = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] }[event.key];
      const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
      if (event.ctrlKey || event.metaKey || !(step || factor || event.key === "0")) return;
      event.preventDefault();
      step ? plot.pan(...step) : factor ? plot.zoom(factor) : plot.fit();
    });
  }
  for (const button of all("[data-zoom]")) on(button, "click", () => shown().forEach((each) => each.zoom(Number(button.dataset.zoom))));
  on($("fit"), "click", () => shown().forEach((each) => each.fit()));
  on($("pan"), "click", () => ($("pan").ariaPressed = $("pan").ariaPressed !== "true"));
  for (const id of ["x", "y"]) on($(id), "change", () => want({ axes: [$("x").value, $("y").value], isLog: null }));
  for (const id of ["one-plot", "as-pairs"]) on($(id), "click", () => want({ arePairs: id === "as-pairs", isLog: null }));
  on($("log"), "change", () => want({ isLog: $("log").checked }));
  on($("arrows"), "change", () => want({ hasArrows: $("arrows").checked }));
  on($("colour"), "change", () => want({ colour: JSON.parse($("colour").value || "null") }));
  on($("legend"), "click", ({ target }) => {
    const button = target.closest("button");
    if (!button) return;
    const code = Number(button.value);
    if (!scene.hidden.delete(code)) scene.hidden.add(code);
    button.ariaPressed = !scene.hidden.has(code);
    for (const each of shown()) each.isZoomed ? each.draw() : each.fit();
    list();
    choose([...scene.chosen].filter((row) => !scene.hidden.has(scene.colouring.codes[row])));
  });
  on($("find"), "input", list);
  on($("choose-found"), "click", () => choose([...scene.chosen, ...found()]));
  on($("choose-none"), "click", () => choose([]));
  // Rows that were chosen in an earlier search stay chosen.
  on($("rows"), "change", () => {
    const [listed, picked] = [new Set($("find").value.trim() ? found() : scene.chosen), [...$("rows").selectedOptions].map((option) => Number(option.value))];
    choose([...[...scene.chosen].filter((row) => !listed.has(row)), ...picked], picked.length === 1 ? picked[0] : null);
  });
  on($("put"), "click", ({ target }) => ({ "leave-out": () => actOnChosen("edit"), pick: () => actOnChosen("pick") })[target.id]?.());
  on($("put"), "submit", (event) => {
    event.preventDefault();
    actOnChosen("edit", { group: $("group-name").value });
    $("group-name").value = "";
  });
})();
