import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of files)
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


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


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with running(tmp_path_factory.mktemp("app")) as (_, address):
        yield address


class Visitor:
    """Someone at the page. Each deed waits for the page that follows it."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    @contextmanager
    def changing(self):
        self.page.evaluate("document.querySelector('h1').id = 'old'")
        yield self.page
        self.page.wait_for_selector("h1:not(#old)")

    def click(self, name):
        with self.changing() as page:
            page.get_by_role("button", name=name, exact=True).click()

    def drop(self, *paths):
        files = [[path.name, [*path.read_bytes()]] for path in paths]
        with self.changing() as page:
            page.evaluate(DROP, files)

    def view(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()
        self.page.wait_for_selector(f"[data-view={name.lower()}]")
        if name == "Explore":
            self.page.wait_for_selector("#rows option")

    def download(self, name):
        self.view("Download")
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=name, exact=True).click()
        started.value.save_as(path := self.folder / started.value.suggested_filename)
        return path

    @property
    def answer(self):
        return self.page.text_content("[data-view=answer]")


@pytest.fixture
def visitor(browser, address, tmp_path):
    """Afterwards checks that the page raised no error and asked no other address."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda sent: sent.url.startswith((address, "blob:")) or faults.append(sent))
    page.request.post(f"{address}do/clear", data="{}")
    page.goto(address)
    page.wait_for_selector("h1")
    yield Visitor(page, tmp_path)
    page.close()
    assert faults == []
