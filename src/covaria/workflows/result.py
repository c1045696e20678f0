"""What every workflow returns, and the files that can be written from it."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, get_args

import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import Option, as_flag, as_keyword, worded
from covaria.report.document import Section
from covaria.report.text import plain_data, styled_blocks
from covaria.tables.output import PathLike, check_output, check_results, whole_file, write_results
from covaria.workflows.options import OUTPUTS

if TYPE_CHECKING:
    from covaria.report.page import Picture
    from covaria.store.saved import Saved

Arguments = ParamSpec("Arguments")
Frames: TypeAlias = Callable[[], Iterable[pl.DataFrame]]


@dataclass(eq=False, repr=False)
class Result:
    """The answer of a workflow. Print it, or leave it last in a notebook's cell.

    `summary` is the dict of `--json`, `rows` the Polars frame of `--out`, and `model` the fitted
    estimator. `report(path)`, `write(path)` and `save(path)` write page, rows and model.
    """

    sections: Sequence[Section]
    methods: str  # the report's paragraph
    inputs: Sequence[PathLike]
    summarise: Callable[[], dict[str, Any]]
    frames: Frames
    pictures: "Callable[[], Iterable[Picture]]"
    saved: "Saved | None" = None
    notices: list[str] = field(default_factory=list)
    command: str = ""  # what was typed or called, for the report to quote

    @cached_property
    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = plain_data(self.summarise())
        return summary

    @cached_property
    def rows(self) -> pl.DataFrame:
        return pl.concat(self.frames())

    @cached_property
    def model(self) -> Any:
        """None where the job fits no model."""
        from covaria.estimators.persistence import estimator_of

        return self.saved and estimator_of(self.saved)

    def worded_sections(self, spell: Callable[[Option], str] = as_keyword) -> list[Section]:
        return [
            replace(
                section,
                parts=[worded(p, spell) if isinstance(p, str) else p for p in section.parts],
            )
            for section in self.sections
        ]

    def __repr__(self) -> str:
        text = (text for text, _ in styled_blocks(self.worded_sections()))
        return "\n".join([*map(worded, self.notices), *text])

    def _repr_html_(self) -> str:
        from covaria.report.page import render_sections

        return render_sections(self.worded_sections())

    def report(self, path: PathLike) -> None:
        """Write one page with pictures, which needs no network."""
        from covaria.report.page import render_page

        sections = self.worded_sections(
            as_flag if self.command.startswith("covaria ") else as_keyword
        )
        page = render_page(sections, self.pictures(), self.methods, self.command)
        with whole_file(path, self.inputs) as draft:
            draft.write_text(page, encoding="utf-8")

    def write(self, path: PathLike) -> None:
        """Write `rows` as .csv, .tsv, .xlsx or .parquet, a batch at a time."""
        write_results(self.frames(), path, self.inputs)

    def save(self, path: PathLike) -> None:
        from covaria.store.model_file import write_model

        if self.saved is None:
            raise InputError("This result has no model to save.")
        write_model(self.saved, path, self.inputs)


def workflow(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Refuse a keyword that the job does not know, and write its report and model if asked."""

    @wraps(job)
    def run(*arguments: Arguments.args, **settings: Arguments.kwargs) -> Result:
        given: dict[str, Any] = settings
        named = inspect.signature(job).parameters
        known = {*named, *get_args(named["options"].annotation)[0].__annotations__} - {"options"}
        for name in given.keys() - known:
            raise TypeError(f"{job.__name__}() got an unexpected keyword argument {name!r}")
        result = job(*arguments, **settings)
        texts = [*map(_shown, arguments), *(f"{k}={_shown(v)}" for k, v in given.items())]
        result.command = given.get("command") or f"covaria.{job.__name__}({', '.join(texts)})"
        if given.get("report") is not None:
            result.report(given["report"])
        if given.get("save") is not None:
            result.save(given["save"])
        return result

    return run


def _shown(value: Any) -> str:
    if isinstance(value, Path):
        return repr(str(value))
    return (
        repr(value)
        if isinstance(value, str | int | float | list | tuple | dict | None)
        else f"<{type(value).__name__}>"
    )


def check_outputs(options: Mapping[str, Any], inputs: Sequence[PathLike]) -> None:
    """Refuse, before any work, a file that cannot be written or would overwrite something."""
    paths = {name: path for name in OUTPUTS if (path := options.get(name)) is not None}
    if len({*map(os.path.realpath, paths.values())}) < len(paths):
        raise InputError("Two outputs have the same name. Give each a file of its own.")
    for name, path in paths.items():
        (check_results if name.startswith("out") else check_output)(path, inputs)
