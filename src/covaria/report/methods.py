"""The methods paragraph: the records' sentences, with their literature."""

import re
import tomllib
from importlib.resources import files

import covaria


def methods_paragraph(method: str, seed: int | None = None) -> str:
    """A method that is named without its source gets that from `literature.toml`."""
    seeded = "" if seed is None else f", with the random seed {seed}"
    text = f"{method} The analysis used Covaria {covaria.__version__}{seeded}."
    for name, work in _literature()["methods"].items():
        if work not in text and (found := re.search(rf"{re.escape(name)}s?", text, re.IGNORECASE)):
            before, after = text[: found.end()], text[found.end() :]
            is_in_brackets = before.count("(") > before.count(")")
            text = f"{before}; {work}{after}" if is_in_brackets else f"{before} ({work}){after}"
    return text


def literature_of(text: str) -> list[str]:
    """The full reference of each work that the text cites, as in "(Fisher 1936)"."""
    works = _literature()["works"].items()
    # "Wolf 2004" must not be found in "Ledoit and Wolf 2004".
    return sorted(entry for key, entry in works if re.search(f"(?<!and ){re.escape(key)}", text))


def _literature() -> dict[str, dict[str, str]]:
    return tomllib.loads((files("covaria.report") / "literature.toml").read_text("utf-8"))
