"""The main path in Firefox, driven by its own protocol, Marionette."""

import json
import shutil
import socket
import subprocess
import time

import polars as pl
import pytest

from tests.app.conftest import IS_SETTLED, replayed

ELEMENT = "element-6066-11e4-a52e-4f735466cecf"


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


class Firefox:
    def __init__(self, stream):
        self.stream = stream
        self.read()
        self.ask("NewSession")

    def read(self):
        size = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(size)))

    def ask(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self.stream.write(b"%d:%b" % (len(message), message))
        self.stream.flush()
        *_, error, result = self.read()
        assert error is None
        return result.get("value")

    def value(self, script):
        return self.ask("ExecuteScript", script=f"return {script}", args=[])

    def find(self, selector):
        until(lambda: self.value(f"{IS_SETTLED} && !!document.querySelector({selector!r})"))
        return self.ask("FindElement", using="css selector", value=selector)[ELEMENT]

    def click(self, selector):
        self.ask("ElementClick", id=self.find(selector))


@pytest.fixture
def firefox(tmp_path):
    if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("Firefox is not installed")
    preferences = {
        "marionette.port": 0,
        "network.dns.disabled": True,  # So it reaches nothing but the app.
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path),
        "browser.download.alwaysOpenPanel": False,
    }
    (profile := tmp_path / "profile").mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            told = profile / "MarionetteActivePort"
            port = int(until(lambda: told.exists() and told.read_text()))
            with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()


def test_from_a_file_to_an_edit_and_its_command(firefox, address, example, run, tmp_path):
    firefox.ask("Navigate", url=address)
    firefox.ask("ElementSendKeys", id=firefox.find("#pick-files"), text=str(example))
    firefox.click("button[value=Source]")
    firefox.find("#answer-view .picture svg")
    firefox.click("[href='#study']")
    firefox.click("#grid [name=Y] [value='left out']")
    firefox.click("[href='#explore']")
    firefox.find("#legend button")
    box = firefox.value("plot.canvas.getBoundingClientRect().toJSON()")
    x, y = firefox.value("plot.placeOf(plot.rows.ids.indexOf('A15'))")
    move = {"type": "pointerMove", "x": round(box["x"] + x), "y": round(box["y"] + y)}
    steps = [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
    firefox.ask("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])
    assert firefox.ask("GetElementText", id=firefox.find("#row h2")).startswith("A15")
    firefox.click("#leave-out")
    firefox.click("[href='#download']")
    rows = tmp_path / "simulated-obsidian-verdicts.csv"
    archive = tmp_path / "simulated-obsidian-classify-command.zip"
    for kind, path in (("out.csv", rows), ("command", archive)):
        firefox.click(f"[data-download='{kind}']")
        until(lambda path=path: path.exists() and path.stat().st_size)
    assert pl.read_csv(rows)["id"].to_list() == [f"A{n}" for n in range(1, 15)]
    folder = replayed(archive, run, tmp_path / "replay")
    assert (folder / "verdicts.csv").read_bytes() == rows.read_bytes()
