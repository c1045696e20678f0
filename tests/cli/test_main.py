"""The flags, and how the process ends when its surroundings fail."""

import signal
import subprocess
import sys

import pytest

from covaria.cli.flags import parse
from covaria.workflows.classify import Classify

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and SIGHUP")

HANGING_UP = """
import os, signal, sys
from covaria.cli import main
from covaria.tables.output import whole_file

def write(arguments):
    with whole_file("out.csv"):
        os.kill(os.getpid(), signal.SIGHUP)

main.main = write
main.run()
"""


@pytest.mark.parametrize(("redirection", "cause"), [(">/dev/full", "No space"), (">&-", "closed")])
def test_output_that_cannot_be_written_gives_a_message(tmp_path, redirection, cause):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n2,5\n3,7\n")
    command = f'"{sys.executable}" -m covaria line a.csv {redirection}'
    run = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert cause in run.stderr


@pytest.mark.parametrize(("inherited", "left"), [(signal.SIG_DFL, 0), (signal.SIG_IGN, 1)])
def test_a_hang_up_leaves_no_draft_and_nohup_still_works(tmp_path, inherited, left):
    subprocess.run(
        [sys.executable, "-c", HANGING_UP],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, inherited),
    )
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"] * left


@pytest.mark.parametrize("module", ["covaria.cli.commands", "numpy", "polars"])
def test_ctrl_c_during_start_up_prints_nothing(module):
    program = f"""
import sys
def interrupt(event, details):
    if event == "import" and details[0] == {module!r}:
        raise KeyboardInterrupt
sys.addaudithook(interrupt)
import covaria.__main__
"""
    run = subprocess.run([sys.executable, "-c", program, "pca", "a.csv"], capture_output=True)
    assert (run.returncode, run.stderr) == (130, b"")


@pytest.mark.parametrize(("word", "expected"), [("--clean", True), ("--no-clean", False)])
def test_a_switch_is_taken_in_both_forms(word, expected):
    assert parse("classify", "", Classify.settings(), [word]) == {"clean": expected}
