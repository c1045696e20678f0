import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import tomllib
import zipfile
from contextlib import contextmanager

import polars as pl
import pytest
import uvicorn

from covaria.app.downloads import written
from covaria.app.example import write_example
from covaria.app.server import application
from covaria.app.work import Work
from covaria.app.workbench import Workbench

IS_SETTLED = "!document.querySelector('body[aria-busy=true], [aria-busy=true]:not([hidden])')"
DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of files)
    dataTransfer.items.add(new File([Uint8Array.from(bytes, byte => byte.charCodeAt())], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
FILES = """() => Object.fromEntries(all("#files select").map((each) => [
  each.name, [each.value, parseInt(each.previousElementSibling.textContent), each.matches(".guess")]
]))"""


@contextmanager
def running(folder):
    """The app's process and address. Its temporary files go in `folder`."""
    command = [sys.executable, "-m", "covaria", "app", "--no-browser"]
    environment = {**os.environ, "TMPDIR": str(folder)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def serving(folder):
    """The address of an app on a thread of this process."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        app = application(Workbench(folder), "secret", port)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{port}/secret/"
        finally:
            server.should_exit = True
            thread.join(60)


@pytest.fixture
def address(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("app")) as address:
        yield address


@pytest.fixture
def gate(monkeypatch):
    """While it is cleared, runs stand still at the start of their fit."""
    gate, begins = threading.Event(), Work.begins

    def waiting(work, stage):
        begins(work, stage)
        if stage.startswith("Fitting"):
            gate.wait(120)

    gate.set()
    monkeypatch.setattr(Work, "begins", waiting)
    yield gate
    gate.set()


@pytest.fixture
def example(tmp_path):
    return write_example(tmp_path)


class Driver(Workbench):
    """A study without a page. Each method here waits for the run in hand."""

    def open(self, *paths, **settings):
        self.drop((path.name, path.read_bytes()) for path in paths)
        for name, value in settings.items():
            self.set(name, value)

    @property
    def result(self):
        assert self.work.ended.wait(120)
        assert self.work.error is None
        return self.work.result

    @property
    def ids(self):
        assert self.result
        return self.work.points.rows["id"].to_list()

    def written(self, kind):
        return written(self.work, kind, self.new_folder())

    def change(self, ids, group=None):
        self.edit([*map(self.ids.index, ids)], group)


@pytest.fixture
def study(tmp_path_factory):
    return Driver(tmp_path_factory.mktemp("study"))


def replayed(archive, run, folder):
    """The folder of a downloaded command, after it has written its tables."""
    with zipfile.ZipFile(archive) as files:
        files.extractall(folder)
    program, *arguments = shlex.split((folder / "run.sh").read_text().splitlines()[-1])
    assert (program, arguments[-2]) == ("covaria", "--report")
    os.chdir(folder)  # `run` puts the working folder back.
    run(*arguments[:-2])
    return folder


class Visitor:
    """Someone at the page. Each deed waits for the page that follows it."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def settle(self):
        self.page.wait_for_function(f"() => {IS_SETTLED}", polling=50)

    def button(self, name):
        named = f'xpath=//button[normalize-space()="{name}" or @aria-label="{name}"]'
        return self.page.locator(named).filter(visible=True)

    def click(self, name):
        """By keyboard, which costs the browser fewer frames than the pointer."""
        self.button(name).press("Enter")
        self.settle()

    def pick(self, selector, value):
        self.page.select_option(selector, value)
        self.settle()

    def role(self, column, role):
        self.view("Study")
        self.pick(f'#grid select[name="{column}"]', role)

    def part(self, name, part):
        self.view("Study")
        self.pick(f'#files select[name="{name}"]', part)

    @property
    def files(self):
        """Each line of the list of files: its part, its count of rows, and if it is a guess."""
        self.view("Study")
        return self.page.evaluate(FILES)

    def drop(self, *paths):
        self.page.evaluate(
            DROP, [[path.name, path.read_bytes().decode("latin-1")] for path in paths]
        )
        self.settle()

    def classify(self, *paths):
        """By the example's label, and by a method that is quicker than the default."""
        self.drop(*paths)
        self.page.select_option("#set-method", "lda", force=True)
        self.click("Source")

    def view(self, name):
        link = f"nav [href='#{name.lower()}']"
        self.page.dispatch_event(link, "click")
        is_shown = f'document.querySelector("{link}[aria-current]")'
        self.page.wait_for_function(f"() => {is_shown} && {IS_SETTLED}", polling=50)

    def choose(self, *ids):
        self.view("Explore")
        options = self.page.eval_on_selector_all("#rows option", "all => all.map(o => o.text)")
        names = [text.split(":")[0] for text in options]
        self.page.select_option("#rows", index=[*map(names.index, ids)])

    def download(self, name):
        self.view("Download")
        with self.page.expect_download() as started:
            self.click(name)
        started.value.save_as(path := self.folder / started.value.suggested_filename)
        return path

    def drag(self, *paths):
        """As the browser gets folders, and files that are too large to spell out."""
        session = self.page.context.new_cdp_session(self.page)
        state = self.page.evaluate("state")
        dragged = {"items": [], "files": [*map(str, paths)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            event = {"type": kind, "x": 99, "y": 99, "data": dragged}
            session.send("Input.dispatchDragEvent", event)
        self.page.wait_for_function(f"() => state > {state} && {IS_SETTLED}", polling=50)

    def fetched(self, kind):
        """A download of the state that the page shows, without the clicks."""
        self.settle()
        state = self.page.evaluate("state")
        got = self.page.request.get(f"{self.page.url.split('#')[0]}{state}/download/{kind}")
        assert got.ok, got.text()
        (path := self.folder / f"{state}-{kind}").write_bytes(got.body())
        return path

    @property
    def explored(self):
        """Each point's id and the name of its colour."""
        self.view("Explore")
        names = "plot.rows.ids.map((id, row) => [id, c.groups[c.codes[row]] ?? null])"
        return dict(self.page.evaluate(f"(c => {names})(Plot.scene.colouring)"))

    def colour(self, title):
        self.view("Explore")
        before = self.page.evaluate_handle("Plot.scene.colouring")
        self.page.select_option("#colour", label=title)
        self.page.wait_for_function("old => Plot.scene.colouring !== old", arg=before, polling=50)

    def put(self, ids, group):
        self.choose(*ids)
        self.page.fill("#group-name", group)
        self.click("Put in this group")

    def rows(self):
        """The result of the state that the page shows."""
        return pl.read_csv(self.fetched("out.csv"), infer_schema=False)

    def repeats(self, run, rows="Verdicts"):
        """The downloaded rows, which the downloaded command must give too."""
        results, archive = self.download(f"{rows}: CSV"), self.download("Command: ZIP")
        folder = replayed(archive, run, self.folder / f"replay-{self.page.evaluate('state')}")
        [table] = [each for each in folder.glob("*.csv") if results.name.endswith(f"-{each.name}")]
        assert table.read_bytes() == results.read_bytes()
        return pl.read_csv(results, infer_schema=False)

    def text(self, selector):
        return " ".join(self.page.text_content(selector).split())

    @property
    def study(self):
        """The study that the page shows, as one table of keys."""
        found = tomllib.loads(self.page.text_content("#study-text"))
        given = found.get("design", {}) | found["settings"]
        given = {
            name: value for name, value in given.items() if name not in found.get("guessed", ())
        }
        lines = [line for edit in found.get("edits", ()) for line in edit["lines"]]
        return {"job": found["job"], **given} | ({"edits": lines} if lines else {})

    @property
    def answer(self):
        self.view("Answer")
        return self.text("#answer-view .answer")


@pytest.fixture(scope="module")
def tab(browser):
    """A new window takes a second to open, so the tests of a module share one."""
    page = browser.new_context().new_page()
    page.set_default_timeout(120_000)
    return page


@pytest.fixture
def visitor(tab, address, tmp_path):
    """Afterwards checks that the page raised no error and asked no other address."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: faults.append(dialog),
        "response": lambda got: got.status < 500 or faults.append(got),
        "request": lambda sent: sent.url.startswith((address, "blob:")) or faults.append(sent),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 800})
    # The answer's picture is slow to draw, so it is left to the tests that look at it.
    tab.goto(f"{address}#study")
    visitor = Visitor(tab, tmp_path)
    visitor.settle()
    yield visitor
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.goto("about:blank")
    assert faults == []
