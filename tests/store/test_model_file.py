import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import covaria as cv
from tests.samples import blobs, close

KEPT = Path(__file__).with_name("models")


@pytest.mark.parametrize(
    "path", sorted(KEPT.glob("*/*.covaria")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_every_released_file_still_gives_its_answers(path, is_saved_again, tmp_path):
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    model, rows = cv.load(path), np.array(expected.pop("rows"))
    if is_saved_again:
        cv.save(model, tmp_path / "again")
        model = cv.load(tmp_path / "again")
    kind = expected.pop("type")
    # A model with reduced columns loads as its method's estimator, with those steps.
    assert model.preprocess if kind == "ReducedClassifier" else type(model).__name__ == kind
    # The distances between ranks are summed in float32.
    tolerance = 1e-5 if path.match("format-4/auto-curved.*") else 1e-7
    for name, answer in expected.items():
        if name == "with_gaps":
            found = model.assign(np.where(np.arange(rows.shape[1]), rows, np.nan))
            for part, figures in answer.items():
                close(getattr(found, part), figures, tolerance)
            continue
        result = model.covariance() if name == "covariance" else getattr(model, name)(rows)
        if name == "predict":
            assert result.tolist() == answer
        else:
            close(result, answer, tolerance)


@given(st.data())
def test_a_cut_or_damaged_file_is_refused_or_unharmed(tmp_path_factory, data):
    original = KEPT / "format-1" / "qda.covaria"
    content, path = bytearray(original.read_bytes()), tmp_path_factory.getbasetemp() / "damaged"
    place = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[place:]
    else:
        content[place] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    try:
        outcome = cv.load(path).covariance_.tolist()
    except cv.InputError as error:
        outcome = str(path) in str(error)
    assert outcome in (True, cv.load(original).covariance_.tolist())


def test_foreign_and_newer_files_are_refused(tmp_path):
    original = KEPT / "format-1" / "qda.covaria"
    with safe_open(original, "numpy") as file:
        save_file(load_file(original), tmp_path / "newer", file.metadata() | {"version": "99"})
    save_file({"weights": np.ones(3)}, tmp_path / "foreign")
    (tmp_path / "pickled").write_bytes(pickle.dumps([1, 2, 3]))
    cases = {
        "newer": "Upgrade",
        "foreign": "not a Covaria",
        "pickled": "no Covaria",
        "absent": "no model",
    }
    for name, message in cases.items():
        with pytest.raises(ValueError, match=message):
            cv.load(tmp_path / name)


def test_a_file_does_not_grow_when_it_is_loaded_and_saved_again(tmp_path):
    original = KEPT / "format-1" / "wide-qda.covaria"
    cv.save(cv.load(original), tmp_path / "again")
    cv.save(cv.load(tmp_path / "again"), tmp_path / "thrice")
    assert len(load_file(tmp_path / "thrice")) <= len(load_file(tmp_path / "again"))


def test_a_saved_model_keeps_its_law_of_typicality(tmp_path, monkeypatch):
    X, y = blobs(5, 8)
    model = cv.RegularizedDiscriminantAnalysis().fit(X, y)
    cv.save(model, tmp_path / "model")
    monkeypatch.delattr("covaria.models.gaussian.fit_law")
    close(cv.load(tmp_path / "model").typicality(X), model.typicality(X))
