const $ = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
let turn = 0; // Only the newest request for the view may change the page.
let version = null;

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("Covaria has stopped. Start it again, and open the address that it prints.");
  });
  if (response.ok) return response;
  const fault = await response.json().catch(() => ({ error: "Covaria failed on that. Its terminal says why." }));
  throw new Error(fault.error);
}

// Whatever fails is said, and the page stays as it was.
async function attempt(work) {
  $("alert").hidden = true;
  try {
    await work();
  } catch (error) {
    busy(false);
    Object.assign($("alert"), { textContent: error.message, hidden: false });
  }
}

function busy(isBusy, share = null) {
  const bar = document.querySelector("progress");
  $("busy").hidden = !isBusy;
  $("panels").setAttribute("aria-busy", isBusy);
  share === null ? bar.removeAttribute("value") : (bar.value = share);
}

async function refresh() {
  for (const mine = ++turn; ; ) {
    const view = await (await ask("view")).json();
    if (mine !== turn) return;
    busy(!view.html, view.share ?? null);
    if (view.html) return replacePanels(view);
  }
}

function replacePanels(view) {
  const focused = document.activeElement?.id;
  const opened = all("details").map((each) => [each.id, each.open]);
  const scrolled = $("column-list")?.scrollTop;
  document.body.append($("tip"));
  $("panels").innerHTML = view.html;
  version = view.version;
  for (const [id, isOpen] of opened) if ($(id) && (isOpen || id === "columns")) $(id).open = isOpen;
  $("column-list")?.scrollTo(0, scrolled ?? 0);
  showView();
  const question = document.querySelector(".question button");
  if (focused) ($(focused) ?? question ?? document.querySelector("nav [aria-current]"))?.focus({ preventScroll: true });
}

function showView() {
  const wanted = all("[data-view]").find((each) => `#${each.dataset.view}` === location.hash);
  const name = wanted?.dataset.view ?? "answer";
  for (const each of all("[data-view]")) each.hidden = each.dataset.view !== name;
  for (const link of all("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (name === "report" && !$("page").src) $("page").src = "report";
  if (name === "explore" && !$("plot").firstChild) attempt(drawPlot);
}

function act(action, values = {}) {
  return attempt(async () => {
    await ask(`do/${action}`, { method: "POST", body: JSON.stringify(values) });
    await refresh();
  });
}

function actOn(control) {
  const [action, name] = [control.dataset.do, control.name];
  const value = control.type === "checkbox" ? control.checked : control.value;
  act(action, { set: { name, value }, use: { name, value }, job: { name }, refine: { value } }[action]);
}

function upload(files, areUnknowns) {
  attempt(async () => {
    if (files.some((file) => file.size > document.body.dataset.mostBytes)) throw new Error(document.body.dataset.tooLarge);
    for (const [number, file] of files.entries()) {
      const query = new URLSearchParams({ name: file.name, number });
      if (number + 1 < files.length) query.set("more", "");
      if (areUnknowns) query.set("unknown", "");
      await ask(`file?${query}`, { method: "PUT", body: file });
    }
    history.replaceState(null, "", "#answer");
    await refresh();
  });
}

async function download(kind) {
  busy(true);
  const response = await ask(`download/${kind}`);
  const [, encoded, plain] = response.headers.get("content-disposition").match(/utf-8''(.*)|"(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: plain ?? decodeURIComponent(encoded) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  busy(false);
}

addEventListener("click", ({ target }) => {
  if (target.matches("button[data-do]")) actOn(target);
  if (target.dataset.download) attempt(() => download(target.dataset.download));
  if (target.id === "alert") target.hidden = true;
});
addEventListener("change", ({ target }) => {
  if (target.dataset.do) actOn(target);
  if (target.type === "file") upload([...target.files], target.id === "pick-unknown");
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  upload([...event.dataTransfer.files], event.target.closest?.("[data-unknown]"));
});
addEventListener("hashchange", showView);
attempt(refresh);
