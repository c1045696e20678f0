import json

import numpy as np
import pytest

from covaria.cli import terminal
from covaria.report.document import (
    Answer,
    Finding,
    Headline,
    Level,
    Section,
    Table,
    Trust,
    arranged,
    chance,
)
from covaria.report.text import as_text, plain_data, styled_blocks
from tests.report.conftest import STUDIES


def show(sections, for_details="--details"):
    print(as_text(styled_blocks(sections, for_details)))


def test_control_characters_and_markup_are_shown_not_obeyed(capsys):
    name = "[red]\x1b[2J\u202ea\rb"
    show([Section(name, [name, Table([name], [[name]])])], None)
    terminal.notice(name)
    shown = "".join(capsys.readouterr())
    assert shown.count(r"[red]\x1b[2J\u202ea b") == 5


def test_tables_align_wide_letters_and_count_what_they_leave_out(capsys):
    rows = [["黒曜石", chance(1.0)], *[["ab", chance(0.0)]] * 50]
    show([Section("", [Table(["id", "p"], rows, omitted=7)], leads=True)])
    lines = capsys.readouterr().out.splitlines()
    assert lines[3:5] == ["  黒曜石  >0.999", "  ab      <0.001"]
    assert lines[-1] == "  ... and 38 more"


def test_the_order_is_warning_answer_trust_samples_three_findings_and_details(capsys):
    notes = [Finding(f"Note {at}.", Level.NOTE) for at in range(3)]
    sections = [
        Section("Answer", ["Read.", Trust("Tested."), *notes, Headline("7", "fit", Level.GOOD)]),
        Section(
            "Model", ["Last.", Finding("Grave.", Level.SERIOUS, why="Folded."), Trust("Twice.")]
        ),
        Section("Rows", [Table(["id"], [["a"]] * 41)], leads=True),
        Section("Answer", [Answer("First."), Finding("Doubt.", opens=True)]),
    ]
    opening = ["! Doubt.", "First.", "Tested. Twice.", "Read.", "Rows", "id"]
    findings = ["Findings", "!! Grave.", "- Note 0.", "- Note 1."]
    for for_details, rows, rest in (
        ("--details", [*["a"] * 20, "... and 21 more"], ["--details adds: 1 more finding, Model."]),
        (None, ["a"] * 41, ["More findings", "- Note 2.", "Model", "Last."]),
    ):
        show(arranged(sections), for_details)
        lines = [line.strip() for line in capsys.readouterr().out.splitlines() if line]
        assert lines == [*opening, *rows, *findings, *rest]


@pytest.mark.parametrize("name", STUDIES)
def test_the_answer_fits_one_screen(study, name):
    text = as_text(styled_blocks(study(name).worded_sections(), "--details", 80))
    assert len(text.splitlines()) <= 40


def test_json_is_strict():
    data = plain_data({"values": np.array([1.5, np.nan, np.inf]), "count": np.int64(2)})
    assert json.loads(json.dumps(data, allow_nan=False)) == {
        "values": [1.5, None, None],
        "count": 2,
    }


def test_a_chance_is_not_rounded_up_to_a_limit_that_it_misses():
    texts = [chance(value).text for value in (0.0098, 0.0102, 0.9497, 0.0004, None)]
    assert texts == ["<0.010", "0.010", "<0.950", "<0.001", ""]
