// A scatter plot on a canvas. `x` and `y` are Float64Arrays.
class Plot {
  static MARGIN = { left: 56, right: 10, top: 8, bottom: 40 };
  static REACH = 12; // pixels from a point at which the pointer finds it
  static CROWD = 20_000; // More points are drawn as plain dots, for speed.
  static ARROWS = 8;
  static CROSS = -1;
  static DOT = -2;
  // What all plots share: `rows` as views.rows gives them, their `colouring`, the `hidden` codes of that, and sets of rows.
  static scene = { hidden: new Set(), chosen: new Set() };

  constructor(canvas) {
    this.canvas = canvas;
    this.base = document.createElement("canvas"); // all but the choice, which then is quick to change
    this.lasso = null;
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  show(names, [x, y], logs, hasArrows) {
    const { rows, colouring } = Plot.scene;
    const isKept = this.box && `${names} ${logs}` === `${this.names} ${this.logs}` && this.isZoomed;
    Object.assign(this, { rows, names, logs, hasArrows });
    [this.x, this.y] = [x, y].map((values, at) => (logs[at] ? values.map(Math.log10) : values));
    this.isMap = `${names}` === `${rows.map?.axes}` && !logs.includes(true);
    this.ellipses = rows.map || !colouring.isOfClasses ? [] : rows.groups.map((_, code) => this.ellipse(code));
    let isInSight = false;
    if (isKept) this.each(() => (isInSight = true));
    isInSight ? this.draw() : this.fit();
  }

  isShown(row) {
    return !Plot.scene.hidden.has(Plot.scene.colouring.codes[row]) && Number.isFinite(this.x[row] + this.y[row]);
  }

  fit() {
    const box = [Infinity, -Infinity, Infinity, -Infinity];
    for (let row = 0; row < this.x.length; row++) {
      if (!this.isShown(row)) continue;
      const [x, y] = [this.x[row], this.y[row]];
      box.splice(0, 4, Math.min(box[0], x), Math.max(box[1], x), Math.min(box[2], y), Math.max(box[3], y));
    }
    const [left, right, low, high] = box[0] === Infinity ? [0, 1, 0, 1] : box;
    this.box = { x: (left + right) / 2, y: (low + high) / 2, width: 1.12 * (right - left) || 1, height: 1.12 * (high - low) || 1 };
    this.isZoomed = false;
    this.draw();
  }

  // The frame in pixels, and the pixels to a unit. A map has one scale, and a picture's y runs down.
  get frame() {
    const { left, right, top, bottom } = Plot.MARGIN;
    const [width, height] = [this.canvas.clientWidth - left - right, this.canvas.clientHeight - top - bottom];
    let [across, up] = [width / this.box.width, height / this.box.height];
    if (this.isMap) across = up = Math.min(across, up);
    if (this.isMap && this.rows.map.isPicture) up = -up;
    const toX = (x) => left + width / 2 + (x - this.box.x) * across;
    const toY = (y) => top + height / 2 - (y - this.box.y) * up;
    return { left, top, width, height, across, up, toX, toY };
  }

  placeOf(row) {
    const { toX, toY } = this.frame;
    return [toX(this.x[row]), toY(this.y[row])];
  }

  pan(right, down) {
    const { across, up } = this.frame;
    this.box.x -= right / across;
    this.box.y += down / up;
    this.isZoomed = true;
    this.draw();
  }

  // What lies under `place` stays there.
  zoom(factor, place = null) {
    const { left, top, width, height } = this.frame;
    const [right, down] = place ? [place[0] - left - width / 2, place[1] - top - height / 2] : [0, 0];
    if (factor > 1 && this.box.width < 1e-9 * Math.abs(this.box.x)) return;
    this.box.width /= factor;
    this.box.height /= factor;
    this.pan(right * (1 - factor), down * (1 - factor));
  }

  // Calls `visit(row, x, y)` for each point in sight.
  each(visit) {
    const { left, top, width, height, toX, toY } = this.frame;
    for (let row = 0; row < this.x.length; row++) {
      const [x, y] = [toX(this.x[row]), toY(this.y[row])];
      if (x >= left && x <= left + width && y >= top && y <= top + height && this.isShown(row)) visit(row, x, y);
    }
  }

  nearest([u, v]) {
    let [least, found] = [Plot.REACH, null];
    this.each((row, x, y) => {
      if (Math.abs(x - u) < least && Math.hypot(x - u, y - v) < least) [least, found] = [Math.hypot(x - u, y - v), row];
    });
    return found;
  }

  enclosed(corners) {
    const found = [];
    this.each((row, x, y) => {
      let isInside = false;
      corners.forEach(([a, b], at) => {
        const [c, d] = corners.at(at - 1);
        if (b > y !== d > y && x < a + ((y - b) * (c - a)) / (d - b)) isInside = !isInside;
      });
      if (isInside) found.push(row);
    });
    return found;
  }

  // It would hold 95% of a normal class: the mean, and the Cholesky factor of the covariance.
  ellipse(code) {
    let [count, x, y, xx, xy, yy] = [0, 0, 0, 0, 0, 0];
    this.rows.codes.forEach((own, row) => {
      if (own !== code || !Number.isFinite(this.x[row] + this.y[row])) return;
      const [u, v] = [this.x[row] - x, this.y[row] - y];
      const share = count++ / count;
      [x, y, xx, xy, yy] = [x + u / count, y + v / count, xx + u * u * share, xy + u * v * share, yy + v * v * share];
    });
    if (count < 5 || !xx) return [];
    const radius = Math.sqrt((-2 * Math.log(0.05)) / (count - 1));
    const [a, b, c] = [Math.sqrt(xx), xy / Math.sqrt(xx), Math.sqrt(Math.max(yy - (xy * xy) / xx, 0))];
    return Array.from({ length: 97 }, (_, step) => {
      const [cos, sin] = [Math.cos, Math.sin].map((wave) => radius * wave((step * Math.PI) / 48));
      return [x + a * cos, y + b * cos + c * sin];
    });
  }

  // Pairs of a place on the axis and its text.
  static ticks(middle, span, count, isLog) {
    const [low, high] = [middle - span / 2, middle + span / 2];
    const text = (value) => (value && (Math.abs(value) >= 1e7 || Math.abs(value) < 1e-4) ? Number(value.toPrecision(12)).toExponential() : `${Number(value.toPrecision(12))}`);
    if (isLog && span < 1) return Plot.ticks((10 ** low + 10 ** high) / 2, 10 ** high - 10 ** low, count, false).map(([at, words]) => [Math.log10(at), words]);
    const decade = 10 ** Math.floor(Math.log10(span / count));
    const step = Math.max([1, 2, 5, 10].find((each) => each * decade >= span / count) * decade, isLog ? 1 : 0);
    const steps = Array.from({ length: count + 2 }, (_, at) => (Math.floor(low / step) + at) * step);
    const within = isLog && span < count / 3 ? [1, 2, 5] : [1];
    const ticks = steps.flatMap((at) => within.map((times) => [at + Math.log10(times), text(isLog ? times * 10 ** at : at)]));
    return ticks.filter(([at]) => at >= low && at <= high);
  }

  // A class has a colour and a shape. An unknown is a cross, and a row that a colouring leaves out a dot.
  static shapeOf(row) {
    const { colouring, unknowns, rows } = Plot.scene;
    const code = colouring.codes[row];
    if (code < 0 && !colouring.isOfClasses) return Plot.DOT;
    return unknowns.has(row) && !rows.compares ? Plot.CROSS : code;
  }

  static marker(pen, shape, x, y, size) {
    if (shape === Plot.CROSS) {
      for (const side of [-1, 1]) pen.moveTo(x - size, y - side * size), pen.lineTo(x + size, y + side * size);
      return;
    }
    if (shape === Plot.DOT) [shape, size] = [0, 0.55 * size];
    const [corners, turn] = [[12, 0], [4, 0.125], [3, 0.75], [4, 0], [3, 0.25], [5, 0.75], [3, 0.5]][shape % 7];
    for (let at = 0; at <= corners; at++) {
      const [angle, radius] = [2 * Math.PI * (turn + at / corners), size * (corners < 5 ? 1.25 : 1)];
      pen[at ? "lineTo" : "moveTo"](x + radius * Math.cos(angle), y + radius * Math.sin(angle));
    }
  }

  theme(name) {
    return getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
  }

  colourOf(code) {
    const { colours, isOfClasses } = Plot.scene.colouring;
    return code < 0 ? this.theme(isOfClasses ? "ink" : "faint") : colours[code % colours.length];
  }

  // A pen for an empty canvas of the plot's size, in the page's pixels.
  penOf(canvas) {
    [canvas.width, canvas.height] = [this.canvas.clientWidth * devicePixelRatio, this.canvas.clientHeight * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }

  static stroke(pen, path, strokeStyle, lineWidth) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
  }

  static ring(path, x, y, size) {
    path.moveTo(x + size, y);
    path.arc(x, y, size, 0, 2 * Math.PI);
  }

  draw() {
    const { rows, colouring, hidden, misfits } = Plot.scene;
    if (!this.box || this.rows !== rows || !this.canvas.clientWidth || !this.canvas.clientHeight) return;
    const [pen, { left, top, width, height, toX, toY }] = [this.penOf(this.base), this.frame];
    this.drawAxes(pen);
    pen.beginPath();
    pen.rect(left, top, width, height);
    pen.clip();
    this.ellipses.forEach((outline, code) => {
      const path = new Path2D();
      for (const [x, y] of hidden.has(code) ? [] : outline) path.lineTo(toX(x), toY(y));
      Plot.stroke(pen, path, this.colourOf(code), 1);
    });
    const [isCrowd, size] = [this.x.length > Plot.CROWD, width < 300 ? 2.4 : 3.5];
    const [marks, rings, taken] = [new Map(), new Path2D(), new Set()];
    this.each((row, x, y) => {
      if (misfits.has(row)) Plot.ring(rings, x, y, 2 * size);
      // In a crowd, a dot that is already there is not drawn again.
      if (isCrowd && taken.size === taken.add((x >> 1) * 4096 + (y >> 1)).size) return;
      const [code, shape] = [colouring.codes[row], isCrowd ? Plot.DOT : Plot.shapeOf(row)];
      const key = `${code} ${shape}`;
      if (!marks.has(key)) marks.set(key, { code, shape, places: [] });
      marks.get(key).places.push([x, y]);
    });
    // The background lies below, and the unknowns on top.
    const layer = ({ code, shape }) => (shape === Plot.CROSS ? 2 : code < 0 ? 0 : 1);
    for (const { code, shape, places } of [...marks.values()].sort((a, b) => layer(a) - layer(b))) {
      const colour = this.colourOf(code);
      Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 1.4, globalAlpha: shape === Plot.CROSS ? 1 : 0.85 });
      for (const [x, y] of places) {
        pen.beginPath();
        isCrowd ? pen.rect(x - 1, y - 1, 2.5, 2.5) : Plot.marker(pen, shape, x, y, size);
        shape === Plot.CROSS ? pen.stroke() : pen.fill();
      }
    }
    Plot.stroke(pen, rings, this.theme("serious"), 1);
    if (this.hasArrows) this.drawArrows(pen);
    this.mark();
  }

  // Draws the choice and the lasso over the rest.
  mark() {
    const [pen, { chosen }, colour] = [this.penOf(this.canvas), Plot.scene, this.theme("mark")];
    pen.drawImage(this.base, 0, 0, this.canvas.clientWidth, this.canvas.clientHeight);
    const [rings, areFew] = [new Path2D(), chosen.size <= 200];
    pen.fillStyle = colour;
    if (chosen.size) this.each((row, x, y) => chosen.has(row) && (areFew ? Plot.ring(rings, x, y, 7) : pen.fillRect(x - 2, y - 2, 4, 4)));
    Plot.stroke(pen, rings, colour, 2);
    if (this.lasso) Plot.stroke(pen, new Path2D(`M${this.lasso.join("L")}Z`), colour, 1.5);
  }

  // The columns that go most with the two axes. One whose name would cover another's is passed over.
  drawArrows(pen) {
    const { left, top, width, height } = this.frame;
    const [[across, up], reach] = [this.names.map((name) => this.rows.loadings[name]), 0.42 * Math.min(width, height)];
    const order = [...across.keys()].sort((a, b) => Math.hypot(across[b], up[b]) - Math.hypot(across[a], up[a]));
    const [ends, ink] = [[], this.theme("quiet")];
    pen.translate(left + width / 2, top + height / 2);
    Object.assign(pen, { font: "600 12px system-ui, sans-serif", fillStyle: this.theme("ink"), globalAlpha: 1 });
    for (const at of order) {
      const [x, y] = [reach * across[at], -reach * up[at]];
      if (ends.length === Plot.ARROWS || ends.some(([u, v]) => Math.abs(u - x) < 30 && Math.abs(v - y) < 13)) continue;
      ends.push([x, y]);
      const barb = (turn) => [Math.cos, Math.sin].map((wave) => -7 * wave(Math.atan2(y, x) + turn));
      Plot.stroke(pen, new Path2D(`M0 0L${x} ${y}l${barb(0.4)}M${x} ${y}l${barb(-0.4)}`), ink, 1);
      const name = [this.rows.columns[at], x + (x < 0 ? -4 : 4), y];
      Object.assign(pen, { textAlign: x < 0 ? "right" : "left", strokeStyle: this.theme("paper"), lineWidth: 3 }).strokeText(...name);
      pen.fillText(...name);
    }
  }

  drawAxes(pen) {
    const { left, top, width, height, across, up, toX, toY } = this.frame;
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    const paint = (colour) => Object.assign(pen, { fillStyle: this.theme(colour) });
    for (const [at, text] of Plot.ticks(this.box.x, width / across, Math.ceil(Math.max(width / 70, 4)), this.logs[0])) {
      paint("stripe").fillRect(toX(at), top, 1, height);
      paint("quiet").fillText(text, toX(at), top + height + 12);
    }
    pen.textAlign = "right";
    for (const [at, text] of Plot.ticks(this.box.y, height / Math.abs(up), Math.ceil(Math.max(height / 50, 5)), this.logs[1])) {
      paint("stripe").fillRect(left, toY(at), width, 1);
      paint("quiet").fillText(text, left - 5, toY(at), left - 22);
    }
    paint("quiet").fillRect(left, top, 1, height);
    pen.fillRect(left, top + height, width, 1);
    Object.assign(paint("ink"), { font: "13px system-ui, sans-serif", textAlign: "center" });
    const titles = this.names.map((name) => this.rows.titles[this.rows.axes.indexOf(name)]);
    pen.fillText(titles[0], left + width / 2, top + height + 30, width);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText(titles[1], -top - height / 2, 9, height);
    pen.restore();
  }
}
