import io
import time

import pytest

from covaria.cli import terminal


class Screen(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("done", "shown"), [(1, "25%"), (4, "Working")])
def test_long_work_shows_a_bar_even_in_a_stage_of_unknown_length(monkeypatch, done, shown):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", screen := Screen())
    monkeypatch.setattr(terminal, "PATIENCE_SECONDS", 0.01)
    bar = terminal._Bar()
    bar.advance(done, 4)
    deadline = time.monotonic() + 20
    while shown not in screen.getvalue() and time.monotonic() < deadline:
        time.sleep(0.01)
    bar.close()
    assert shown in screen.getvalue()


def test_short_work_shows_no_bar(monkeypatch):
    monkeypatch.setattr("sys.stderr", screen := Screen())
    monkeypatch.setattr(terminal, "PATIENCE_SECONDS", 60)
    bar = terminal._Bar()
    bar.advance(1, 4)
    bar.close()
    assert not screen.getvalue()
