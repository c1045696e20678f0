// The page shows one state of the study, and every request names it.
const $ = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const make = (tag, more = {}) => Object.assign(document.createElement(tag), more);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

let state = null;
let answered = null; // The state, once it has a result. Until then the last result stays, dimmed.
let turn = 0; // Only the newest request for the view may change the page.
let queue = Promise.resolve();
let waiting = 0; // actions in the queue
let refusals = 0; // A refusal cancels whatever was queued behind it.
let isMorphing = false;
const loaders = {}; // For each view, what fills it.
let drawFigure = null; // It waits until the answer is on the screen.
const loaded = {}; // And the state that it was filled for.

class Stale extends Error {}

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    watch();
    throw new Error("Covaria does not answer.");
  });
  if (response.ok) return response;
  const fault = await response.json().catch(() => ({ error: "Covaria failed on that. Its terminal says why." }));
  throw new (response.status === 409 ? Stale : Error)(fault.error);
}

// A tab can outlive its server. Another app on the same port refuses this one's address.
async function watch() {
  const isAlive = await fetch("alive").then((response) => response.ok, () => false);
  $("gone").hidden = isAlive;
  for (const each of all("header, .study, #status")) each.inert = !isAlive;
}
setInterval(() => document.hidden || watch(), 3000);

function alertOf(text) {
  $("alert").hidden = !text;
  $("alert").firstChild.textContent = text;
}

// Fetches a part of the state `of`, and shows it unless the page has moved on.
async function load(of, path, show, form = "text") {
  try {
    const content = await (await ask(`${of}/${path}`))[form]();
    if (of === state) return await show(content);
  } catch (error) {
    if (of !== state || waiting) return;
    alertOf(error.message);
    if (error instanceof Stale) refresh();
  }
}

function showProgress(progress) {
  $("busy").hidden = !progress;
  $("stage").textContent = progress ? `${progress.stage}\u2026` : "";
  Object.assign(document.querySelector("progress"), { value: progress?.share ?? 0, hidden: !progress?.share });
}

async function refresh() {
  for (const mine = ++turn; ; ) {
    const view = await ask("view").then((response) => response.json(), (error) => alertOf(error.message));
    if (mine !== turn || waiting) return;
    showProgress(view?.progress);
    if (view) showPanels(view);
    document.body.ariaBusy = Boolean(view?.progress);
    if (!view?.progress) return;
  }
}

// Makes the element that `find` gives for each one in `html` like it.
function update(html, find) {
  isMorphing = true;
  for (const fresh of [...make("template", { innerHTML: html }).content.children]) morph(find(fresh), fresh);
  isMorphing = false;
}

function showPanels(view) {
  const focused = document.activeElement;
  state = view.state;
  update(view.html, (fresh) => $(fresh.id));
  if (view.progress) return;
  answered = $("resolved").dataset.result && !$("dropped") ? state : null;
  showView();
  const question = $("dropped") ?? (focused.checkVisibility() ? null : document.querySelector(".question"));
  if (question && !question.contains(document.activeElement)) question.querySelector("button")?.focus();
  else if (!focused.checkVisibility()) document.querySelector("nav [aria-current]")?.focus({ preventScroll: true });
}

