"""What an editor shows of the package: docstrings and types."""

import doctest
import inspect
import re

import pytest

import covaria

NAMES = [name for name in covaria.__all__ if name != "plot"]


@pytest.mark.parametrize("name", NAMES)
def test_a_docstrings_examples_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(getattr(covaria, name))
    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    assert not doctest.DocTestRunner().run(examples).failed


@pytest.mark.parametrize("name", NAMES)
def test_a_docstring_names_every_parameter(name):
    thing = getattr(covaria, name)
    # Results and errors are read, not called.
    if inspect.isclass(thing) and not hasattr(thing, "fit"):
        assert thing.__doc__
        return
    parameters = inspect.signature(thing).parameters.values()
    named = [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
    assert [each for each in named if not re.search(rf"\b{each}\b", thing.__doc__)] == []
