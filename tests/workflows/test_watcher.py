import io
import time

import polars as pl
import pytest

import covaria
from covaria.workflows import watcher
from covaria.workflows.features import FindComponents


class Screen(io.StringIO):
    def isatty(self):
        return True

    def wait_for(self, text):
        deadline = time.monotonic() + 20
        while text not in self.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)


def terminal(monkeypatch, patience=0.01):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", screen := Screen())
    monkeypatch.setattr(watcher, "PATIENCE_SECONDS", patience)
    return screen


@pytest.mark.parametrize(("done", "shown"), [(1, "25%"), (4, "Counting")])
def test_long_work_shows_a_bar_even_in_a_stage_of_unknown_length(monkeypatch, done, shown):
    screen = terminal(monkeypatch)
    with watcher.ProgressBar().shown() as bar:
        bar.begins("Counting")
        bar.advance(done, 4)
        screen.wait_for(shown)
    assert shown in screen.getvalue()


def test_short_work_shows_no_bar(monkeypatch):
    screen = terminal(monkeypatch, patience=60)
    with watcher.ProgressBar().shown() as bar:
        bar.advance(1, 4)
    assert not screen.getvalue()


def test_a_function_shows_its_stage_in_a_terminal(monkeypatch):
    screen = terminal(monkeypatch)
    monkeypatch.setattr(FindComponents, "write_outputs", lambda *_: screen.wait_for("Fitting"))
    covaria.pca(pl.DataFrame({"x": [1.2, 2.1, 2.9, 4.2], "y": [2.3, 4.1, 6.2, 7.9]}))
    assert "Fitting" in screen.getvalue()
