import json
import zipfile
from pathlib import Path

import pytest

from covaria.core.errors import InputError

# Saved by format 1 from the simulated example. It must open for ever, so it is never made anew.
FIRST = Path(__file__).with_name("format-1.covaria-study")


def test_a_study_of_the_first_format_opens_whole(study):
    study.open(FIRST)
    verdicts = dict(study.result.rows["id", "assigned"].rows())
    assert [*verdicts] == [f"A{n}" for n in (1, *range(3, 10), *range(11, 16))]
    assert [verdicts[f"A{n}"] for n in (7, 11, 15)] == ["Shore", "Dome", None]
    assert [*study.result.summary["features"]] == ["Rb", "Sr", "Zr", "Nb"]
    assert study.result.summary["alpha"] == 0.005
    groups = dict(study.work.points.rows["id", "group"].rows())
    assert (groups["R1"], groups["A10"], "R3" in groups) == ("Gully", "Dome", False)


@pytest.mark.parametrize(
    ("change", "member", "message"),
    [
        ({"version": 2}, "notes.txt", "later Covaria"),
        ({"job": "load"}, "notes.txt", "no job 'load'"),
        ({"settings": {"out": "a.csv"}}, "notes.txt", "'out' cannot be a setting"),
        ({"sources": [{"name": "../a.csv", "role": "table", "sheet": ""}]}, "a", "cannot be read"),
        ({"sources": [{"name": "obsidian.xlsx", "role": "out", "sheet": ""}]}, "a", "not 'out'"),
        ({}, "files/../../escaped.csv", "Rename it"),
    ],
)
def test_a_strange_study_is_refused(study, tmp_path, change, member, message):
    with zipfile.ZipFile(FIRST) as first, zipfile.ZipFile(tmp_path / FIRST.name, "w") as changed:
        changed.writestr("study.json", json.dumps(json.loads(first.read("study.json")) | change))
        changed.writestr("files/obsidian.xlsx", first.read("files/obsidian.xlsx"))
        changed.writestr(member, "text")
    with pytest.raises(InputError, match=message):
        study.open(tmp_path / FIRST.name)
    assert study.study.inputs == ()
    assert [*study.folder.parent.rglob("escaped.csv")] == []