// Without a result there is only the study, under the question about it.
function showView() {
  const wanted = all("[data-view]").find((each) => `#${each.dataset.view}` === location.hash);
  const name = answered === null ? "study" : (wanted?.dataset.view ?? "answer");
  $("views").hidden = !$("notices").dataset.open;
  document.body.dataset.shown = name;
  for (const each of all("[data-view]")) each.hidden = each.dataset.view !== name;
  for (const link of all("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    link.inert = answered === null && !link.ariaCurrent;
  }
  if (name === "answer") drawFigure?.();
  if (loaded[name] === state || $("views").hidden || (answered ?? state) !== state) return;
  loaded[name] = state;
  const [view, of] = [document.querySelector(`[data-view=${name}]`), state];
  view.ariaBusy = true;
  Promise.resolve(loaders[name]?.(of)).then(() => of === state && (view.ariaBusy = false));
}

// The text comes first. A figure that is being drawn slows the next run, so it waits for a pause.
loaders.answer = async (of) => {
  const view = $("answer-view");
  const show = (pictures) => load(of, `answer/${pictures}`, (html) => {
    view.innerHTML = html;
    view.dataset.pictures = pictures;
    if (pictures) wireResult(view);
  });
  await show(0);
  drawFigure = () => setTimeout(() => {
    if (!drawFigure || of !== state || waiting || view.hidden) return;
    drawFigure = null;
    show(1);
  }, 200);
  drawFigure();
};

loaders.report = (of) =>
  new Promise((onload) => $("page").replaceWith(Object.assign($("page").cloneNode(), { src: `${of}/report`, onload })));

// Actions go one at a time, so each is made on the state that the one before it left.
function enqueue(work) {
  const refused = refusals;
  alertOf("");
  document.body.ariaBusy = true;
  turn += 1;
  waiting += 1;
  queue = queue.then(async () => {
    try {
      if (refused === refusals) await work();
    } catch (error) {
      refusals += 1;
      alertOf(error.message);
    }
    if (--waiting === 0) refresh();
  });
}

async function post(path, body, on = state) {
  ({ state } = await (await ask(`${on}/${path}`, { method: "POST", body })).json());
}

// `on` is given where the values mean something in only one state, as a picture's rows do.
function act(action, values = {}, on = undefined) {
  enqueue(() => post(`do/${action}`, JSON.stringify(values), on));
}

function valueOf(control) {
  const fellows = all(`#settings [data-do=set][name="${CSS.escape(control.name)}"]`);
  switch (control.dataset.kind) {
    case "several": {
      const ticked = fellows.filter((each) => each.checked).map((each) => each.value);
      return ticked.length === fellows.length && control.closest("[data-all]") ? null : ticked;
    }
    case "pairs": {
      // Half a pair waits for its other half.
      const pairs = fellows.flatMap((each, at) => (at % 2 || !each.value ? [] : [[each.value, fellows[at + 1].value]]));
      if (control.value === "none") return ["none"];
      const whole = pairs.filter(([first]) => first !== "none");
      return whole.every(([, second]) => second) && (!control.value || fellows[fellows.indexOf(control) & ~1].value) ? whole.map((pair) => pair.join(":")) : undefined;
    }
    case "range": {
      const [low, high] = fellows.map((each) => each.value);
      return low || high ? `${low || $("range").dataset.low}:${high || $("range").dataset.high}` : null;
    }
    default:
      return control.type === "checkbox" ? control.checked : control.value;
  }
}

function actOn(control) {
  if (control.ariaDisabled === "true") return;
  const values = {};
  if (control.hasAttribute("name")) values.name = control.name;
  if (control.hasAttribute("value") || !control.matches("button")) values.value = valueOf(control);
  if ("value" in values && values.value === undefined) return;
  act(control.dataset.do, control.dataset.values ? JSON.parse(control.dataset.values) : values);
}

function download(kind) {
  enqueue(async () => {
    showProgress({ stage: "Writing the file" });
    const response = await ask(`${state}/download/${kind}`);
    const [, encoded, plain] = response.headers.get("content-disposition").match(/utf-8''(.*)|"(.*)"/);
    const href = URL.createObjectURL(await response.blob());
    make("a", { href, download: plain ?? decodeURIComponent(encoded) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

// The second click of a double click would fall on a page that the first has already changed.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button[data-do], [data-download], [data-pick], #put button")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.do) actOn(button);
  if (button?.dataset.download) download(button.dataset.download);
  if (button?.id === "close-alert") alertOf("");
  if (button?.id === "to-settings" && document.body.classList.toggle("with-settings")) $("settings").querySelector("summary, select, button, input").focus();
});
// A browser reports a change when a box that is being typed in leaves the page.
addEventListener("change", ({ target }) => target.dataset.do && !isMorphing && actOn(target));
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || event.target.matches("input:not([type=checkbox])")) return;
  event.preventDefault();
  act(key === "y" || event.shiftKey ? "redo" : "undo");
});
addEventListener("hashchange", showView);
